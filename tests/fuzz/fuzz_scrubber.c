/* The scrubber. Whatever surrounds a spelling of the secret, and wherever the stream is cut, it is masked. */
#include <stdlib.h>

#include "base/encoding.h"
#include "tests/fuzz/secret_rig.h"

/* The first line is a coding, or else a media type. Without a coding, each "$" is where the secret is planted. */
const struct seed fuzz_seeds[] = {
    {"text",
     ACCEPTED("text/plain\nkey=$0&a=%41$1\n{\"a\": \"\\u00e9\\\\$2\\/\"} \xff\xfe\xfd\xfc\xfb$3$4$5$6 sk-T0p/s3")},
    {"grpc", ACCEPTED("application/grpc\n\0\0\0\0\x1b" SECRET "\0\0\0\0\0")},
    {"compressed_grpc", REFUSED("application/grpc+proto\n\1\0\0\0\1a")},
    {"deflate", ACCEPTED("deflate\n\x01\x1b\0\xe4\xff" SECRET)},
    {"zlib", ACCEPTED("deflate\n\x78\x9c\x4b\x4c\x04\x02\x00\x05\xb4\x01\xe6")},
    {"gzip", ACCEPTED("gzip\n\x1f\x8b\x08\0\0\0\0\0\0\x03\x4b\x04\0\x43\xbe\xb7\xe8\x01\0\0\0")},
    {"zstd", ACCEPTED("zstd\n\x28\xb5\x2f\xfd\x20\x1b\xd9\0\0" SECRET)},
};
const size_t fuzz_seed_count = COUNT(fuzz_seeds);

enum spelling { PLAIN = 0, PERCENT = 1, JSON = 2, BASE64 = 3, BASE64_URL = BASE64 + 3, SPELLINGS = BASE64_URL + 3 };
enum { BASE64_EDGE_BYTES = 4 };

struct planting {
    struct buffer text;
    struct buffer must_mask; /* a byte for each of the text's */
};

static void append_spelled(struct buffer *out, enum spelling spelling, unsigned *chance)
{
    if (spelling >= BASE64) {
        struct span shifted = span_skip(SPAN("ab" SECRET), spelling % 3);
        (spelling < BASE64_URL ? base64_encode : base64url_encode)(out, shifted);
        return;
    }
    for (const char *byte = SECRET; *byte; byte++)
        if (spelling == PLAIN || rand_r(chance) % 4)
            buffer_append_byte(out, *byte);
        else
            buffer_printf(out, spelling == PERCENT ? "%%%02X" : "\\u%04x", *byte);
}

static void mark(struct planting *planting, size_t end, bool must_mask)
{
    while (buffer_size(&planting->must_mask) < end)
        buffer_append_byte(&planting->must_mask, must_mask);
}

static void plant(struct span input, unsigned chance, struct planting *out)
{
    for (struct span before; span_split(input, '$', &before, &input) && input.len; input = span_skip(input, 1)) {
        enum spelling spelling = (uint8_t)(input.ptr[0] - '0') % SPELLINGS;
        size_t edge = spelling >= BASE64 ? BASE64_EDGE_BYTES : 0;
        buffer_append(&out->text, before);
        mark(out, buffer_size(&out->text) + edge, false);
        append_spelled(&out->text, spelling, &chance);
        mark(out, buffer_size(&out->text) - edge, true);
    }
    mark(out, buffer_size(&out->text), false);
}

static void check_planted(struct span input, unsigned chance)
{
    struct planting planting = {0};
    CLEANUP(buffer_free) struct buffer out = {0};
    plant(input, chance, &planting);
    struct span text = buffer_view(&planting.text);
    struct http_head head = {.status = 200, .body = chance % 2 ? HTTP_BODY_SIZED : HTTP_BODY_STREAMED};
    head.body_bytes = text.len;
    REQUIRE(filter_body(head, pieces_cut(text, chance), &out));
    require_masked(text, buffer_view(&out));
    for (size_t i = 0; i < text.len; i++)
        REQUIRE(!planting.must_mask.data[i] || out.data[i] == '*');
    buffer_free(&planting.text);
    buffer_free(&planting.must_mask);
}

bool fuzz_one(struct span input, unsigned chance)
{
    struct span kind = fuzz_take_line(&input);
    bool is_coded = !span_has_byte(kind, '/');
    struct http_field field = {is_coded ? SPAN("Content-Encoding") : SPAN("Content-Type"), kind};
    struct http_head head = {.status = 200, .body = HTTP_BODY_STREAMED, .fields = {&field, 1}};
    CLEANUP(buffer_free) struct buffer whole = {0}, split = {0};
    bool is_good = filter_body(head, pieces_whole(input), &whole);
    bool is_good_split = filter_body(head, pieces_cut(input, chance), &split);
    REQUIRE(!span_contains(buffer_view(&whole), SPAN(SECRET)) && !span_contains(buffer_view(&split), SPAN(SECRET)));
    if (is_good && is_good_split)
        REQUIRE(buffer_size(&whole) == buffer_size(&split));
    if (!is_coded) {
        REQUIRE(is_good == is_good_split);
        check_planted(input, chance);
    }
    return is_good;
}
