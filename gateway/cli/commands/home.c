/* `lychgate home`: lists the homes that last between tasks, or removes some. */

#include "base/emit.h"
#include "gateway/cli/command.h"
#include "gateway/keeper/workspace/homes.h"

static void append_home(struct buffer *out, const struct home_summary *home, bool as_json)
{
    char time[sizeof "2000-01-01T00:00:00Z"] = "";
    strftime(time, sizeof time, "%FT%TZ", gmtime_r(&home->last_used, &(struct tm){0}));
    if (!as_json) {
        buffer_printf(out, "%-20s %8.1fM  %s\n", home->name, (double)home->bytes / (1 << 20),
                      home->is_in_use ? "in use" : time);
        return;
    }
    emit_object(out, NULL);
    emit_string(out, "name", home->name);
    emit_string(out, "path", home->files);
    emit_number(out, "bytes", home->bytes);
    emit_string(out, "last_used", time);
    emit_bool(out, "in_use", home->is_in_use);
    emit_object_end(out);
}

static bool list(const struct caller *caller, struct options *options, struct error *error)
{
    struct home_summary *homes = NULL;
    size_t count = 0;
    if (!homes_list(caller, &options->arena, &homes, &count, error))
        return false;
    CLEANUP(buffer_free) struct buffer text = {0};
    if (options->wants_json)
        buffer_append_string(&text, "{\"homes\":[");
    else if (count)
        buffer_printf(&text, "%-20s %9s  %s\n", "NAME", "SIZE", "LAST USED");
    else
        buffer_append_string(&text, "There are no homes; `lychgate run --home NAME` makes one.\n");
    for (size_t i = 0; i < count; i++)
        append_home(&text, &homes[i], options->wants_json);
    buffer_append_string(&text, options->wants_json ? "]}\n" : "");
    return command_print(&text, error);
}

static bool manage_homes(struct options *options, UNUSED int *status, struct error *error)
{
    struct caller caller = caller_find(&options->arena);
    struct string_list words = options->operands;
    if (words.count == 0 || (words.count == 1 && strcmp(words.items[0], "list") == 0))
        return list(&caller, options, error);
    if (words.count == 1 || (strcmp(words.items[0], "remove") != 0 && strcmp(words.items[0], "rm") != 0))
        return error_set(error, "write lychgate home list, or lychgate home remove NAME…",
                         "that is neither a listing nor a removal");
    for (size_t i = 1; i < words.count; i++)
        if (!homes_remove(&caller, words.items[i], error))
            return false;
    return true;
}

const struct command home_command = {
    .name = "home",
    .usage = "[list [--json] | remove NAME…]",
    .summary = "List or remove the homes that --home keeps between tasks.",
    .groups = OPTIONS_JSON,
    .max_operands = SIZE_MAX,
    .run = manage_homes,
};
