/* Takes rights away from this process with Landlock: all that a ruleset handles, but for what its rules give back. */
#pragma once

#include <linux/landlock.h>

#include "base/error.h"

/* Newer than the headers of some supported systems. */
#define LANDLOCK_RIGHT_UNIX_SOCKET (1ULL << 16)
enum { LANDLOCK_SCOPES_ABSTRACT_SOCKETS = 1 << 0, LANDLOCK_SCOPES_SIGNALS = 1 << 1 };

struct landlock {
    int fd;
    uint64_t handled; /* the rights over files that this kernel can take away; 0 if it has no Landlock */
};

/* The rights over files that this kernel can take away. */
uint64_t landlock_known_rights(void);

/* Starts a ruleset that handles as much of `rights` and `scopes` as the kernel knows. On a kernel with no Landlock,
 * this and the calls below succeed and do nothing. */
MUST_USE bool landlock_begin(uint64_t rights, uint64_t scopes, struct landlock *out, struct error *error);

/* Gives back `rights` at and below `path`. A path that does not exist is passed over. */
MUST_USE bool landlock_allow(const struct landlock *landlock, const char *path, uint64_t rights, struct error *error);

/* Needs no_new_privs. */
MUST_USE bool landlock_enforce(const struct landlock *landlock, struct error *error);

void landlock_close(struct landlock *landlock);
