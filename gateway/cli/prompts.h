/* The questions that `lychgate watch` puts to a person, one at a time, and what a key does about one. */
#pragma once

#include <jansson.h>

#include "gateway/cli/remote.h"

/* All zeros is none. */
struct prompts {
    json_t *waiting; /* objects: `task` and `socket`, and a held request's record or a `suggest` */
    json_t *current; /* one of those, or NULL */
    json_t *asked;   /* the grants that have been offered, so that each is only once */
    uint64_t shown_us;
};

/* Takes note of any record of the task: it may raise a question, or settle one. */
void prompts_read(struct prompts *prompts, const struct remote *remote, const json_t *record);

/* For a task that has ended. */
void prompts_forget(struct prompts *prompts, const char *socket);

/* Picks the next question if there is none, and appends the current one. */
void prompts_append(struct prompts *prompts, struct buffer *out);

/* Answers the current question, unless it has only just appeared. Fails if the task does not take the answer. */
MUST_USE bool prompts_answer(struct prompts *prompts, const struct remotes *remotes, bool is_yes, struct error *error);

void prompts_free(struct prompts *prompts);
