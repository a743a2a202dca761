/* What a fuzz target provides, and what all of them share. docs/fuzzing.md is the guide. */
#pragma once

#include "base/buffer.h"
#include "rules/policy.h"

/* Each target defines these three. */

struct seed {
    const char *behaviour;
    struct span input;
    bool is_refused;
};

#define ACCEPTED(literal) .input = SPAN_INIT(literal)
#define REFUSED(literal) .input = SPAN_INIT(literal), .is_refused = true

extern const struct seed fuzz_seeds[];
extern const size_t fuzz_seed_count;

/* Aborts if a property does not hold. Says whether the input was accepted, so that a seed cannot go stale unnoticed.
 * `chance` decides where streams are cut, and 0 cuts them after every byte. */
bool fuzz_one(struct span input, unsigned chance);

#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
#define REQUIRE_SAME(a, b) fuzz_require_same(a, b, __FILE__, __LINE__)

_Noreturn void fuzz_fail(const char *file, int line, const char *claim);
void fuzz_require_same(struct span a, struct span b, const char *file, int line);

/* Starts the definition of what the linker calls in the place of `name`, which tests/fuzz.mk must list as WRAPPED. */
#define STAND_IN(type, name)                                                                                           \
    __typeof__(name) stand_in_##name __asm__("__wrap_" #name);                                                         \
    type stand_in_##name

#define DIRECTION_OVERRIDE "\xe2\x80\xae\xe2\x80\xac" /* right to left, and back */

/* Requires valid UTF-8 with nothing that steers a terminal but, in the second, line breaks. */
void require_printable(struct span text);
void require_printable_lines(struct span text);

/* A copy that ends where its allocation does, so that ASan sees a read past it. */
struct span fuzz_copy(struct span bytes);
void fuzz_copy_free(struct span *copy);

/* Takes what stands before the first newline, with which an input chooses how its rest is used. */
struct span fuzz_take_line(struct span *input);

/* Takes the byte with which an input picks one of `count` rows. `first` stands for row 0. */
size_t fuzz_take_choice(struct span *input, char first, size_t count);

/* Loads the text into `*kept` the first time only, since that takes far longer than one input does. */
const struct policy *policy_kept(struct policy **kept, const char *text);

/* Cuts a stream into pieces. */
struct pieces {
    struct span rest;
    unsigned chance;
    bool is_whole;
    struct span piece; /* a copy, which lasts until the next */
};

static inline struct pieces pieces_whole(struct span stream)
{
    return (struct pieces){stream, .is_whole = true};
}

static inline struct pieces pieces_cut(struct span stream, unsigned chance)
{
    return (struct pieces){stream, .chance = chance};
}

bool pieces_next(struct pieces *pieces);
void pieces_free(struct pieces *pieces);
