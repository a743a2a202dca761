/* The rows that the scripts in packaging/completions/ choose from. */

#include "base/text.h"
#include "packaging/describe/describe.h"
#include "rules/presets.h"

/* What a value is, going by what the help calls it. Each shell's script knows these words. */
static const char *kind_of(const char *placeholder)
{
    static const char *const kinds[][2] = {
        {"PRESET", "preset"}, {"FILE", "file"}, {"LOG", "file"}, {"SPEC", "file"}, {"PATH", "file"}, {"SOCKET", "file"},
    };
    if (!placeholder)
        return "none";
    for (size_t i = 0; i < COUNT(kinds); i++)
        if (strstr(placeholder, kinds[i][0]))
            return kinds[i][1];
    return "text";
}

static const char *kind_of_operands(const struct command *command)
{
    if (command->subcommands)
        return "subcommand";
    struct span usage = span_view_string(command->usage);
    if (span_starts_with(usage, SPAN("TASK")))
        return "task";
    if (command->groups & OPTIONS_COMMAND_LINE)
        return "program";
    if (command == &presets_command)
        return "preset";
    /* The value of a leading flag, as in "[--config FILE] …", is no operand. */
    if (span_starts_with(usage, SPAN("[--")))
        usage = span_skip(usage, span_find(usage, SPAN("]")));
    return kind_of(command->max_operands ? usage.ptr : NULL);
}

static void append_row(struct buffer *out, struct span row)
{
    buffer_append_string(out, "        ");
    text_append_shell_word(out, row);
    buffer_append_string(out, " \\\n");
}

void completion_append_rows(struct buffer *out, const struct catalogue *catalogue)
{
    CLEANUP(arena_free) struct arena arena = {0};
    for (const struct topic *topic = catalogue->topics; topic < catalogue->topics + catalogue->count; topic++) {
        const struct command *command = topic->command;
        append_row(out, arena_printf(&arena, "%s|%s|%s|%s", topic->parent, command->name, kind_of_operands(command),
                                     command->summary));
        for (size_t i = 0; i < topic->flags.count; i++) {
            const struct option_help *flag = &topic->flags.items[i];
            append_row(out, arena_printf(&arena, "%s|--%s|%s|%s", topic->words, flag->name, kind_of(flag->argument),
                                         flag->text));
        }
    }
    for (const struct preset *preset = presets; preset < presets + preset_count; preset++)
        append_row(out, arena_printf(&arena, "preset|%s|none|%.*s", preset->name, SPAN_ARG(preset_summary(preset))));
}
