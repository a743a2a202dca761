# Builds the files in rules/presets/ into the binary, as the table that rules/presets.h declares.

PRESET_NAMES := $(sort $(basename $(notdir $(wildcard rules/presets/*.yaml))))

$(BUILD)/lychgate $(BUILD)/everything.a: $(BUILD)/obj/preset_table.o

# The folder is listed so that removing a preset counts as a change.
$(BUILD)/preset_table.c: $(PRESET_NAMES:%=rules/presets/%.yaml) rules/presets/. rules/presets.mk
	@mkdir -p $(@D)
	@{ echo '#include "rules/presets.h"'; \
	  echo 'const struct preset presets[] = {'; \
	  for name in $(PRESET_NAMES); do \
	    echo "{\"$$name\","; sed 's/[\\"?]/\\&/g; s/.*/"&\\n"/' "rules/presets/$$name.yaml"; echo '},'; \
	  done; \
	  echo '};'; \
	  echo 'const size_t preset_count = COUNT(presets);'; } >$@

$(BUILD)/obj/preset_table.o: $(BUILD)/preset_table.c
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<
