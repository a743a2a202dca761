/* Gives the workload a pty of its own in the place of our terminal.
 *
 * The copying between the two is a process, and not a thread, so that whichever of it and the keeper is killed, the
 * other puts the terminal's settings back. */
#pragma once

#include <sys/types.h>
#include <termios.h>

#include "base/error.h"
#include "gateway/keeper/streams/terminal_relay.h"

struct terminal {
    pid_t relay; /* 0 if none of our streams is a terminal */
    int orders;  /* readable, outside of a call, only if the relay has died */
    int keyboard;
    struct termios at_start;
};

/* Sets `inside` to the pty for each standard stream that is on our terminal. Call it before any thread is started or
 * secret fetched. Our terminal is left alone until TERMINAL_RESUME. */
MUST_USE bool terminal_open(struct terminal *out, int inside[static 3], struct tail *errors, struct error *error);

/* Does nothing without a terminal. After TERMINAL_SUSPEND, ours is as it was. */
void terminal_order(const struct terminal *terminal, enum terminal_order order);

/* Waits until the last output has been shown and our terminal is as it was; false if that takes over `timeout_ms`. */
MUST_USE bool terminal_finish(struct terminal *terminal, int timeout_ms);
