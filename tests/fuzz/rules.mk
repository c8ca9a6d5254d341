# Builds each fuzz_NAME.c as build/fuzz/fuzz_NAME. From the top folder: make -f tests/fuzz/rules.mk fuzzers
override CC := clang-22
override BUILD := build/fuzz
override SANITIZE := 1
override CFLAGS := -O1 -g -fno-omit-frame-pointer -fsanitize=fuzzer-no-link
include Makefile

FUZZ_TARGETS := $(wildcard tests/fuzz/fuzz_*.c)
FUZZ_SUPPORT := $(call objects,$(filter-out $(FUZZ_TARGETS),$(wildcard tests/fuzz/*.c)))

.PHONY: fuzzers
fuzzers: $(patsubst tests/fuzz/%.c,$(BUILD)/%,$(FUZZ_TARGETS))

# Only the product's branches should steer the search, and count as coverage.
$(BUILD)/obj/tests/fuzz/%.o: ALL_CFLAGS += -fno-sanitize=fuzzer-no-link

$(BUILD)/fuzz_%: $(BUILD)/obj/tests/fuzz/fuzz_%.o $(FUZZ_SUPPORT) $(LIBRARIES)
	$(CC) $(ALL_CFLAGS) -fsanitize=fuzzer -pie $(ALL_LDFLAGS) -o $@ $^ $(ROUTER_LIBS)
