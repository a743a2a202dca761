# Builds the workload's seccomp filters into the shim, as the table that sandbox-shim/filter.h declares.

$(BUILD)/lychgate-shim $(BUILD)/everything.a: $(BUILD)/obj/filter_programs.o

$(BUILD)/print-filters: $(call objects,sandbox-shim/filters/main.c $(BASE))
	$(LINK) -o $@ $^ $(call libraries,$(SHIM_PACKAGES))

$(BUILD)/filter_programs.c: $(BUILD)/print-filters
	$< >$@.new && mv $@.new $@

$(BUILD)/obj/filter_programs.o: $(BUILD)/filter_programs.c
	$(COMPILE) -c -o $@ $<
