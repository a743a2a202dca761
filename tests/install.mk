# Tests of other ways to build and install lychgate. Each takes a whole build, so none is part of `make test`.
.PHONY: test-install test-clang test-newest

test-install: deb
	@$(INSTALL_PACKAGES) test install
	@$(MAKE) --silent $(JOBS) all
	BUILD=$(BUILD) $(PYTEST) tests/install

SAMPLE_TESTS := $(patsubst %,tests/e2e/test_%.py,confinement dns upstream tls http2 injection scrubbing tokens)

# `$(call test_build,FOLDER,VARIABLES)`
define test_build
+@$(2) $(MAKE) --silent $(JOBS) --output-sync BUILD=$(1) CI=1 all test-units
BUILD=$(1) $(PYTEST) --maxfail=5 -m 'not clients' $(SAMPLE_TESTS)
endef

test-clang:
	@$(INSTALL_PACKAGES) test install
	$(call test_build,build/clang,CC=clang-19)

# The lab shows build/clients at a path of its own, since its ordinary user may not be able to enter the checkout.
NEWEST := $(CURDIR)/build/clients/newest

test-newest:
	@$(INSTALL_PACKAGES) test
	rm -rf build/newest
	micromamba create --yes --quiet --prefix $(NEWEST) --override-channels --channel conda-forge \
		--file tests/packages/newest.txt
	@cd $(NEWEST)/conda-meta && ls *.json | sed 's/-[^-]*$$//' | xargs
	$(call test_build,build/newest,PKG_CONFIG_PATH=$(NEWEST)/lib/pkgconfig CPPFLAGS='-isystem $(NEWEST)/include' \
		LD_RUN_PATH=/srv/lab/clients/newest/lib:$(NEWEST)/lib)
