/* Takes from the proxy all that it does not need, before it reads the workload's first byte. */
#pragma once

#include "base/error.h"

/* Whether the kernel can limit which files are opened. If not, `confine_self` forbids opening any. */
bool confine_allows_reading(void);

/* Leaves the descriptors that are open, new IP sockets, and reading the system's roots and hosts file. There is no way
 * left to run a program, reach a Unix socket, read the terminal, or signal or trace a process, and root has become
 * nobody. The descriptor `log` can only be appended to. */
MUST_USE bool confine_self(int log, struct error *error);
