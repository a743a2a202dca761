#include "gateway/keeper/control/helm.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/memory.h"
#include "gateway/keeper/ledger/teller.h"

enum { MAX_WAITERS = 128 };

struct helm_waiter {
    void (*done)(void *context, const struct steering_answer *answer);
    void *context;
    struct buffer policy; /* the text of a reload */
    struct helm_waiter *next;
};

static void answer_oldest(struct helm *helm, const struct steering_answer *answer)
{
    struct helm_waiter *waiter = helm->waiters;
    if (!waiter)
        return;
    helm->waiters = waiter->next;
    helm->waiter_count--;
    if (helm->teller && buffer_size(&waiter->policy) && answer->json.len)
        teller_reload(helm->teller, buffer_view(&waiter->policy));
    buffer_free(&waiter->policy);
    if (waiter->done)
        waiter->done(waiter->context, answer);
    free(waiter);
}

void helm_order(struct helm *helm, const struct steering_order *order,
                void (*done)(void *context, const struct steering_answer *answer), void *context)
{
    struct helm_waiter **last = &helm->waiters;
    while (*last)
        last = &(*last)->next;
    *last = memory_new(sizeof **last);
    **last = (struct helm_waiter){done, .context = context};
    if (order->verb == STEER_RELOAD)
        buffer_append(&(*last)->policy, order->text);
    CLEANUP(parcel_free) struct parcel parcel = {0};
    steering_order_pack(order, &parcel);
    helm->waiter_count++;
    outbox_send(&helm->outbox, &parcel);
}

bool helm_is_swamped(const struct helm *helm)
{
    return helm->waiter_count >= MAX_WAITERS;
}

void helm_note(struct helm *helm, struct span action)
{
    helm_order(helm, &(struct steering_order){STEER_NOTE, .text = action}, NULL, NULL);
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

void helm_reload(struct helm *helm, const struct task_order *order)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    struct steering_answer failure = {0};
    if (read_again(order, &text, &failure.error)) {
        helm_order(helm, &(struct steering_order){STEER_RELOAD, .text = buffer_view(&text)}, on_reloaded, NULL);
        return;
    }
    on_reloaded(NULL, &failure);
    helm_note(helm, SPAN("reload-failed"));
}

void helm_hear(struct helm *helm, struct parcel *parcel)
{
    struct steering_answer answer = steering_answer_unpack(parcel);
    answer_oldest(helm, &answer);
}

void helm_stop(struct helm *helm)
{
    struct steering_answer failure = {0};
    error_set(&failure.error, NULL, "the task has ended");
    while (helm->waiters)
        answer_oldest(helm, &failure);
    outbox_close(&helm->outbox);
}
