# The tests and the linters. docs/testing.md is the guide.

INSTALL_PACKAGES := tests/packages/install build lab
PYTHON := /usr/bin/python3
PYTEST := tests/lab/permit $(PYTHON) -m pytest --quiet --numprocesses=3
# How far the analyzer follows the paths of a function. Its own default, 225000, takes three times as long.
TIDY_NODES ?= 30000
SANITIZED := BUILD=build/asan SANITIZE=1

project_files = $(sort $(patsubst ./%,%,$(shell find . -name build -prune -o -name .git -prune -o -type f $(1) -print)))
C_FILES = $(call project_files,-name '*.[ch]')
SHELL_SCRIPTS = $(shell grep -lE '^.!.*\b(ba)?sh$$' $(call project_files,\( -perm -u+x -o -name '*.sh' \)))

.PHONY: test test-units test-clients lint tidy

test:
	@$(INSTALL_PACKAGES) test
	@$(MAKE) --silent $(JOBS) all
	@$(MAKE) --silent $(JOBS) --output-sync $(SANITIZED) all test-units
	BUILD=$(BUILD) $(PYTEST) -m 'not clients'
	BUILD=build/asan $(PYTEST) -m 'not clients and not release'

test-units: $(UNITS:=.run)

# A unit test's output is shown in full only when it fails.
$(BUILD)/unit/%.run: $(BUILD)/unit/%
	@$< >$<.log 2>&1 || { cat $<.log; exit 1; }
	@echo "$*: $$(grep -c '^\[ *OK \]' $<.log) passed, 0 failed"

test-clients:
	@$(INSTALL_PACKAGES) test clients clients-npm clients-conda
	@$(MAKE) --silent $(JOBS) all build/vm/root
	BUILD=$(BUILD) $(PYTEST) -m 'clients and not vm'

# Each release of the clang tools has its own opinions, and 19 is the one that Debian 12, 13 and Ubuntu 24.04 all have.
lint:
	@$(INSTALL_PACKAGES) test lint
	@clang-format-19 --dry-run --Werror $(C_FILES)
	@$(PYTHON) tests/check_includes.py $(filter-out tests/%,$(C_FILES))
	@$(PYTHON) tests/check_bounds.py
	@$(PYTHON) -m flake8
	@shellcheck $(SHELL_SCRIPTS)
	@$(MAKE) --silent $(JOBS) --output-sync --keep-going tidy

tidy: $(patsubst %.c,$(BUILD)/tidy/%.ok,$(filter %.c,$(C_FILES)))

# The object stands for the headers and generated files that the source includes.
$(BUILD)/tidy/%.ok: %.c $(BUILD)/obj/%.o .clang-tidy
	@mkdir -p $(@D)
	@clang-tidy-19 --quiet $< -- $(LANGUAGE) $(CPPFLAGS) \
		-Xclang -analyzer-config -Xclang max-nodes=$(TIDY_NODES) >$@.log 2>&1 || { cat $@.log; exit 1; }
	@mv $@.log $@
