# Builds the report's style sheet into the binary.

$(BUILD)/lychgate $(BUILD)/everything.a: $(BUILD)/obj/page_style.o

$(BUILD)/page_style.c: gateway/cli/report/page.css gateway/gateway.mk
	@mkdir -p $(@D)
	@{ echo 'const char page_style[] ='; sed 's/[\\"?]/\\&/g; s/.*/"&\\n"/' $<; echo ';'; } >$@

$(BUILD)/obj/page_style.o: $(BUILD)/page_style.c
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<
