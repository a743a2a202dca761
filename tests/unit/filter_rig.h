/* Drives a response filter as the proxy does, and collects what comes out. */
#pragma once

#include "gateway/credentials/response_filter.h"
#include "tests/unit/unit.h"

#define KEY "sk-T0p/s3cr+t&k3y=?>~>~9f8e7d6c5b4a"
#define STARS "***********************************"

struct rig {
    struct scrub_patterns *patterns;
    struct response_filter *filter;
    struct http_head head;
    struct buffer out;
    struct arena arena;
    struct error error;
};

static inline void rig_add_secret(struct rig *rig, size_t credential, const char *text)
{
    CLEANUP(secret_free) struct secret *secret = secret_new(span_view_string(text));
    scrub_patterns_add(rig->patterns, credential, secret);
}

static inline struct rig rig_new(const char *secret)
{
    struct rig rig = {.patterns = scrub_patterns_new(), .head = {.status = 200, .body = HTTP_BODY_STREAMED}};
    rig_add_secret(&rig, 0, secret);
    return rig;
}

static inline void rig_add_field(struct rig *rig, const char *name, const char *value)
{
    http_fields_add(&rig->head.fields, &rig->arena, span_view_string(name), span_view_string(value));
}

/* Begins a new response with the rig's head. */
static inline bool rig_start(struct rig *rig)
{
    response_filter_free(&rig->filter);
    buffer_clear(&rig->out);
    rig->filter = response_filter_new(rig->patterns);
    return response_filter_head(rig->filter, &rig->head, &rig->arena, &rig->error);
}

static inline bool rig_feed(struct rig *rig, struct span input)
{
    for (struct filter_output output = {.has_more = true}; output.has_more;) {
        if (!response_filter_step(rig->filter, &input, &output, &rig->error))
            return false;
        buffer_append(&rig->out, output.first);
        buffer_append(&rig->out, output.second);
    }
    assert_int_equal(input.len, 0);
    return true;
}

static inline void rig_flush(struct rig *rig)
{
    buffer_append(&rig->out, response_filter_flush(rig->filter));
}

static inline bool rig_end(struct rig *rig)
{
    struct span last = {0};
    bool is_whole = response_filter_end(rig->filter, &last, &rig->error);
    buffer_append(&rig->out, last);
    return is_whole;
}

static inline uint64_t rig_hits(struct rig *rig, size_t of_credential)
{
    uint64_t total = 0, count;
    for (size_t credential; response_filter_next_hit(rig->filter, &credential, &count); total += count)
        assert_int_equal(credential, of_credential);
    return total;
}

static inline void rig_free(struct rig *rig)
{
    response_filter_free(&rig->filter);
    scrub_patterns_free(&rig->patterns);
    buffer_free(&rig->out);
    arena_free(&rig->arena);
}
