/* Copies one standard stream between the host and a pipe of the workload's, in a thread of its own.
 *
 * The host's descriptors are shared with other programs, so they cannot be made non-blocking, and they may be files,
 * which cannot be polled. A thread can wait on one without holding up the keeper. */
#pragma once

#include "base/error.h"
#include "gateway/keeper/streams/tail.h"

struct pump;

/* `workload_end` gets the far end of a new pipe. Input that the workload does not read is left to the host's next
 * reader, where `host` is a file or a pipe. When the host's reader goes away, the workload's pipe breaks too. */
MUST_USE bool pump_start_input(int host, struct pump **out, int *workload_end, struct error *error);
/* `tail` gets a copy, and may be NULL. */
MUST_USE bool pump_start_output(int host, struct tail *tail, struct pump **out, int *workload_end, struct error *error);

/* Tells the pump that the workload has gone, and waits for it to pass on the rest; false if that takes longer than
 * `timeout_ms`. On true it is freed, and `failure` is set to errno if output was lost. Accepts NULL. */
MUST_USE bool pump_finish(struct pump **pump, int timeout_ms, int *failure);
