# Runs end-to-end tests on Debian's own kernel, under QEMU. `make test-vm TESTS='tests/e2e/test_dns.py -k udp'` picks them.
.PHONY: test-vm

VM_MINUTES ?= 60
TESTS ?= $(wildcard $(patsubst %,tests/e2e/test_%.py,sandbox_* limits cgroups doctor dns tunnels failing_closed made_files attach doors))
# The machine's own tests go first, since they need a kernel on which no sandbox has run yet.
VM_PYTEST = $(PYTHON) -m pytest -p no:xdist -m 'vm or not clients' tests/vm $(TESTS)

# Collecting here finds a mistyped selection before the boot, and compiles the tests for the machine, which cannot write.
test-vm:
	@$(INSTALL_PACKAGES) test vm
	@$(MAKE) --silent $(JOBS) all build/vm/initrd
	@tests/lab/permit $(VM_PYTEST) --collect-only >/dev/null
	timeout --foreground --verbose $(VM_MINUTES)m tests/vm/boot env BUILD=$(BUILD) LAB_TIMEOUT_S=300 $(VM_PYTEST) --verbose

build/vm/root:
	tests/vm/unpack $@

build/vm/initrd: tests/vm/pack tests/vm/init tests/vm/command.service | build/vm/root
	tests/vm/pack build/vm/root $@
