#include "gateway/net/loop.h"

#include <malloc.h>

#include "base/memory.h"

enum { QUIET_MS = 500 };

static void note_activity(struct loop *loop)
{
    if (loop->activity == LOOP_TIDY && loop->tidy)
        loop_run_after(loop->tidy, QUIET_MS);
    loop->activity = LOOP_BUSY;
}

void loop_before_output(struct loop *loop)
{
    note_activity(loop);
    if (loop->before_output)
        loop->before_output(loop->context);
}

static void on_tidy(UNUSED int fd, UNUSED short what, void *context)
{
    struct loop *loop = context;
    if (loop->activity == LOOP_BUSY) {
        loop->activity = LOOP_QUIET;
        loop_run_after(loop->tidy, QUIET_MS);
        return;
    }
    loop->activity = LOOP_TIDY;
    buffer_free(&loop->received);
    buffer_free(&loop->decrypted);
    buffer_free(&loop->formatted);
    malloc_trim(0);
}

void loop_tidy_when_quiet(struct loop *loop)
{
    loop->tidy = loop_timer_new(loop, on_tidy, loop);
    loop->activity = LOOP_QUIET;
    loop_run_after(loop->tidy, QUIET_MS);
}

struct event *loop_timer_new(struct loop *loop, event_callback_fn callback, void *context)
{
    return memory_require(evtimer_new(loop->events, callback, context));
}

void loop_run_soon(struct event *event)
{
    event_active(event, EV_TIMEOUT, 0);
}

void loop_run_after(struct event *event, uint64_t delay_ms)
{
    evtimer_add(event, (&(struct timeval){.tv_sec = delay_ms / 1000, .tv_usec = delay_ms % 1000 * 1000}));
}

void loop_event_free(struct event **event)
{
    if (*event)
        event_free(*event);
    *event = NULL;
}

void loop_release(struct loop *loop)
{
    buffer_free(&loop->received);
    buffer_free(&loop->decrypted);
    buffer_free(&loop->formatted);
    BIO_meth_free(loop->tls_transport);
}
