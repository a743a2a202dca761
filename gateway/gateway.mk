# Builds the report's style sheet and the ledger's script into the binary.

TEXTS := page_style ledger_script

$(BUILD)/lychgate $(BUILD)/everything.a: $(TEXTS:%=$(BUILD)/obj/%.o)

$(BUILD)/page_style.c: gateway/cli/report/page.css
$(BUILD)/ledger_script.c: gateway/keeper/ledger/script.lua

$(TEXTS:%=$(BUILD)/%.c): $(BUILD)/%.c: gateway/gateway.mk
	@mkdir -p $(@D)
	@{ echo 'const char $*[] ='; sed 's/[\\"?]/\\&/g; s/.*/"&\\n"/' $(filter-out %.mk,$^); echo ';'; } >$@

$(TEXTS:%=$(BUILD)/obj/%.o): $(BUILD)/obj/%.o: $(BUILD)/%.c
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<
