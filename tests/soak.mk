# The long soak. docs/testing.md is the guide.
.PHONY: soak

SOAK_MINUTES ?= 10

soak:
	@$(INSTALL_PACKAGES) test
	@$(MAKE) --silent $(JOBS) all
	BUILD=$(BUILD) SOAK_MINUTES=$(SOAK_MINUTES) tests/lab/permit $(PYTHON) -m pytest --quiet --capture=no \
		tests/e2e/test_soak.py -k memory
