/* Collects the names of programs that a task may have looked for in vain. A shell searches PATH with stat(), which no
 * record shows, so they are taken from the commands that shells were given and from the last error messages. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "gateway/keeper/workspace/tools.h"

/* All zeros is an empty collection. */
struct wants {
    struct want **items; /* in the order in which they first came */
    size_t count;
    struct map by_name;
    struct arena arena;
};

/* Takes an `exec` record. */
void wants_read_record(struct wants *wants, struct span line);

/* Takes the end of the task's standard error. */
void wants_read_errors(struct wants *wants, struct span text);

/* Appends lines for a person, on those that the host has and the task did not. */
void wants_append_summary(const struct wants *wants, struct tools *tools, struct buffer *out);

void wants_free(struct wants *wants);
