# Installing and packaging. docs/install.md is the guide.
.PHONY: install uninstall deb

PREFIX ?= /usr/local
VERSION = $(shell sed -n 's/.*VERSION "\(.*\)"/\1/p' gateway/cli/version.h)
RELEASE_DATE = $(shell sed -n 's/^.. $(VERSION) - //p' CHANGELOG.md)

# The man pages and completions.

DESCRIBED := $(BUILD)/described
COMPLETIONS := $(patsubst packaging/completions/%,$(DESCRIBED)/%,$(wildcard packaging/completions/*))

all: $(COMPLETIONS)

$(BUILD)/describe: $(call objects,$(wildcard packaging/describe/*.c)) $(BUILD)/everything.a
	$(LINK) -o $@ $^ $(call libraries,$(GATEWAY_PACKAGES))

$(DESCRIBED)/rows: $(BUILD)/describe CHANGELOG.md
	@rm -rf $(@D) && mkdir $(@D)
	cd $(@D) && ../describe $(RELEASE_DATE)

$(COMPLETIONS): $(DESCRIBED)/%: packaging/completions/% $(DESCRIBED)/rows
	@sed -e '/@ROWS@/{r $(DESCRIBED)/rows' -e 'd}' $< >$@

install: all
	packaging/install '$(DESTDIR)' '$(PREFIX)' $(BUILD)

uninstall:
	packaging/install '$(DESTDIR)' '$(PREFIX)'

MAINTAINER ?= $(shell git log -1 --format='%an <%ae>')

deb:
	@tests/packages/install build deb
	packaging/deb build/deb $(VERSION) '$(RELEASE_DATE)' "$(MAINTAINER)"
