.PHONY: demo

demo:
	@tests/packages/install build lab
	@echo "Building lychgate"
	@$(MAKE) --silent $(JOBS) all
	@BUILD=$(BUILD) PYTHONPATH=tests tests/lab/permit /usr/bin/python3 demo/demo.py
