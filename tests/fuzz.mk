# The fuzzers. `make fuzz TARGETS='http1 json' FUZZ_SECONDS=60` runs some alone; docs/fuzzing.md is the guide.
.PHONY: fuzz

FUZZ_TARGETS := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_SHARED := $(call objects,$(filter-out tests/fuzz/fuzz_% %/search.c %/replay.c,$(wildcard tests/fuzz/*.c)))
FUZZ_LIBRARIES = -lhttp_parser $(call libraries,$(GATEWAY_PACKAGES) $(SHIM_PACKAGES))
FUZZED := BUILD=build/fuzz SANITIZE=1 CC=clang-14 CFLAGS='-g1 -fsanitize=fuzzer-no-link'
TARGETS ?= $(FUZZ_TARGETS)
FUZZ_SECONDS ?= 600

fuzz:
	@tests/packages/install build fuzz
	@$(MAKE) --silent $(JOBS) $(FUZZED) $(TARGETS:%=build/fuzz/search/%)
	@$(MAKE) --silent $(JOBS) --output-sync --keep-going $(TARGETS:%=build/fuzz/search/%.run)

$(BUILD)/search/%: $(call objects,tests/fuzz/fuzz_%.c tests/fuzz/search.c) $(FUZZ_SHARED) $(BUILD)/everything.a
	@mkdir -p $(@D)
	$(LINK) -fsanitize=fuzzer -o $@ $(filter %.o,$^) $(filter %.a,$^) $(FUZZ_LIBRARIES)

PROXY_FUZZERS := $(BUILD)/search/proxy $(BUILD)/unit/fuzz_proxy
$(PROXY_FUZZERS): $(call objects,tests/fuzz/proxy/stage.c)
$(PROXY_FUZZERS): FUZZ_LIBRARIES += -Wl,--wrap=socket,--wrap=dial_start,--wrap=dial_cancel,--wrap=listener_start

build/fuzz/search/%.run:
	@mkdir -p build/fuzz/corpus/$* build/fuzz/faults
	@$(basename $@) -max_total_time=$(FUZZ_SECONDS) -max_len=4096 -timeout=10 -artifact_prefix=build/fuzz/faults/$*- \
		build/fuzz/corpus/$* >$(basename $@).log 2>&1 || { tail -n 60 $(basename $@).log; exit 1; }
	@echo "$*: $$(grep '^#.*DONE' $(basename $@).log)"

# The seeds run among the unit tests, in the same build.
UNITS += $(FUZZ_TARGETS:%=$(BUILD)/unit/fuzz_%)

$(FUZZ_TARGETS:%=$(BUILD)/unit/fuzz_%): $(BUILD)/unit/fuzz_%: \
		$(call objects,tests/fuzz/fuzz_%.c tests/fuzz/replay.c) $(FUZZ_SHARED) $(BUILD)/everything.a
	@mkdir -p $(@D)
	$(LINK) -o $@ $(filter %.o,$^) $(filter %.a,$^) $(call libraries,cmocka) $(FUZZ_LIBRARIES)
