/* Reads the entries of a git index, in versions 2 to 4 of gitformat-index(5). A task may have written it. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

enum { GIT_SHA1_BYTES = 20, GIT_SHA256_BYTES = 32, GIT_MODE_SUBMODULE = 0160000 };

/* A set of bits in git's EWAH encoding, which is read from its start. */
struct git_bitmap {
    struct cursor words;
    uint64_t word, bits_left;
    uint64_t run_word, run_left, literals_left;
};

struct git_index {
    struct cursor cursor;
    size_t hash_bytes;
    uint64_t version, entries_left;

    /* The present entry. In a split index, one that replaces an entry of the shared part has no path. */
    struct buffer path;
    uint64_t mode;
    struct span hash;
    bool ignores_changes; /* by assume-unchanged or skip-worktree */

    struct git_bitmap deleted, replaced; /* of a split index: a bit for each entry of the shared part */
};

struct git_index git_index_new(struct span bytes, size_t hash_bytes);

/* Moves to the next entry; false at the end, or where the bytes stop being an index. */
bool git_index_next(struct git_index *index);

/* After the last entry: the hash that names the shared part of a split index, or nothing. */
struct span git_index_find_shared(struct git_index *index);

/* As `git_index_next` for the shared part, as `split` amends it once `git_index_find_shared` has read that. The
 * replacements come from `amendments`, which is the split index anew. */
bool git_index_next_shared(struct git_index *shared, struct git_index *split, struct git_index *amendments);

void git_index_free(struct git_index *index);
