/* Copies between our terminal and the workload's pty, and switches our terminal's settings to suit.
 *
 * With both input and output on the terminal, the task has it alone: ours is raw, and the pty edits lines, echoes and
 * raises signals. Otherwise it may be sharing, as with a pager further down a pipeline. Ours then goes on doing those
 * things, and its settings change only while the workload has changed the pty's, to ask for keys or a password. */
#pragma once

#include "gateway/keeper/streams/tail.h"

struct terminal_ends {
    int keyboard, screen; /* our terminal */
    int master, slave;    /* the pty; `master` is non-blocking and in packet mode */
    struct tail *errors;  /* gets a copy of the output; may be NULL */
    bool is_shared;
    bool is_standard_input; /* if not, keys are passed on only when the workload asks for them */
};

/* One byte each. The relay starts as if suspended, and answers SUSPEND with a byte when it has let go. */
enum terminal_order { TERMINAL_RESUME, TERMINAL_SUSPEND, TERMINAL_RESIZE };

/* Whether this process may use the keyboard without taking it from another job. */
bool terminal_is_foreground(int fd);

/* Runs until `orders` closes, and leaves the terminal as it was. SIGTTIN and SIGTTOU must be blocked. */
void terminal_relay_run(const struct terminal_ends *ends, int orders);
