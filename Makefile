# `make` builds; `make demo`, `make test`, `make lint` and `make bench` install what they need first.

BUILD ?= build
CFLAGS ?= -O2 -g
MAKEFLAGS += --no-print-directory
JOBS := -j$(shell nproc)

# The loader looks each symbol up in this order, and most are libcrypto's.
GATEWAY_PACKAGES := libcrypto libssl libevent_core yaml-0.1 libcares libnghttp2 jansson libseccomp libidn2 zlib libzstd
SHIM_PACKAGES := libnetfilter_queue libnftnl libmnl libseccomp
libraries = $(shell pkg-config --libs $(1))

LANGUAGE := -std=c17 -D_GNU_SOURCE -I.
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wvla -Wundef -Wwrite-strings -Wstrict-prototypes \
	-Wmissing-prototypes -Wimplicit-fallthrough $(if $(CI),-Werror)
ifdef SANITIZE
CHECKS := -O1 -DSANITIZED -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
else
CHECKS := -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2 -fstack-protector-strong -fstack-clash-protection
endif
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(CHECKS) -fPIE -MMD -MP
LINK = $(CC) $(CFLAGS) $(CHECKS) $(LDFLAGS) -pie -Wl,-z,relro,-z,now,--as-needed

sources = $(sort $(shell find $(wildcard $(1)) /dev/null -name '*.c'))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))
BASE := $(call sources,base)
GATEWAY := $(call sources,rules certs gateway)
SHIM := $(filter-out sandbox-shim/filters/%,$(call sources,sandbox-shim))
UNITS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/test_*.c))

.PHONY: all clean
.SECONDARY:
all: $(BUILD)/lychgate $(BUILD)/lychgate-shim

$(BUILD)/lychgate: $(call objects,$(GATEWAY) $(BASE))
	$(LINK) -o $@ $^ $(call libraries,$(GATEWAY_PACKAGES))

$(BUILD)/lychgate-shim: $(call objects,$(SHIM) $(BASE))
	$(LINK) -o $@ $^ $(call libraries,$(SHIM_PACKAGES))

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

$(BUILD)/everything.a: $(call objects,$(filter-out %/main.c,$(BASE) $(GATEWAY) $(SHIM)))
	@rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/unit/%: $(BUILD)/obj/tests/unit/%.o $(BUILD)/everything.a
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(call libraries,cmocka $(GATEWAY_PACKAGES) $(SHIM_PACKAGES))

clean:
	rm -rf build

include $(wildcard */*.mk)
-include $(shell find $(wildcard $(BUILD)/obj) /dev/null -name '*.d')
