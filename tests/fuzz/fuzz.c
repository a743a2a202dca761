#include "tests/fuzz/fuzz.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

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

STAND_IN(int, socket)(UNUSED int family, UNUSED int type, UNUSED int protocol)
{
    fuzz_fail(__FILE__, __LINE__, "no target opens a socket");
}

void require_printable(struct span text)
{
    for (size_t i = 0; i < text.len; i++)
        REQUIRE((uint8_t)text.ptr[i] >= ' ' && text.ptr[i] != 0x7f);
    REQUIRE(!span_contains(text, SPAN("\xc2\x9b")) && !span_contains(text, span_first(SPAN(DIRECTION_OVERRIDE), 3)));
    json_auto_t *as_utf8 = json_stringn(text.len ? text.ptr : "", text.len);
    REQUIRE(as_utf8);
}

void require_printable_lines(struct span text)
{
    for (struct span line; span_next(&text, '\n', &line);)
        require_printable(line);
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

size_t fuzz_take_choice(struct span *input, char first, size_t count)
{
    size_t choice = input->len ? (uint8_t)(input->ptr[0] - first) % count : 0;
    *input = span_skip(*input, 1);
    return choice;
}

const struct policy *policy_kept(struct policy **kept, const char *text)
{
    struct error error;
    if (!*kept &&
        !policy_load(&(struct policy_input){.path = "fuzz.yaml", .text = span_view_string(text)}, kept, &error))
        fuzz_fail(__FILE__, __LINE__, error.cause);
    return *kept;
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
