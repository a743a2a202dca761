/* Holds each exec in the sandbox until the proxy has recorded it. */
#pragma once

#include "base/sandbox_events.h"

/* Bounded, so that the proxy's answers always fit in the channel and neither side can block the other. */
enum { EXEC_LOG_MAX_WAITING = 64 };

struct exec_log {
    int listener, proxy;
    struct exec_waiting {
        int listener;
        uint64_t id;                 /* the kernel's, for the call */
    } waiting[EXEC_LOG_MAX_WAITING]; /* a ring */
    size_t sent, answered;
};

/* `listener` comes from the workload's filter. */
struct exec_log exec_log_start(int listener, int proxy);

/* The descriptor to watch, or -1 while too many calls are waiting. */
int exec_log_fd(const struct exec_log *log);

/* Takes one call from a readable listener, the workload's or a guest's, and tells the proxy. */
MUST_USE bool exec_log_report(struct exec_log *log, int listener, struct error *error);

/* For the proxy's EXEC_RECORDED: lets the oldest waiting call go on. */
void exec_log_resume(struct exec_log *log);
