/* Connects to the first of several addresses that answers, as RFC 8305 describes. */
#pragma once

#include "gateway/net/resolver.h"

struct race;

/* Comes from the loop, once: a connected socket and its address, or -1, NULL and the last errno. */
typedef void race_done(void *owner, int fd, const struct address *address, int error_number);

struct race *race_new(struct loop *loop, const struct address_list *addresses, uint16_t port, race_done *done,
                      void *owner);

/* Stops the attempts that are under way. May be called from `done`. */
void race_free(struct race **race);
