# The benchmark. `make bench ROWS='http1 up' PEERS='haproxy relay' ROUNDS=15 RUN_S=1` measures a part, more closely.
.PHONY: bench bench-table bench-publish bench-wide bench-wide-publish

BENCH = BUILD=$(BUILD) PYTHONPATH=tests tests/lab/permit /usr/bin/python3 -m bench
BENCH_TOOLS := $(BUILD)/bench/client $(BUILD)/bench/relay
# mitmproxy and sandbox-runtime come from conda-forge and npm.
BENCH_LISTS = $(if $(PEERS),$(if $(filter mitmproxy sandbox-runtime,$(PEERS)),bench-npm bench-conda),bench-npm bench-conda)

bench:
	@tests/packages/install build lab bench $(BENCH_LISTS)
	@$(MAKE) --silent $(JOBS) all $(BENCH_TOOLS)
	@$(BENCH) measure $(ROUNDS:%=--rounds=%) $(RUN_S:%=--seconds=%) $(PEERS:%=--peer=%) $(ROWS)

bench-wide:
	@tests/packages/install build lab bench
	@$(MAKE) --silent $(JOBS) all
	@$(BENCH) wide $(ROUNDS:%=--rounds=%) $(DOORS:%=--door=%) $(ROWS)

# These measure nothing: they use the figures that each row left when it last ran.
bench-table:
	@$(BENCH) table

bench-publish:
	@$(BENCH) publish

bench-wide-publish:
	@$(BENCH) publish-wide

$(BENCH_TOOLS): $(BUILD)/bench/%: $(call objects,tests/bench/tools/%.c tests/bench/tools/link.c)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(call libraries,openssl)
