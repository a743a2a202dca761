#include "tests/fuzz/fuzz.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"

/* Cutting a long input into single bytes would slow the search and find nothing new. */
enum { SHORT_PIECE_BYTES = 8, MOST_PIECES = 16 };

void fuzz_fail(const char *file, int line, const char *claim)
{
    fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, claim);
    abort();
}

void fuzz_require_same(struct span a, struct span b, const char *file, int line)
{
    if (span_equal(a, b))
        return;
    struct buffer claim = {0};
    buffer_append_string(&claim, "\n");
    text_append_printable(&claim, a);
    buffer_append_string(&claim, "\nis the same as\n");
    text_append_printable(&claim, b);
    fuzz_fail(file, line, buffer_view_string(&claim));
}

struct span fuzz_copy(struct span bytes)
{
    return (struct span){bytes.len ? memcpy(memory_new(bytes.len), bytes.ptr, bytes.len) : NULL, bytes.len};
}

void fuzz_copy_free(struct span *copy)
{
    free((char *)copy->ptr);
    *copy = (struct span){0};
}

struct span fuzz_take_line(struct span *input)
{
    struct span line;
    span_split(*input, '\n', &line, input);
    return line;
}

static size_t next_size(struct pieces *pieces)
{
    if (pieces->is_whole || !pieces->chance)
        return pieces->is_whole ? SIZE_MAX : 1;
    size_t number = (size_t)rand_r(&pieces->chance);
    return 1 + number / MOST_PIECES % (number % MOST_PIECES < MOST_PIECES / 2 ? SHORT_PIECE_BYTES : pieces->rest.len);
}

bool pieces_next(struct pieces *pieces)
{
    pieces_free(pieces);
    if (!pieces->rest.len)
        return false;
    pieces->piece = fuzz_copy(span_first(pieces->rest, next_size(pieces)));
    pieces->rest = span_skip(pieces->rest, pieces->piece.len);
    return true;
}

void pieces_free(struct pieces *pieces)
{
    fuzz_copy_free(&pieces->piece);
}
