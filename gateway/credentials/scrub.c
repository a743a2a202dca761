#include "gateway/credentials/scrub.h"

#include <stdlib.h>

#include "base/encoding.h"
#include "base/memory.h"
#include "gateway/credentials/escapes.h"

enum {
    LONGEST_ESCAPE_BYTES = sizeof "\\u0000" - 1,
    ESCAPE_LAYERS = 2, /* as for a URL in JSON */
    REACH_ROUNDING_BYTES = 256,
    /* Fewer characters of Base64 would turn up everywhere by chance. */
    SHORTEST_BASE64 = 4,
    SHORTEST_BARE_KEY = 16,
    SAMPLE_BYTES = sizeof(uint64_t),
    /* Any sample that is not ASCII may end a stretch of text, so within one it is enough to read a few. */
    HOP_SAMPLES = 8,
};

struct scrub_patterns {
    struct literals *literals;
    size_t reach;
    bool has_quote_or_backslash, has_non_ascii;
};

struct scrub_patterns *scrub_patterns_new(void)
{
    struct scrub_patterns *patterns = memory_new(sizeof *patterns);
    patterns->literals = literals_new();
    return patterns;
}

/* The characters that `plain` alone decides, when it stands `shift` bytes past a multiple of three. */
static struct literal base64_literal(struct literal plain, size_t shift, void (*encode)(struct buffer *, struct span),
                                     struct buffer *encoded)
{
    CLEANUP(buffer_wipe) struct buffer shifted = {0};
    buffer_append(&shifted, span_first(SPAN("  "), shift));
    buffer_append(&shifted, plain.text);
    encode(encoded, buffer_view(&shifted));
    size_t end_bit = 8 * buffer_size(&shifted);
    return (struct literal){
        .text = span_skip(span_first(buffer_view(encoded), end_bit / 6), (8 * shift + 5) / 6),
        .credential = plain.credential,
        .spills_before = shift > 0,
        .spills_after = end_bit % 6 > 0,
    };
}

/* Adds a form in which the secret may have reached the server, and what echoing that in Base64 makes of it. */
static void add_sent_form(struct scrub_patterns *patterns, struct literal form)
{
    literals_add(patterns->literals, form);
    for (size_t i = 0; i < 6; i++) {
        CLEANUP(buffer_wipe) struct buffer encoded = {0};
        struct literal echo = base64_literal(form, i % 3, i < 3 ? base64_encode : base64url_encode, &encoded);
        if (echo.text.len >= SHORTEST_BASE64)
            literals_add(patterns->literals, echo);
    }
}

static void add_respelled(struct scrub_patterns *patterns, struct literal plain, char from, char to)
{
    CLEANUP(buffer_wipe) struct buffer form = {0};
    for (size_t i = 0; i < plain.text.len; i++)
        buffer_append_byte(&form, plain.text.ptr[i] == from ? to : plain.text.ptr[i]);
    literals_add(patterns->literals, (struct literal){.text = buffer_view(&form), .credential = plain.credential});
}

void scrub_patterns_add(struct scrub_patterns *patterns, size_t credential, const struct secret *secret)
{
    struct literal plain = {.text = secret_expose(secret), .credential = credential};
    if (plain.text.len == 0)
        return;
    add_sent_form(patterns, plain);

    CLEANUP(buffer_wipe) struct buffer form = {0};
    percent_encode(&form, plain.text);
    add_sent_form(patterns, (struct literal){.text = buffer_view(&form), .credential = credential});

    /* In Basic, where the workload picks the user name and with it the alignment. */
    for (size_t shift = 0; shift < 3; shift++) {
        buffer_clear(&form);
        struct literal basic = base64_literal(plain, shift, base64_encode, &form);
        if (basic.text.len >= SHORTEST_BASE64)
            add_sent_form(patterns, basic);
    }

    /* As a form encodes spaces, and as it is decoded. */
    add_respelled(patterns, plain, ' ', '+');
    add_respelled(patterns, plain, '+', ' ');

    /* A key that is itself Base64 is whole without its padding. */
    struct literal bare = plain;
    while (bare.text.len > SHORTEST_BARE_KEY && span_ends_with(bare.text, SPAN("=")))
        bare.text.len--;
    literals_add(patterns->literals, bare);

    for (size_t i = 0; i < plain.text.len; i++) {
        patterns->has_quote_or_backslash |= span_has_byte(SPAN("\"\\"), plain.text.ptr[i]);
        patterns->has_non_ascii |= (uint8_t)plain.text.ptr[i] > 0x7f;
    }
    size_t reach = (LONGEST_ESCAPE_BYTES * (plain.text.len + 2) / REACH_ROUNDING_BYTES + 1) * REACH_ROUNDING_BYTES;
    patterns->reach = reach > patterns->reach ? reach : patterns->reach;
}

void scrub_patterns_clear(struct scrub_patterns *patterns)
{
    literals_free(&patterns->literals);
    patterns->literals = literals_new();
}

size_t scrub_patterns_reach(const struct scrub_patterns *patterns)
{
    return patterns->reach;
}

void scrub_patterns_free(struct scrub_patterns **patterns)
{
    if (*patterns)
        literals_free(&(*patterns)->literals);
    memory_free(patterns);
}

