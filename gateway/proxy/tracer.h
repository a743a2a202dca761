/* Asks the shim who sent what is being denied. It waits for the answer, since a sender may not outlive its refusal. */
#pragma once

#include "base/sender.h"

struct tracer {
    int channel; /* -1 where there is no shim to ask */
    bool is_answer_owed;
    struct sender_allowance allowance;

    /* The last answer, which serves a run of denials on one socket. */
    struct sender_socket socket;
    struct sender sender;
    uint64_t stale_us;
};

/* NULL if the sender is not found in time. Valid until the next call. */
const struct sender *tracer_ask(struct tracer *tracer, const struct sender_socket *socket);
