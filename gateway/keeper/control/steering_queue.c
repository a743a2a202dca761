#include "gateway/keeper/control/steering_queue.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/memory.h"
#include "gateway/keeper/ledger/broker.h"

enum { MAX_WAITERS = 128 };

struct steering_waiter {
    void (*done)(void *context, const struct steering_answer *answer);
    void *context;
    enum steering_verb verb;
    struct buffer text; /* of a reload or a note */
    struct steering_waiter *next;
};

static void answer_oldest(struct steering_queue *steering, const struct steering_answer *answer)
{
    struct steering_waiter *waiter = steering->waiters;
    if (!waiter)
        return;
    steering->waiters = waiter->next;
    steering->waiter_count--;
    if (steering->broker && waiter->verb == STEER_RELOAD && buffer_size(&waiter->text) && answer->json.len)
        broker_reload(steering->broker, buffer_view(&waiter->text));
    buffer_free(&waiter->text);
    if (waiter->done)
        waiter->done(waiter->context, answer);
    free(waiter);
}

void steering_queue_order(struct steering_queue *steering, const struct steering_order *order,
                          void (*done)(void *context, const struct steering_answer *answer), void *context)
{
    struct steering_waiter **last = &steering->waiters;
    while (*last)
        last = &(*last)->next;
    *last = memory_new(sizeof **last);
    **last = (struct steering_waiter){done, context, .verb = order->verb};
    if (order->verb == STEER_RELOAD || order->verb == STEER_NOTE)
        buffer_append(&(*last)->text, order->text);
    CLEANUP(parcel_free) struct parcel parcel = {0};
    steering_order_pack(order, &parcel);
    steering->waiter_count++;
    outbox_send(&steering->outbox, &parcel);
}

bool steering_queue_is_swamped(const struct steering_queue *steering)
{
    return steering->waiter_count >= MAX_WAITERS;
}

void steering_queue_note(struct steering_queue *steering, struct span action)
{
    steering_queue_order(steering, &(struct steering_order){STEER_NOTE, .text = action}, NULL, NULL);
}

void steering_queue_append_open_notes(const struct steering_queue *steering, struct buffer *out)
{
    for (const struct steering_waiter *waiter = steering->waiters; waiter; waiter = waiter->next)
        if (waiter->verb == STEER_NOTE)
            buffer_printf(out, "%.*s\n", SPAN_ARG(buffer_view(&waiter->text)));
}

static bool read_again(const struct task_order *order, struct buffer *text, struct error *error)
{
    const char *path = order->input->path;
    struct route route = view_trace(order->view, path);
    struct stat status;
    if (view_find_changing(order->view, &route))
        return error_set(error, "use `lychgate grant`, or keep the policy outside the mounts",
                         "%s lies in an rw mount, where a task may have changed it", path);
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return error_set(error, "use `lychgate grant`", "%s is no regular file, so it cannot be read twice", path);
    return file_read(path, POLICY_MAX_BYTES, text, error);
}

static void on_reloaded(UNUSED void *context, const struct steering_answer *answer)
{
    if (answer->json.len)
        return;
    struct error error = answer->error;
    error_wrap(&error, "the old policy stays in force");
    error_report(&error);
}

void steering_queue_reload(struct steering_queue *steering, const struct task_order *order)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    struct steering_answer failure = {0};
    if (read_again(order, &text, &failure.error)) {
        steering_queue_order(steering, &(struct steering_order){STEER_RELOAD, .text = buffer_view(&text)}, on_reloaded,
                             NULL);
        return;
    }
    on_reloaded(NULL, &failure);
    steering_queue_note(steering, SPAN("reload-failed"));
}

void steering_queue_hear(struct steering_queue *steering, struct parcel *parcel)
{
    struct steering_answer answer = steering_answer_unpack(parcel);
    answer_oldest(steering, &answer);
}

void steering_queue_stop(struct steering_queue *steering)
{
    struct steering_answer failure = {0};
    error_set(&failure.error, NULL, "the task has ended");
    while (steering->waiters)
        answer_oldest(steering, &failure);
    outbox_close(&steering->outbox);
}