static void find_within(const struct scrub_patterns *patterns, unsigned layers, struct span text,
                        struct matches *matches);

/* `part` lies at `offset` in the text that `matches` refer to. */
static void find_decoded(const struct scrub_patterns *patterns, enum escape_kind kind, unsigned layers,
                         struct span part, size_t offset, struct matches *matches)
{
    CLEANUP(buffer_free) struct buffer decoded = {0};
    escapes_decode(kind, part, &decoded, NULL);
    size_t first = matches->count;
    find_within(patterns, layers - 1, buffer_view(&decoded), matches);
    if (matches->count == first)
        return;

    CLEANUP(memory_free) size_t *origins = memory_resize(NULL, part.len + 1, sizeof *origins);
    buffer_clear(&decoded);
    escapes_decode(kind, part, &decoded, origins);
    for (size_t i = first; i < matches->count; i++) {
        matches->items[i].start = offset + origins[matches->items[i].start];
        matches->items[i].end = offset + origins[matches->items[i].end];
    }
}

/* Decodes only the stretches that are within reach of an escape. */
static void find_escaped(const struct scrub_patterns *patterns, enum escape_kind kind, unsigned layers,
                         struct span text, struct matches *matches)
{
    size_t reach = patterns->reach;
    for (size_t next = escapes_find(kind, text, 0); next != SPAN_NOT_FOUND;) {
        size_t start = next > reach ? next - reach : 0, covered;
        do {
            covered = next + reach / 4;
            next = escapes_find(kind, text, covered);
        } while (next <= covered + 2 * reach);
        find_decoded(patterns, kind, layers, span_skip(span_first(text, covered + reach), start), start, matches);
    }
}

/* Looks under up to that many layers of escapes. */
static void find_within(const struct scrub_patterns *patterns, unsigned layers, struct span text,
                        struct matches *matches)
{
    literals_find(patterns->literals, text, matches);
    if (!layers)
        return;
    find_escaped(patterns, ESCAPE_PERCENT, layers, text, matches);
    bool needs_all = patterns->has_quote_or_backslash || patterns->has_non_ascii;
    find_escaped(patterns, needs_all ? ESCAPE_JSON : ESCAPE_JSON_RARE, layers, text, matches);
}

static int compare_starts(const void *a, const void *b)
{
    const struct match *left = a, *right = b;
    return (left->start > right->start) - (left->start < right->start);
}

static void merge_overlaps(struct matches *matches)
{
    qsort(matches->items, matches->count, sizeof *matches->items, compare_starts);
    struct match *last = matches->items;
    for (size_t i = 1; i < matches->count; i++) {
        if (matches->items[i].start >= last->end)
            *++last = matches->items[i];
        else if (matches->items[i].end > last->end)
            last->end = matches->items[i].end;
    }
    matches->count = last - matches->items + 1;
}

static void find_between(const struct scrub_patterns *patterns, struct span text, size_t start, size_t end,
                         struct matches *matches)
{
    size_t first = matches->count;
    find_within(patterns, ESCAPE_LAYERS, span_skip(span_first(text, end), start), matches);
    for (size_t i = first; i < matches->count; i++) {
        matches->items[i].start += start;
        matches->items[i].end += start;
    }
}

static bool is_ascii_at(struct span text, size_t offset)
{
    uint64_t sample;
    memcpy(&sample, text.ptr + offset, sizeof sample);
    return !(sample & UINT64_C(0x8080808080808080));
}

/* Most downloads are compressed data, which is full of bytes that look like the start of an escape. Every spelling of
 * an ASCII secret covers one of these samples, so where none is ASCII there is nothing to search. */
static void find_around_ascii(const struct scrub_patterns *patterns, struct span text, struct matches *matches)
{
    size_t stride = literals_shortest(patterns->literals) - SAMPLE_BYTES + 1, limit = text.len - SAMPLE_BYTES;
    for (size_t position = 0; position <= limit; position += stride) {
        if (!is_ascii_at(text, position))
            continue;
        size_t start = position > stride ? position - stride : 0;
        while (position <= limit && is_ascii_at(text, position))
            position += HOP_SAMPLES * stride;
        find_between(patterns, text, start, position + SAMPLE_BYTES, matches);
    }
}

void scrub_find(const struct scrub_patterns *patterns, struct span text, struct matches *matches)
{
    size_t shortest = literals_shortest(patterns->literals);
    matches->count = 0;
    if (text.len < shortest)
        return;
    if (patterns->has_non_ascii || shortest < SAMPLE_BYTES)
        find_between(patterns, text, 0, text.len, matches);
    else
        find_around_ascii(patterns, text, matches);
    if (matches->count > 1)
        merge_overlaps(matches);
}

struct span scrub_text(const struct scrub_patterns *patterns, struct span text, struct arena *arena,
                       struct buffer *hits)
{
    CLEANUP(matches_free) struct matches matches = {0};
    scrub_find(patterns, text, &matches);
    if (matches.count == 0)
        return text;
    char *masked = memcpy(arena_alloc(arena, text.len, 1), text.ptr, text.len);
    for (size_t i = 0; i < matches.count; i++) {
        memset(masked + matches.items[i].start, '*', matches.items[i].end - matches.items[i].start);
        buffer_append_byte(hits, (char)matches.items[i].credential);
    }
    return (struct span){masked, text.len};
}
