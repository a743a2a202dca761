/* `lychgate presets`: lists the built-in policies, or prints one. */

#include "rules/presets.h"
#include "gateway/cli/command.h"
#include "gateway/cli/outline.h"

static json_t *describe(const struct preset *preset)
{
    return json_pack("{s:s, s:s+, s:o}", "name", preset->name, "usage", preset->name, preset_usage(preset), "summary",
                     outline_span(preset_summary(preset)));
}

static void append_list(struct buffer *out, bool as_json)
{
    enum { NAME_COLUMNS = 23 };
    if (as_json) {
        json_t *list = json_array();
        for (size_t i = 0; i < preset_count; i++)
            json_array_append_new(list, describe(&presets[i]));
        outline_append(out, json_pack("{s:o}", "presets", list), true);
        return;
    }
    for (const struct preset *preset = presets; preset < presets + preset_count; preset++)
        buffer_printf(out, "%s%-*s %.*s\n", preset->name, NAME_COLUMNS - (int)strlen(preset->name),
                      preset_usage(preset), SPAN_ARG(preset_summary(preset)));
    buffer_append_string(out, "\n`lychgate presets NAME` prints one, and `--use NAME` puts it in force.\n");
}

static bool append_one(struct buffer *out, const char *use, bool as_json, struct error *error)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    const struct preset *preset = NULL;
    struct span parameter;
    if (!preset_find(span_view_string(use), &preset, &parameter, error))
        return false;
    if (!parameter.len)
        buffer_append_string(&text, preset->text);
    else if (!preset_expand(preset, parameter, &text, error))
        return false;
    if (!as_json) {
        buffer_append(out, buffer_view(&text));
        return true;
    }
    json_t *answer = describe(preset);
    json_object_set_new(answer, "text", json_string(buffer_view_string(&text)));
    outline_append(out, answer, true);
    return true;
}

static bool show_presets(struct options *options, UNUSED int *status, struct error *error)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    if (!options->operands.count)
        append_list(&text, options->wants_json);
    else if (!append_one(&text, options->operands.items[0], options->wants_json, error))
        return false;
    return command_print(&text, error);
}

const struct command presets_command = {
    .name = "presets",
    .usage = "[NAME[=PARAMETER]] [--json]",
    .summary = "List the built-in policies, or print one.",
    .groups = OPTIONS_JSON,
    .max_operands = 1,
    .run = show_presets,
};
