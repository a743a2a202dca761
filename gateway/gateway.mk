# Builds the report's style sheet, the ledger's script and the sandbox's git wrapper into the binary.

TEXTS := page_style ledger_script git_wrapper

$(BUILD)/lychgate $(BUILD)/everything.a: $(TEXTS:%=$(BUILD)/obj/%.o)

$(BUILD)/page_style.c: gateway/cli/report/page.css
$(BUILD)/ledger_script.c: gateway/keeper/ledger/script.lua
$(BUILD)/git_wrapper.c: gateway/keeper/guard/git_wrapper.sh

$(TEXTS:%=$(BUILD)/%.c): $(BUILD)/%.c: gateway/gateway.mk
	@mkdir -p $(@D)
	@{ echo 'const char $*[] ='; sed 's/[\\"?]/\\&/g; s/.*/"&\\n"/' $(filter-out %.mk,$^); echo ';'; } >$@

$(TEXTS:%=$(BUILD)/obj/%.o): $(BUILD)/obj/%.o: $(BUILD)/%.c
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<
