/* Listens on and connects to Unix stream sockets whose paths may be longer than an address can be. Each call gives a
 * non-blocking socket, or -1 and errno. */
#pragma once

#include <sys/socket.h>

#include "base/error.h"

/* The socket appears only once it listens, in the place of whatever has that name. */
int unix_socket_listen(int folder, const char *name, mode_t mode);

/* If the listener's queue is full, the first fails with EAGAIN, and the second waits. */
int unix_socket_connect(int folder, const char *name);
int unix_socket_dial(const char *path);

/* As `unix_socket_dial`, for the path that --gateway names. */
int unix_socket_dial_gateway(const char *path, struct error *error);

/* Who was at the other end when it connected. */
MUST_USE bool unix_socket_read_peer(int fd, struct ucred *out);
