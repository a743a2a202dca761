/* Network namespaces as the keeper holds them: by a descriptor, and under a name that outlasts it. */
#pragma once

#include "base/error.h"

/* Where `ip netns` keeps its names. */
#define NETNS_FOLDER "/run/netns"

/* Gives -1 for anything but a network namespace. Sets errno. */
int netns_open(const char *path, struct error *error);

/* Whether `path` leads to the namespace `fd`. One that we may no longer follow is taken to. */
bool netns_is_at(int fd, const char *path);

/* Makes `path`, in NETNS_FOLDER, hold the namespace, in place of any that it held. */
MUST_USE bool netns_pin(int fd, const char *path, struct error *error);
void netns_unpin(const char *path);
