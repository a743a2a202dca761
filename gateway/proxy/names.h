/* Gives each name that the workload looks up an address of its own, so that a connection tells which name it is for. */
#pragma once

#include "base/host.h"

struct names;

/* `range` is IPv4. Its first two addresses are not given out: the second is the name server's. */
struct names *names_new(const struct address_range *range);
void names_free(struct names **names);

/* A name keeps its address. Only when the range is used up does a name that is not `is_allowed` lose it to a new one.
 * Fails if there is no such name either. */
MUST_USE bool names_assign(struct names *names, const struct host *host, bool is_allowed, struct address *out);

/* The name that has the address, or else the address itself. */
struct host names_find(const struct names *names, const struct address *address);
