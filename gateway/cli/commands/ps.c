/* `lychgate ps`: lists the running tasks, with their grants and held requests. */

#include "base/text.h"
#include "gateway/audit/member.h"
#include "gateway/cli/command.h"
#include "gateway/cli/outline.h"
#include "gateway/cli/remote.h"

#define TENANT_COLUMNS "%-12s %-12s "

enum { MAX_COMMAND_BYTES = 80 };

static json_t *describe(const struct remote *remote, const char *name)
{
    static const char *const paths[] = {"", "/grants", "/approvals"};
    json_t *task = json_pack("{s:s, s:s}", "task", name, "state", "running");
    for (size_t i = 0; i < COUNT(paths); i++) {
        json_auto_t *answer = NULL;
        if (!remote_call(remote, (struct remote_call){"GET", paths[i], .patience_s = 2}, &answer, &(struct error){0}) ||
            json_array_size(json_object_get(answer, "silent"))) {
            json_object_set_new(task, "state", json_string("silent"));
            break;
        }
        json_object_del(answer, "silent");
        json_object_update(task, answer);
    }
    return task;
}

static void append_command(struct buffer *out, const json_t *argv)
{
    CLEANUP(buffer_free) struct buffer words = {0};
    for (size_t i = 0; i < json_array_size(argv); i++) {
        buffer_append_string(&words, i ? " " : "");
        text_append_shell_word(&words, span_view_string(json_string_value(json_array_get(argv, i))));
    }
    text_append_printable(out, span_first(buffer_view(&words), MAX_COMMAND_BYTES));
    buffer_append_string(out, buffer_size(&words) > MAX_COMMAND_BYTES ? "…" : "");
}

static void append_tenant(struct buffer *out, const json_t *task)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    buffer_printf(&text, TENANT_COLUMNS, member_text(task, "user"), member_text(task, "policy"));
    text_append_printable(out, buffer_view(&text));
}

static void append_task(struct buffer *out, const json_t *task, bool is_of_gateway)
{
    json_int_t seconds = member_number(task, "ms") / 1000;
    buffer_printf(out, "%-26s ", member_text(task, "task"));
    if (json_object_get(task, "pid"))
        buffer_printf(out, "%7lld %3lld:%02lld:%02lld  ", member_number(task, "pid"), seconds / 3600, seconds / 60 % 60,
                      seconds % 60);
    else
        buffer_append_string(out, "(does not answer; it may be suspended)");
    if (is_of_gateway)
        append_tenant(out, task);
    append_command(out, json_object_get(task, "argv"));
    size_t i;
    const json_t *item;
    json_array_foreach(json_object_get(task, "grants"), i, item)
    {
        buffer_append_string(out, member_is(item, "state", "granted") ? "\n  granted " : "\n  revoked ");
        text_append_printable(out, span_view_string(member_text(item, "rule")));
        if (json_object_get(item, "seconds"))
            buffer_printf(out, " (%llds left)", member_number(item, "seconds"));
    }
    json_array_foreach(json_object_get(task, "approvals"), i, item)
    {
        buffer_printf(out, "\n  held %lld: ", member_number(item, "id"));
        remote_append_request(out, item);
    }
    buffer_append_byte(out, '\n');
}

static void append_heading(struct buffer *out, bool is_of_gateway)
{
    buffer_printf(out, "%-26s %7s %9s  ", "TASK", "PID", "TIME");
    if (is_of_gateway)
        buffer_printf(out, TENANT_COLUMNS, "CLIENT", "POLICY");
    buffer_append_string(out, "COMMAND\n");
}

static bool list_tasks(struct options *options, UNUSED int *status, struct error *error)
{
    CLEANUP(remotes_free) struct remotes remotes = REMOTES_OF(options);
    if (!remotes_list(&remotes, error))
        return false;
    json_auto_t *tasks = json_array();
    for (size_t i = 0; i < remotes.count; i++)
        json_array_append_new(tasks, describe(&remotes.items[i], remotes_name(&remotes, &remotes.items[i])));

    CLEANUP(buffer_free) struct buffer text = {0};
    if (options->wants_json)
        outline_append(&text, json_pack("{s:O}", "tasks", tasks), true);
    else if (remotes.count)
        append_heading(&text, remotes.gateway);
    else
        buffer_append_string(&text, "No task is running.\n");
    for (size_t i = 0; !options->wants_json && i < remotes.count; i++)
        append_task(&text, json_array_get(tasks, i), remotes.gateway);
    return command_print(&text, error);
}

const struct command ps_command = {
    .name = "ps",
    .usage = "[--gateway SOCKET] [--json]",
    .summary = "List your running tasks, with their grants and held requests.",
    .groups = OPTIONS_JSON | OPTIONS_GATEWAY,
    .run = list_tasks,
};
