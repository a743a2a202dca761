#include "tests/fuzz/secret_rig.h"

#include "gateway/http/coding.h"

static const struct scrub_patterns *patterns(void)
{
    static struct scrub_patterns *kept;
    if (!kept) {
        CLEANUP(secret_free) struct secret *secret = secret_new(SPAN(SECRET));
        scrub_patterns_add(kept = scrub_patterns_new(), 0, secret);
    }
    return kept;
}

/* A few bytes of zstd stand for gigabytes. */
enum { ENOUGH_BYTES = 256 << 10 };

static bool feed(struct response_filter *filter, struct span input, struct buffer *out, struct error *error)
{
    size_t most_bytes = 2 * input.len + CODING_STEP_BYTES + scrub_patterns_reach(patterns());
    for (struct filter_output output = {.has_more = true}; output.has_more;) {
        if (buffer_size(out) > ENOUGH_BYTES || !response_filter_step(filter, &input, &output, error))
            return false;
        REQUIRE(output.first.len + output.second.len <= most_bytes);
        buffer_append(out, output.first);
        buffer_append(out, output.second);
    }
    REQUIRE(input.len == 0);
    return true;
}

bool filter_body(struct http_head head, struct pieces body, struct buffer *out)
{
    CLEANUP(response_filter_free) struct response_filter *filter = response_filter_new(patterns());
    CLEANUP(arena_free) struct arena arena = {0};
    struct error error;
    head.fields = http_fields_copy(&head.fields, &arena);
    bool is_good = response_filter_head(filter, &head, &arena, &error);
    while (is_good && pieces_next(&body))
        is_good = feed(filter, body.piece, out, &error);
    pieces_free(&body);
    struct span last = {0};
    is_good = is_good && response_filter_end(filter, &last, &error);
    buffer_append(out, last);
    return is_good && buffer_size(out) <= ENOUGH_BYTES;
}

void require_masked(struct span plain, struct span masked)
{
    REQUIRE(plain.len == masked.len && !span_contains(masked, SPAN(SECRET)));
    for (size_t i = 0; i < plain.len; i++)
        REQUIRE(masked.ptr[i] == plain.ptr[i] || masked.ptr[i] == '*');
}
