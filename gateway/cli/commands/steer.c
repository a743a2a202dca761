/* `lychgate grant`, `revoke`, `approve`, `refuse` and `stop`: each gives one order to a running task. */

#include "base/text.h"
#include "gateway/audit/member.h"
#include "gateway/cli/command.h"
#include "gateway/cli/outline.h"
#include "gateway/cli/remote.h"

/* A task's proxy may take a while to pass on what the workload sent last. */
enum { STOP_PATIENCE_S = 60 };

static bool find_task(const struct command *command, const struct options *options, size_t needed_operands,
                      struct remotes *remotes, const struct remote **out, struct error *error)
{
    if (options->operands.count >= needed_operands)
        return remotes_find(remotes, options->operands.items[0], out, error);
    error_set(error, NULL, "%s is missing", options->operands.count ? "the rule" : "the task's name");
    return error_set_fix(error, "write lychgate %s %s", command->name, command->usage);
}

/* `line` says the same as `answer`, to a person. */
static bool report(const struct options *options, json_t *answer, struct buffer *line, struct error *error)
{
    CLEANUP(buffer_free) struct buffer json = {0};
    outline_append(&json, json_incref(answer), true);
    buffer_append_byte(line, '\n');
    return command_print(options->wants_json ? &json : line, error);
}

static bool amend(const struct command *command, const char *method, struct options *options, struct error *error)
{
    CLEANUP(remotes_free) struct remotes remotes = REMOTES_OF(options);
    json_auto_t *answer = NULL;
    const struct remote *remote = NULL;
    if (!find_task(command, options, 2, &remotes, &remote, error))
        return false;
    json_t *body = json_pack("{s:s, s:o*}", "rule", options->operands.items[1], "for",
                             options->lasts ? outline_string(options->lasts) : NULL);
    if (!body)
        return error_set(error, "write it in UTF-8", "the rule is not valid text");
    if (!remote_call(remote, (struct remote_call){method, "/grants", .body = body}, &answer, error))
        return false;
    const char *state = member_text(answer, "state");
    CLEANUP(buffer_free) struct buffer line = {0};
    buffer_append_string(&line, strcmp(state, "granted") == 0  ? "granted "
                                : strcmp(state, "denied") == 0 ? "now denied: "
                                                               : "took back the grant of ");
    text_append_printable(&line, span_view_string(member_text(answer, "rule")));
    if (options->lasts)
        buffer_printf(&line, " for %s", options->lasts);
    return report(options, answer, &line, error);
}

static bool grant(struct options *options, UNUSED int *status, struct error *error)
{
    return amend(&grant_command, "POST", options, error);
}

static bool revoke_rule(struct options *options, UNUSED int *status, struct error *error)
{
    return amend(&revoke_command, "DELETE", options, error);
}

/* On a gateway, an id alone would reach any task's request. */
static bool find_request(const json_t *held, const char *text, uint64_t *id, struct error *error)
{
    if (!span_parse_number(span_view_string(text), UINT64_MAX, id))
        return error_set(error, "`lychgate ps` lists them", "\"%s\" is not a held request's id", text);
    for (size_t i = 0; i < json_array_size(held); i++)
        if ((uint64_t)json_integer_value(json_object_get(json_array_get(held, i), "id")) == *id)
            return true;
    return error_set(error, "`lychgate ps` lists those that it holds", "the task has no request with the id %s", text);
}

static bool pick_request(const struct remote *remote, const struct options *options, uint64_t *id, struct error *error)
{
    json_auto_t *answer = NULL;
    if (!remote_call(remote, (struct remote_call){"GET", .path = "/approvals"}, &answer, error))
        return false;
    const json_t *held = json_object_get(answer, "approvals");
    if (options->operands.count > 1)
        return find_request(held, options->operands.items[1], id, error);
    *id = json_integer_value(json_object_get(json_array_get(held, 0), "id"));
    if (json_array_size(held) > 1)
        return error_set(error, "add the id that `lychgate ps` shows", "the task holds %zu requests",
                         json_array_size(held));
    return json_array_size(held) || error_set(error, NULL, "the task holds no request");
}

static bool decide(const struct command *command, const char *method, struct options *options, struct error *error)
{
    CLEANUP(remotes_free) struct remotes remotes = REMOTES_OF(options);
    json_auto_t *answer = NULL;
    const struct remote *remote = NULL;
    uint64_t id = 0;
    if (!find_task(command, options, 1, &remotes, &remote, error) || !pick_request(remote, options, &id, error))
        return false;
    const char *path = arena_printf(&options->arena, "/v1/approvals/%ju", (uintmax_t)id).ptr;
    if (!remote_call(remote, (struct remote_call){method, .path = path}, &answer, error))
        return false;
    CLEANUP(buffer_free) struct buffer line = {0};
    buffer_printf(&line, "%sd ", command->name);
    remote_append_request(&line, answer);
    return report(options, answer, &line, error);
}

static bool approve(struct options *options, UNUSED int *status, struct error *error)
{
    return decide(&approve_command, "POST", options, error);
}

static bool refuse(struct options *options, UNUSED int *status, struct error *error)
{
    return decide(&refuse_command, "DELETE", options, error);
}

static bool stop(struct options *options, UNUSED int *status, struct error *error)
{
    CLEANUP(remotes_free) struct remotes remotes = REMOTES_OF(options);
    json_auto_t *answer = NULL;
    const struct remote *remote = NULL;
    return find_task(&stop_command, options, 1, &remotes, &remote, error) &&
           remote_call(remote, (struct remote_call){"DELETE", "", .patience_s = STOP_PATIENCE_S}, &answer, error);
}

const struct command grant_command = {
    .name = "grant",
    .usage = "TASK RULE [--for TIME]",
    .summary = "Allow a running task what RULE matches.",
    .groups = OPTIONS_GRANT | OPTIONS_JSON | OPTIONS_GATEWAY,
    .max_operands = 2,
    .run = grant,
};

const struct command revoke_command = {
    .name = "revoke",
    .usage = "TASK RULE",
    .summary = "Take back a grant, or else deny RULE; what is no longer allowed is cut.",
    .groups = OPTIONS_JSON | OPTIONS_GATEWAY,
    .max_operands = 2,
    .run = revoke_rule,
};

const struct command approve_command = {
    .name = "approve",
    .usage = "TASK [ID]",
    .summary = "Let a request go on that an ask rule holds.",
    .groups = OPTIONS_JSON | OPTIONS_GATEWAY,
    .max_operands = 2,
    .run = approve,
};

const struct command refuse_command = {
    .name = "refuse",
    .usage = "TASK [ID]",
    .summary = "Refuse a request that an ask rule holds.",
    .groups = OPTIONS_JSON | OPTIONS_GATEWAY,
    .max_operands = 2,
    .run = refuse,
};

const struct command stop_command = {
    .name = "stop",
    .usage = "TASK",
    .summary = "Kill a running task, and wait until its record is complete.",
    .groups = OPTIONS_GATEWAY,
    .max_operands = 1,
    .run = stop,
};
