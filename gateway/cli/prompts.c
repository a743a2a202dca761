#include "gateway/cli/prompts.h"

#include "base/clock.h"
#include "base/text.h"
#include "gateway/audit/member.h"

/* The workload decides when a question comes and goes, and must not be able to put one under a key that is on its way.
 */
enum { SETTLE_US = 500 * 1000, MAX_OFFERS = 1000 };

static void drop(struct prompts *prompts, size_t index)
{
    if (json_array_get(prompts->waiting, index) == prompts->current)
        prompts->current = NULL;
    json_array_remove(prompts->waiting, index);
}

/* With no `key`, all of the task's. */
static void drop_matching(struct prompts *prompts, const char *socket, const char *key, const json_t *value)
{
    for (size_t i = json_array_size(prompts->waiting); i--;) {
        const json_t *question = json_array_get(prompts->waiting, i);
        if (member_is(question, "socket", socket) && (!key || json_equal(json_object_get(question, key), value)))
            drop(prompts, i);
    }
}

static void raise_question(struct prompts *prompts, const struct remote *remote, const json_t *record)
{
    json_t *question = json_deep_copy(record);
    json_object_set_new(question, "task", json_string(remote->task));
    json_object_set_new(question, "socket", json_string(remote->socket));
    json_array_append_new(prompts->waiting, question);
}

static bool is_new_offer(struct prompts *prompts, const char *socket, const char *rule)
{
    CLEANUP(buffer_free) struct buffer key = {0};
    buffer_printf(&key, "%s %s", socket, rule);
    return json_array_size(prompts->waiting) < MAX_OFFERS &&
           !json_object_get(prompts->asked, buffer_view_string(&key)) &&
           json_object_set_new(prompts->asked, buffer_view_string(&key), json_true()) == 0;
}

void prompts_read(struct prompts *prompts, const struct remote *remote, const json_t *record)
{
    if (!prompts->waiting)
        *prompts = (struct prompts){json_array(), .asked = json_object()};
    const char *rule = member_text(record, "suggest");
    /* A request can be heard of twice: in a gateway's list, and in its stream. */
    if (member_is(record, "action", "hold"))
        drop_matching(prompts, remote->socket, "id", json_object_get(record, "id"));
    if (member_is(record, "action", "hold") ||
        (member_is(record, "reason", "not-allowed") && rule[0] && is_new_offer(prompts, remote->socket, rule)))
        raise_question(prompts, remote, record);
    else if (member_is(record, "action", "grant"))
        drop_matching(prompts, remote->socket, "suggest", json_object_get(record, "rule"));
    else if (member_is(record, "event", "policy"))
        drop_matching(prompts, remote->socket, "id", json_object_get(record, "id"));
}

void prompts_forget(struct prompts *prompts, const char *socket)
{
    drop_matching(prompts, socket, NULL, NULL);
}

/* A held request cannot wait, so it takes the place of an offer. */
static void pick(struct prompts *prompts)
{
    json_t *best = prompts->current ? prompts->current : json_array_get(prompts->waiting, 0);
    for (size_t i = 0; !member_is(best, "action", "hold") && i < json_array_size(prompts->waiting); i++)
        if (member_is(json_array_get(prompts->waiting, i), "action", "hold"))
            best = json_array_get(prompts->waiting, i);
    if (best != prompts->current)
        prompts->shown_us = clock_steady_us();
    prompts->current = best;
}

void prompts_append(struct prompts *prompts, struct buffer *out)
{
    pick(prompts);
    const json_t *question = prompts->current;
    if (!question)
        return;
    bool is_held = member_is(question, "action", "hold");
    buffer_printf(out, "%s: %s ", member_text(question, "task"), is_held ? "approve" : "grant");
    if (is_held)
        remote_append_request(out, question);
    else
        text_append_printable(out, span_view_string(member_text(question, "suggest")));
    buffer_append_string(out, "? [y/n] ");
}

bool prompts_answer(struct prompts *prompts, const struct remotes *remotes, bool is_yes, struct error *error)
{
    if (!prompts->current || clock_steady_us() - prompts->shown_us < SETTLE_US)
        return true;
    json_auto_t *question = json_incref(prompts->current);
    json_auto_t *answer = NULL;
    size_t index = 0;
    while (json_array_get(prompts->waiting, index) != question)
        index++;
    drop(prompts, index);

    struct remote remote = {remotes->runtime_folder, member_text(question, "socket"), member_text(question, "task"),
                            remotes->gateway};
    if (member_is(question, "action", "hold")) {
        CLEANUP(buffer_free) struct buffer path = {0};
        buffer_printf(&path, "/v1/approvals/%lld", member_number(question, "id"));
        struct remote_call call = {is_yes ? "POST" : "DELETE", .path = buffer_view_string(&path)};
        return remote_call(&remote, call, &answer, error);
    }
    if (!is_yes)
        return true;
    json_t *body = json_pack("{s:s}", "rule", member_text(question, "suggest"));
    return remote_call(&remote, (struct remote_call){"POST", "/grants", .body = body}, &answer, error);
}

void prompts_free(struct prompts *prompts)
{
    json_decref(prompts->waiting);
    json_decref(prompts->asked);
}
