#include "gateway/net/loop.h"

#include "base/memory.h"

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
