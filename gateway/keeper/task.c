#include "gateway/keeper/task.h"

#include <signal.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "gateway/keeper/local_gate.h"
#include "gateway/keeper/log/task_log.h"
#include "gateway/keeper/remote/remote_gate.h"
#include "gateway/net/loop.h"

/* The proxy may need ten seconds to pass on what the workload sent last. */
enum { TICK_MS = 1000, TICK_GRID_MS = 100, WIND_DOWN_TICKS = 15 };

struct task {
    struct task_listener listener;
    struct outcome *outcome;
    struct front *front;
    struct gate *gate;
    struct handout handout;
    struct event *tick, *catching_up;
    uint64_t started_us;
    bool is_running, is_winding_down;
    bool was_called_off; /* by the keeper, so the peers' complaints mean nothing */
    unsigned ticks_left, peers_left;
};

/* The front closes the link, and the proxy finishes when it has. */
void task_wind_down(struct task *task)
{
    if (task->is_winding_down)
        return;
    task->is_winding_down = true;
    task->ticks_left = WIND_DOWN_TICKS;
    task->front->kind->wind_down(task->front);
    if (task->gate->kind->wind_down)
        task->gate->kind->wind_down(task->gate);
}

static void fail(struct task *task, const struct error *error)
{
    outcome_fail(task->outcome, error);
    task_wind_down(task);
}

static void open_front(struct task *task, struct span ca_pem)
{
    if (task->is_running || task_is_ending(task))
        return;
    struct error error;
    task->is_running = task->front->kind->open(task->front, ca_pem, &error);
    if (!task->is_running)
        fail(task, &error);
}

static bool hear_gate(struct gate *gate, struct parcel *parcel)
{
    struct task *task = gate->front->task;
    switch (parcel->type) {
    case PROXY_READY:
        open_front(task, parcel_bytes(parcel));
        return true;
    case PROXY_STOP:
        task->outcome->stopped_on = (enum reason)parcel_number_up_to(parcel, REASON_COUNT - 1);
        task_signal(task, SIGKILL);
        return true;
    case PROXY_ANSWER:
        steering_queue_hear(&gate->steering, parcel);
        return true;
    default:
        parcel_error(parcel, &gate->peer.failure);
        return false;
    }
}

/* A timer, unlike an event that is made active, lets the loop look at its sockets first. */
static bool follow_step(struct task *task)
{
    bool has_caught_up = task->gate->kind->follow(task->gate);
    if (!has_caught_up)
        evtimer_add(task->catching_up, &(struct timeval){0});
    return has_caught_up;
}

static void on_catching_up(UNUSED int fd, UNUSED short what, void *context)
{
    struct task *task = context;
    if (follow_step(task) && !task->peers_left)
        task->listener.on_over(task->listener.context);
}

static void on_peer_done(void *context)
{
    struct task *task = context;
    task_wind_down(task);
    if (--task->peers_left)
        return;
    event_del(task->tick);
    /* The front fails whenever the proxy does, but the proxy ends well whatever becomes of the front. */
    const struct peer *culprit = task->gate->peer.failure.cause[0] ? &task->gate->peer : &task->front->peer;
    if (culprit->failure.cause[0] && !task->was_called_off)
        outcome_fail(task->outcome, &culprit->failure);
    task->outcome->has_sandbox_failed &= culprit == &task->front->peer && !task->was_called_off;
    event_del(task->catching_up);
    on_catching_up(-1, 0, task);
}

/* On a grid, so that a gateway wakes once for many tasks. */
static void await_tick(struct task *task)
{
    uint64_t past_ms = (clock_steady_us() / 1000 + TICK_GRID_MS / 2) % TICK_GRID_MS;
    loop_run_after(task->tick, TICK_MS + TICK_GRID_MS / 2 - past_ms);
}

static void on_tick(UNUSED int fd, UNUSED short what, void *context)
{
    struct task *task = context;
    await_tick(task);
    task_follow(task);
    struct error error;
    if (!task->is_winding_down && task->gate->kind->check && !task->gate->kind->check(task->gate, &error)) {
        task->was_called_off = true;
        fail(task, &error);
    }
    if (!task->is_winding_down || --task->ticks_left)
        return;
    task->ticks_left = WIND_DOWN_TICKS;
    peer_lose(task->front->peer.is_done ? &task->gate->peer : &task->front->peer, "stopped answering");
}

