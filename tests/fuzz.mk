# The fuzzers. `make fuzz TARGETS='http1 json' FUZZ_SECONDS=60` runs some alone; docs/fuzzing.md is the guide.
.PHONY: fuzz

FUZZ_TARGETS := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_SHARED := $(call objects,$(filter-out tests/fuzz/fuzz_% %/search.c %/replay.c,$(wildcard tests/fuzz/*.c)))
COMMA := ,
FUZZ_LIBRARIES = -lhttp_parser $(patsubst %,-Wl$(COMMA)--wrap=%,socket $(WRAPPED)) \
	$(call libraries,$(GATEWAY_PACKAGES) $(SHIM_PACKAGES))
FUZZED := BUILD=build/fuzz SANITIZE=1 CC=clang-19 CFLAGS='-g1 -fsanitize=fuzzer-no-link'
TARGETS ?= $(FUZZ_TARGETS)
FUZZ_SECONDS ?= 600

fuzz:
	@tests/packages/install build fuzz
	@$(MAKE) --silent $(JOBS) $(FUZZED) $(TARGETS:%=build/fuzz/search/%)
	@$(MAKE) --silent $(JOBS) --output-sync --keep-going $(TARGETS:%=build/fuzz/search/%.run)

$(BUILD)/search/%: $(call objects,tests/fuzz/fuzz_%.c tests/fuzz/search.c) $(FUZZ_SHARED) $(BUILD)/everything.a
	@mkdir -p $(@D)
	$(LINK) -fsanitize=fuzzer -o $@ $(filter %.o,$^) $(filter %.a,$^) $(FUZZ_LIBRARIES)

# A target may have a folder of its name, and stand-ins that the linker puts in the place of the WRAPPED functions.
fuzzers_of = $(BUILD)/search/$1 $(BUILD)/unit/fuzz_$1
$(foreach name,$(FUZZ_TARGETS),$(eval $(call fuzzers_of,$(name)): $(call objects,$(wildcard tests/fuzz/$(name)/*.c))))
$(call fuzzers_of,proxy): WRAPPED := dial_start dial_cancel listener_start
$(call fuzzers_of,local): WRAPPED := cgroup_read getgrnam getpwnam process_vm_readv
$(call fuzzers_of,control): WRAPPED := door_front_new door_front_time_out front_discard visitor_admit \
	$(addprefix task_,new open launch steering follow origin stop is_ending end)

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
