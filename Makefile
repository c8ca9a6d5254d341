PREFIX ?= /usr/local
# Not every shell expands the tilde in PREFIX=~/.local.
override PREFIX := $(patsubst ~/%,$(HOME)/%,$(PREFIX))
BUILD ?= build
ARCH := $(shell uname -m)
VERSION := $(shell sed -n 's/^\#define FLEETGATE_VERSION "\(.*\)"/\1/p' core/base/version.h)

WARNINGS := -Wall -Wextra -Werror -Wformat=2 -Wshadow -Wvla -Wstrict-prototypes -Wmissing-prototypes \
	-Wwrite-strings -Wundef -Wimplicit-fallthrough
HARDENING := -fstack-protector-strong -fstack-clash-protection -fstrict-flex-arrays=3 -fPIE
ifdef SANITIZE
CFLAGS ?= -O1 -g -fno-omit-frame-pointer
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all
else
CFLAGS ?= -O2 -g
HARDENING += -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=3
endif

ALL_CPPFLAGS := -std=gnu23 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -I. $(CPPFLAGS)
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

all: $(BUILD)/fleetgate $(BUILD)/fleetgated $(BUILD)/fleetgated-static $(BUILD)/fleetgate-broker $(BUILD)/fleetgate.1

$(BUILD)/obj/compiler-checked:
	@test "$$($(CC) -dumpversion | cut -d. -f1)" -ge 16 || \
		{ echo "fleetgate needs GCC 16 or later, which $(CC) is not. Name one with CC=" >&2; exit 1; }
	@mkdir -p $(@D) && touch $@

$(BUILD)/obj/%.o: %.c Makefile | $(BUILD)/obj/compiler-checked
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
# libevent mentions these, which would bring in the name service and its warnings. The gate never resolves a name.
NO_NAME_SERVICE := $(foreach name,getaddrinfo getprotobynumber getservbyname, \
	-Xlinker --wrap=$(name) -Xlinker --defsym=__wrap_$(name)=abort)
$(BUILD)/fleetgated-static: $(BUILD)/obj/core/gate/main.o $(BUILD)/libgate.a $(BUILD)/libshared.a
	$(CC) $(ALL_CFLAGS) -static-pie -s $(NO_NAME_SERVICE) $(ALL_LDFLAGS) -o $@ $^ $(GATE_LIBS)
endif

$(BUILD)/fleetgate-broker: $(BROKER)
	$(CC) $(ALL_CFLAGS) -pie $(ALL_LDFLAGS) -o $@ $^

$(BUILD)/fleetgate.1: $(BUILD)/fleetgate
	$< --manual >$@

$(BUILD)/tests/%: $(BUILD)/obj/tests/unit/%.o $(LIBRARIES)
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) -pie $(ALL_LDFLAGS) -o $@ $^ $(ROUTER_LIBS) -lcmocka

unit: $(UNIT_TESTS)
	@set -e; for test in $^; do $$test; done

# SOURCE:PLACE, where the place is under PREFIX.
PROGRAMS := $(BUILD)/fleetgate:bin/fleetgate $(BUILD)/fleetgated:bin/fleetgated \
	$(BUILD)/fleetgate-broker:libexec/fleetgate-broker $(BUILD)/fleetgated-static:libexec/fleetgate/fleetgated-$(ARCH)
DATA := $(foreach page,$(BUILD)/fleetgate.1 $(wildcard packaging/man/*), \
		$(page):share/man/man$(subst .,,$(suffix $(page)))/$(notdir $(page))) \
	packaging/completions/fleetgate.bash:share/bash-completion/completions/fleetgate \
	packaging/completions/fleetgate.zsh:share/zsh/site-functions/_fleetgate \
	packaging/completions/fleetgate.fish:share/fish/vendor_completions.d/fleetgate.fish
ROOT := "$(DESTDIR)$(PREFIX)"

# The kernel hides a program that its user cannot read from that user's other processes, from its first instruction.
install: all
	set -e; for file in $(PROGRAMS); do install -D -m 755 "$${file%:*}" $(ROOT)/"$${file##*:}"; done
	chmod 711 $(ROOT)/bin/fleetgated
	set -e; for file in $(DATA); do install -D -m 644 "$${file%:*}" $(ROOT)/"$${file##*:}"; done

uninstall:
	set -e; for file in $(PROGRAMS) $(DATA); do rm -f $(ROOT)/"$${file##*:}"; done
	test ! -d $(ROOT)/libexec/fleetgate || rmdir --ignore-fail-on-non-empty $(ROOT)/libexec/fleetgate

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