void front_discard(struct front *front)
{
    peer_close(&front->peer);
    front->kind->end(front);
}

bool task_new(struct event_base *events, const struct task_order *order, struct front *front,
              const struct task_listener *listener, struct outcome *outcome, struct task **out, struct error *error)
{
    uint64_t started_us = clock_steady_us();
    front->events = events;
    front->order = order;
    front->outcome = outcome;
    struct gate *gate = order->gateway ? remote_gate_new(order->gateway) : NULL;
    if (!gate && !local_gate_new(&gate, error)) {
        front_discard(front);
        return false;
    }
    struct task *task = front->task = *out = memory_new(sizeof *task);
    *task = (struct task){*listener, outcome, front, gate, .started_us = started_us, .peers_left = 2};
    task->tick = memory_require(evtimer_new(events, on_tick, task));
    task->catching_up = memory_require(evtimer_new(events, on_catching_up, task));
    gate->front = front;
    gate->hear = hear_gate;
    gate->records = (struct record_listener){listener->on_record, listener->context};
    outbox_open(&gate->steering.outbox, events, gate->peer.process.channel);
    return true;
}

bool task_open(struct task *task, struct error *error)
{
    struct front *front = task->front;
    CLEANUP(fd_close) int link = -1;
    return task_log_check(front->order, error) && (!front->kind->prepare || front->kind->prepare(front, error)) &&
           task->gate->kind->open(task->gate, &task->handout, &link, error) &&
           front->kind->start(front, &task->handout, link, error);
}

bool task_launch(struct task *task, struct error *error)
{
    if (!task->gate->kind->start(task->gate, error))
        return false;
    peer_watch(&task->gate->peer, task->front->events, on_peer_done, task);
    peer_watch(&task->front->peer, task->front->events, on_peer_done, task);
    await_tick(task);
    return true;
}

void task_signal(struct task *task, int number)
{
    if (task->is_winding_down || (!task->is_running && (number == SIGTSTP || number == SIGCONT)))
        return;
    if (task->is_running && task->front->kind->signal && task->front->kind->signal(task->front, number))
        return;
    if (!task->is_running) {
        task->was_called_off = true;
        task->outcome->ending.wait_status = W_EXITCODE(0, number);
    }
    task_wind_down(task);
}

void task_stop(struct task *task, enum stop_cause cause)
{
    if (!task->is_winding_down)
        task->outcome->stop_cause = cause;
    task_signal(task, SIGKILL);
}

bool task_is_ending(const struct task *task)
{
    /* A peer's end is heard before its `on_done` runs, and other events can come between. */
    return task->is_winding_down || task->front->peer.is_done || task->gate->peer.is_done;
}

void task_admit(struct task *task, int connection)
{
    if (!task->is_running || task->is_winding_down || !task->front->kind->admit)
        return;
    steering_queue_note(task_steering(task), SPAN("exec"));
    if (!task->front->kind->admit(task->front, connection))
        task_wind_down(task);
}

void task_note_stopped(struct task *task)
{
    if (task->listener.on_stopped)
        task->listener.on_stopped(task->listener.context);
}

struct steering_queue *task_steering(struct task *task)
{
    return &task->gate->steering;
}

void task_follow(struct task *task)
{
    if (!evtimer_pending(task->catching_up, NULL))
        follow_step(task);
}

void task_restock(struct task *task, const struct secret_set *secrets)
{
    local_gate_restock(task->gate, secrets);
}

struct task_origin task_origin(const struct task *task)
{
    return (struct task_origin){task->started_us, task->gate->first_link};
}

void task_end(struct task **pointer)
{
    struct task *task = *pointer;
    if (!task)
        return;
    event_free(task->tick);
    event_free(task->catching_up);
    CLEANUP(buffer_free) struct buffer notes = {0};
    steering_queue_append_open_notes(&task->gate->steering, &notes);
    steering_queue_stop(&task->gate->steering);
    task->outcome->duration_us = clock_steady_us() - task->started_us;
    front_discard(task->front);
    task->gate->front = NULL;
    task->gate->kind->end(task->gate, buffer_view(&notes), task->outcome);
    memory_free(pointer);
}
