/* Reads and closes a Unix socket whose peer may send descriptors that nobody asked for. Whoever drops the last copy of
 * a lingering socket waits for it, also inside a plain `recv` or `close`, for as long as its sender has chosen. These
 * calls wait a millisecond at most. */
#pragma once

#include <sys/types.h>

#include "base/attributes.h"

/* As `recv`. Fails with EPERM if descriptors came, and never takes them. */
MUST_USE ssize_t wary_receive(int socket, void *space, size_t size, int flags);

/* As `fd_close`, and as `close_range` with no flags. */
void wary_close(int *fd);
MUST_USE bool wary_close_range(unsigned first, unsigned last);
