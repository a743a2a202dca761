# `make coverage` counts the lines that the unit and end-to-end tests run. docs/testing.md is the guide.
.PHONY: coverage

COVERED := BUILD=build/coverage CFLAGS='-Og --coverage -fprofile-update=atomic -fdata-sections'
SAVE_COUNTERS := export SAVE_COUNTERS=1; build/coverage/lychgate && build/coverage/lychgate-shim

# A test that fails is reported, and leaves the figures to be printed all the same.
coverage:
	@tests/packages/install build lab test coverage
	@$(MAKE) --silent $(JOBS) $(COVERED) build/coverage/lychgate build/coverage/lychgate-shim
	@find build/coverage \( -name '*.gcda' -o -name '*.counters' \) -delete
	@$(SAVE_COUNTERS)
	-@$(MAKE) --silent $(JOBS) --output-sync --keep-going $(COVERED) test-units
	-BUILD=build/coverage $(PYTEST) -m 'not clients and not release'
	@$(SAVE_COUNTERS)
	@gcovr $(JOBS) --exclude '(tests|build)/' --txt build/coverage/files.txt --csv build/coverage/files.csv build/coverage/obj
	@$(PYTHON) tests/coverage/table.py build/coverage/files.csv

build/coverage/lychgate build/coverage/lychgate-shim: build/coverage/obj/tests/coverage/counters.o
build/coverage/lychgate build/coverage/lychgate-shim: private LDFLAGS += -Wl,-T,tests/coverage/counters.ld,--wrap=__gcov_exit
$(BUILD)/obj/tests/coverage/counters.o $(BUILD)/tidy/tests/coverage/counters.ok: \
	private CPPFLAGS += -DCOUNTERS_FOLDER='"$(abspath $(BUILD))"'
