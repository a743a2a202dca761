/* Finds a task's secrets in a run of bytes, however an echoing server has spelled them. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/secret.h"
#include "gateway/credentials/literals.h"

struct scrub_patterns;

struct scrub_patterns *scrub_patterns_new(void);

/* The secret holds no control character other than a tab. It may be added while responses are being scrubbed. */
void scrub_patterns_add(struct scrub_patterns *patterns, size_t credential, const struct secret *secret);

/* Forgets every secret. The reach stays, since streams have held bytes back by it. */
void scrub_patterns_clear(struct scrub_patterns *patterns);

/* No spelling of a secret under one layer of escapes is longer, nor one that an encoder makes under two.
 * It follows from the secrets' lengths alone, and is rounded to blur those. */
size_t scrub_patterns_reach(const struct scrub_patterns *patterns);

void scrub_patterns_free(struct scrub_patterns **patterns);

/* Replaces `matches` with the places where `text` spells a secret, in order and with no overlap. */
void scrub_find(const struct scrub_patterns *patterns, struct span text, struct matches *matches);

/* For a text that stands alone. Gives `text`, or a copy in `arena` with each secret overwritten by "*". A list of
 * `hits` has one byte for each secret masked: its credential's index. */
struct span scrub_text(const struct scrub_patterns *patterns, struct span text, struct arena *arena,
                       struct buffer *hits);
