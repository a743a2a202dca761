# The benchmark. `make bench ROWS='http1 start' RUNS=15` measures some rows alone, and more closely.
.PHONY: bench

bench:
	@tests/packages/install build lab bench
	@$(MAKE) --silent $(JOBS) all
	@BUILD=$(BUILD) PYTHONPATH=tests tests/lab/permit /usr/bin/python3 -m bench $(RUNS:%=--runs=%) $(ROWS)
