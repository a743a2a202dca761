/* Learns from GitHub which repository each of a request's ids belongs to. Decoding them would not do: old ids name no
 * repository, and nothing promises that GitHub checks the one that a new id names. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"

/* GitHub looks up no more at once. */
enum { GITHUB_MAX_IDS = 100 };

/* All zeros is a request with none. */
struct github_ids {
    struct github_id {
        struct span text;
        struct span repository; /* "OWNER/REPO"; empty if it has none, or GitHub did not say */
    } *items;
    size_t count;
    bool is_answered;
    struct span trouble; /* why there was no usable answer */
};

/* Before the answer this notes the id down. After it, it fails unless the id belongs to `repository`. */
MUST_USE bool github_ids_check(struct github_ids *ids, struct span id, struct span repository, struct arena *arena,
                               struct error *error);

/* Appends the JSON body of the query that asks about them all. */
void github_ids_ask(const struct github_ids *ids, struct buffer *out);

void github_ids_answer(struct github_ids *ids, unsigned status, struct span body, struct arena *arena);
