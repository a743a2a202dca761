#include "gateway/cli/prompts.h"

#include "base/clock.h"
#include "base/text.h"

/* The workload decides when a question comes and goes, and must not be able to put one under a key that is on its way.
 */
enum { SETTLE_US = 500 * 1000, MAX_OFFERS = 1000 };

static bool has(const json_t *object, const char *key, const char *value)
{
    return strcmp(remote_text(object, key), value) == 0;
}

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
        if (has(question, "socket", socket) && (!key || json_equal(json_object_get(question, key), value)))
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
    const char *rule = remote_text(record, "suggest");
    /* A request can be heard of twice: in a gateway's list, and in its stream. */
    if (has(record, "action", "hold"))
        drop_matching(prompts, remote->socket, "id", json_object_get(record, "id"));
    if (has(record, "action", "hold") ||
        (has(record, "reason", "not-allowed") && rule[0] && is_new_offer(prompts, remote->socket, rule)))
        raise_question(prompts, remote, record);
    else if (has(record, "action", "grant"))
        drop_matching(prompts, remote->socket, "suggest", json_object_get(record, "rule"));
    else if (has(record, "event", "policy"))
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
    for (size_t i = 0; !has(best, "action", "hold") && i < json_array_size(prompts->waiting); i++)
        if (has(json_array_get(prompts->waiting, i), "action", "hold"))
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
    bool is_held = has(question, "action", "hold");
    buffer_printf(out, "%s: %s ", remote_text(question, "task"), is_held ? "approve" : "grant");
    if (is_held)
        remote_append_request(out, question);
    else
        text_append_printable(out, span_view_string(remote_text(question, "suggest")));
    buffer_append_string(out, "? [y/n] ");
}

bool prompts_answer(struct prompts *prompts, const struct remotes *remotes, bool is_yes, struct error *error)
{
    if (!prompts->current || clock_steady_us() - prompts->shown_us < SETTLE_US)
        return true;
    CLEANUP(remote_answer_free) json_t *question = json_incref(prompts->current);
    CLEANUP(remote_answer_free) json_t *answer = NULL;
    size_t index = 0;
    while (json_array_get(prompts->waiting, index) != question)
        index++;
    drop(prompts, index);

    struct remote remote = {remotes->desk, remote_text(question, "socket"), remote_text(question, "task"),
                            remotes->gateway};
    if (has(question, "action", "hold")) {
        CLEANUP(buffer_free) struct buffer path = {0};
        buffer_printf(&path, "/v1/approvals/%lld", json_integer_value(json_object_get(question, "id")));
        struct remote_call call = {is_yes ? "POST" : "DELETE", .path = buffer_view_string(&path)};
        return remote_call(&remote, call, &answer, error);
    }
    if (!is_yes)
        return true;
    json_t *body = json_pack("{s:s}", "rule", remote_text(question, "suggest"));
    return remote_call(&remote, (struct remote_call){"POST", "/grants", .body = body}, &answer, error);
}

void prompts_free(struct prompts *prompts)
{
    json_decref(prompts->waiting);
    json_decref(prompts->asked);
}
