/* Keeps the last bytes that the workload wrote to standard error, in memory that the terminal's relay shares. */
#pragma once

#include "base/span.h"

struct tail;

struct tail *tail_new(void);

/* For one writer. Does nothing to NULL. */
void tail_append(struct tail *tail, struct span bytes);

struct span tail_view(const struct tail *tail);

void tail_free(struct tail **tail);
