PREFIX ?= /usr/local
# Not every shell expands the tilde in PREFIX=~/.local.
override PREFIX := $(patsubst ~/%,$(HOME)/%,$(PREFIX))
BUILD ?= build
PKG_CONFIG ?= pkg-config
ARCH := $(shell uname -m)
VERSION := $(shell sed -n 's/^\#define FLEETGATE_VERSION "\(.*\)"/\1/p' core/base/version.h)

WARNINGS := -Wall -Wextra -Werror -Wformat=2 -Wshadow -Wvla -Wstrict-prototypes -Wmissing-prototypes \
	-Wwrite-strings -Wundef -Wimplicit-fallthrough
HARDENING := -fstack-protector-strong -fstack-clash-protection -fPIE
ifdef SANITIZE
CFLAGS ?= -O1 -g -fno-omit-frame-pointer
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all
else
CFLAGS ?= -O2 -g
HARDENING += -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2
endif

ALL_CPPFLAGS := -std=gnu11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -I. $(CPPFLAGS)
ALL_CFLAGS := $(WARNINGS) $(HARDENING) -ffunction-sections -fdata-sections -pthread $(SANITIZERS) $(CFLAGS)
ALL_LDFLAGS := -Wl,-z,relro,-z,now,-z,noexecstack,--gc-sections,--as-needed $(LDFLAGS)

GATE_LIBS := -ljson-c -levent_core -lnettle -lunistring
ROUTER_LIBS := -lssh $(GATE_LIBS)

sources = $(filter-out %/main.c,$(wildcard $(addsuffix /*.c,$(1))))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))
SHARED := $(call objects,$(call sources,core/base core/request core/wire hostsdb))
GATE := $(call objects,$(call sources,core/gate))
ROUTER := $(call objects,$(call sources,transport core/console core/router core/client core/admin core/cli))
BROKER := $(call objects,$(wildcard core/broker/*.c))
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(wildcard tests/unit/test_*.c))
LIBRARIES := $(BUILD)/librouter.a $(BUILD)/libgate.a $(BUILD)/libshared.a

.PHONY: all unit install uninstall deb dist clean
.SECONDARY:
.DELETE_ON_ERROR:

all: $(BUILD)/fleetgate $(BUILD)/fleetgated $(BUILD)/fleetgated-static $(BUILD)/fleetgate-broker

$(BUILD)/obj/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/libshared.a: $(SHARED)
$(BUILD)/libgate.a: $(GATE)
$(BUILD)/librouter.a: $(ROUTER)
$(LIBRARIES):
	@mkdir -p $(@D)
	rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/fleetgate: $(BUILD)/obj/core/cli/main.o $(BUILD)/librouter.a $(BUILD)/libshared.a
	$(CC) $(ALL_CFLAGS) -pie $(ALL_LDFLAGS) -o $@ $^ $(ROUTER_LIBS)

$(BUILD)/fleetgated: $(BUILD)/obj/core/gate/main.o $(BUILD)/libgate.a $(BUILD)/libshared.a
	$(CC) $(ALL_CFLAGS) -pie $(ALL_LDFLAGS) -o $@ $^ $(GATE_LIBS)

ifdef SANITIZE
# The sanitizers cannot be linked statically, so this build deploys its dynamic gate.
$(BUILD)/fleetgated-static: $(BUILD)/fleetgated
	cp $< $@
else
$(BUILD)/fleetgated-static: $(BUILD)/obj/core/gate/main.o $(BUILD)/libgate.a $(BUILD)/libshared.a
	$(CC) $(ALL_CFLAGS) -static-pie -s $(ALL_LDFLAGS) -o $@ $^ $(GATE_LIBS)
endif

$(BUILD)/fleetgate-broker: $(BROKER)
	$(CC) $(ALL_CFLAGS) -pie $(ALL_LDFLAGS) -o $@ $^

$(BUILD)/tests/%: $(BUILD)/obj/tests/unit/%.o $(LIBRARIES)
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) -pie $(ALL_LDFLAGS) -o $@ $^ $(ROUTER_LIBS) -lcmocka

unit: $(UNIT_TESTS)
	@set -e; for test in $^; do $$test; done

install: all
	install -D -m 755 -t "$(DESTDIR)$(PREFIX)/bin" $(BUILD)/fleetgate $(BUILD)/fleetgated
	install -D -m 755 -t "$(DESTDIR)$(PREFIX)/libexec" $(BUILD)/fleetgate-broker
	install -D -m 755 $(BUILD)/fleetgated-static "$(DESTDIR)$(PREFIX)/libexec/fleetgate/fleetgated-$(ARCH)"

uninstall:
	root="$(DESTDIR)$(PREFIX)"; \
	rm -f "$$root"/bin/fleetgate "$$root"/bin/fleetgated "$$root"/libexec/fleetgate-broker \
		"$$root"/libexec/fleetgate/fleetgated-$(ARCH) "$$root"/share/man/man?/fleetgate* \
		"$$root"/share/bash-completion/completions/fleetgate "$$root"/share/zsh/site-functions/_fleetgate \
		"$$root"/share/fish/vendor_completions.d/fleetgate.fish; \
	test ! -d "$$root"/libexec/fleetgate || rmdir --ignore-fail-on-non-empty "$$root"/libexec/fleetgate

deb: all
	rm -rf $(BUILD)/staged
	$(MAKE) install PREFIX=/usr DESTDIR=$(BUILD)/staged
	packaging/build-deb $(BUILD)/staged $(BUILD) $(VERSION)
	rm -rf $(BUILD)/staged

dist:
	@mkdir -p $(BUILD)
	git archive --prefix=fleetgate-$(VERSION)/ -o $(BUILD)/fleetgate-$(VERSION).tar.gz HEAD

clean:
	rm -rf $(BUILD)

-include $(wildcard $(BUILD)/obj/*/*.d $(BUILD)/obj/*/*/*.d)
