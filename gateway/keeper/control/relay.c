#include "gateway/keeper/control/relay.h"

#include <stdlib.h>

#include "base/memory.h"
#include "gateway/audit/dump.h"

enum { ORDER_PATIENCE_MS = 10 * 1000, LIST_PATIENCE_MS = 1500 };

static const struct error silence = {"the task's proxy does not answer",
                                     "it may yet carry the order out; stop the task if this lasts"};

/* It lasts until every proxy has answered or gone, which may be long after the call has been answered. */
struct relay {
    struct call *call; /* NULL once it has been answered */
    struct event *deadline;
    size_t awaited_count;

    json_t *approvals; /* NULL for a single order */
    struct share **shares;
    size_t share_count;
    struct arena arena;
};

/* One task's part in a list. */
struct share {
    struct relay *relay;
    const char *task;
    bool has_answered;
};

static struct call *take_call(struct relay *relay)
{
    struct call *call = relay->call;
    relay->call = NULL;
    loop_event_free(&relay->deadline);
    return call;
}

static void answer_with_list(struct relay *relay)
{
    json_t *silent = json_array();
    for (size_t i = 0; i < relay->share_count; i++)
        if (!relay->shares[i]->has_answered)
            json_array_append_new(silent, json_string(relay->shares[i]->task));
    json_auto_t *list = json_pack("{s:O, s:o}", "approvals", relay->approvals, "silent", silent);
    CLEANUP(buffer_free) struct buffer text = {0};
    dump_append(&text, list);
    call_answer(take_call(relay), STATUS_OK, buffer_view(&text));
    json_array_clear(relay->approvals);
}

static void on_deadline(UNUSED int fd, UNUSED short what, void *context)
{
    struct relay *relay = context;
    if (relay->approvals)
        answer_with_list(relay);
    else
        call_fail(take_call(relay), STATUS_TIMEOUT, &silence);
}

static struct relay *begin(struct loop *loop, struct call *call, uint64_t patience_ms)
{
    struct relay *relay = memory_new(sizeof *relay);
    *relay = (struct relay){call, loop_timer_new(loop, on_deadline, relay), .awaited_count = 1};
    loop_run_after(relay->deadline, patience_ms);
    return relay;
}

static void count_answer(struct relay *relay)
{
    if (--relay->awaited_count)
        return;
    if (relay->call)
        answer_with_list(relay);
    json_decref(relay->approvals);
    arena_free(&relay->arena);
    free(relay);
}

static void on_answer(void *context, const struct steering_answer *answer)
{
    struct relay *relay = context;
    if (relay->call && answer->json.len)
        call_answer(take_call(relay), STATUS_OK, answer->json);
    else if (relay->call)
        call_fail(take_call(relay), STATUS_BAD_REQUEST, &answer->error);
    count_answer(relay);
}

void relay_order(struct loop *loop, struct call *call, const struct entry *entry, const struct steering_order *order)
{
    struct steering_queue *steering = task_steering(entry->task);
    /* Or a client could keep an admin from revoking, by flooding its own task. */
    if (steering_queue_is_swamped(steering) && !call->client.is_admin)
        call_fail(call, STATUS_UNAVAILABLE, &(struct error){.cause = "the task's proxy has too many orders waiting"});
    else
        steering_queue_order(steering, order, on_answer, begin(loop, call, ORDER_PATIENCE_MS));
}

static void on_approvals(void *context, const struct steering_answer *answer)
{
    struct share *share = context;
    share->has_answered = true;
    json_auto_t *reply =
        share->relay->call ? json_loadb(answer->json.ptr, answer->json.len, JSON_ALLOW_NUL, NULL) : NULL;
    size_t i;
    json_t *held;
    json_array_foreach(json_object_get(reply, "approvals"), i, held)
    {
        if (json_object_set_new(held, "task", json_string(share->task)) == 0)
            json_array_append(share->relay->approvals, held);
    }
    count_answer(share->relay);
}

void relay_list_approvals(struct loop *loop, struct call *call, const struct roster *roster, const struct entry *only)
{
    struct relay *relay = begin(loop, call, LIST_PATIENCE_MS);
    relay->approvals = json_array();
    const struct entry *entry;
    TAILQ_FOREACH (entry, roster, in_roster) {
        if (only ? entry != only : !entry_is_seen_by(entry, &call->client))
            continue;
        struct share *share = arena_alloc(&relay->arena, 1, sizeof *share);
        *share = (struct share){relay, .task = arena_printf(&relay->arena, "%s", entry->id).ptr};
        *ARENA_PUSH(&relay->arena, relay->shares, relay->share_count) = share;
        if (steering_queue_is_swamped(task_steering(entry->task)))
            continue;
        relay->awaited_count++;
        steering_queue_order(task_steering(entry->task), &(struct steering_order){.verb = STEER_APPROVALS},
                             on_approvals, share);
    }
    count_answer(relay);
}
