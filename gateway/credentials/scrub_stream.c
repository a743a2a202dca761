#include "gateway/credentials/scrub_stream.h"

/* No spelling of a secret holds such a byte, so none runs across one. */
static bool is_break(char byte)
{
    return (uint8_t)byte < ' ' && byte != '\t';
}

/* The end of `text` in which a secret could have begun. */
static struct span open_end(struct span text, size_t reach)
{
    size_t start = text.len, earliest = text.len > reach ? text.len - reach : 0;
    while (start > earliest && !is_break(text.ptr[start - 1]))
        start--;
    return span_skip(text, start);
}

static void replace(struct buffer *buffer, struct span bytes)
{
    buffer_clear(buffer);
    buffer_append(buffer, bytes);
}

/* Leaves `work` with the recent bytes and then `input`. */
static struct span join(struct scrub_stream *stream, struct span input)
{
    replace(&stream->work, buffer_view(&stream->recent));
    buffer_append(&stream->work, input);
    return buffer_view(&stream->work);
}

static bool has_match(struct scrub_stream *stream, struct span text)
{
    scrub_find(stream->patterns, text, &stream->matches);
    return stream->matches.count > 0;
}

static void mask_matches(struct scrub_stream *stream, char *bytes, uint64_t position)
{
    for (size_t i = 0; i < stream->matches.count; i++) {
        struct match match = stream->matches.items[i];
        memset(bytes + match.start, '*', match.end - match.start);
        /* One that lies among the recent bytes is found again with each piece. */
        if (position + match.start >= stream->reported_bytes)
            buffer_append_byte(stream->hits, (char)match.credential);
        if (position + match.end > stream->reported_bytes)
            stream->reported_bytes = position + match.end;
    }
}

static struct scrubbed feed_by_copy(struct scrub_stream *stream, struct span input, enum scrub_boundary boundary)
{
    size_t recent_bytes = buffer_size(&stream->recent), sent_bytes = recent_bytes - buffer_size(&stream->held);
    struct span text = join(stream, input), open = open_end(text, scrub_patterns_reach(stream->patterns));
    scrub_find(stream->patterns, text, &stream->matches);
    replace(&stream->recent, open);

    /* The held bytes may be the masked end of a secret whose start is no longer among the recent ones. */
    memcpy(stream->work.data + sent_bytes, buffer_view(&stream->held).ptr, buffer_size(&stream->held));
    mask_matches(stream, stream->work.data, stream->fed_bytes - recent_bytes);

    struct span unsent = span_skip(text, sent_bytes);
    size_t ready = boundary != SCRUB_MORE_FOLLOWS ? unsent.len : unsent.len > open.len ? unsent.len - open.len : 0;
    replace(&stream->held, span_skip(unsent, ready));
    return (struct scrubbed){.first = span_first(unsent, ready)};
}

static struct scrubbed feed_in_place(struct scrub_stream *stream, struct span input, struct span open,
                                     enum scrub_boundary boundary)
{
    size_t ready = input.len - (boundary == SCRUB_MORE_FOLLOWS ? open.len : 0);
    struct span released = scrub_stream_flush(stream);
    replace(&stream->recent, open);
    replace(&stream->held, span_skip(input, ready));
    return (struct scrubbed){released, span_first(input, ready)};
}

struct scrubbed scrub_stream_feed(struct scrub_stream *stream, struct span input, enum scrub_boundary boundary)
{
    size_t reach = scrub_patterns_reach(stream->patterns);
    struct span open = boundary == SCRUB_STREAM_ENDS ? SPAN("") : open_end(input, reach);
    bool needs_copy = buffer_size(&stream->recent) > 0 &&
                      (open.len == input.len || has_match(stream, join(stream, span_first(input, reach))));
    struct scrubbed output = needs_copy || has_match(stream, input) ? feed_by_copy(stream, input, boundary)
                                                                    : feed_in_place(stream, input, open, boundary);
    stream->fed_bytes += input.len;
    return output;
}

struct span scrub_stream_flush(struct scrub_stream *stream)
{
    replace(&stream->work, buffer_view(&stream->held));
    buffer_clear(&stream->held);
    return buffer_view(&stream->work);
}

void scrub_stream_free(struct scrub_stream *stream)
{
    buffer_free(&stream->recent);
    buffer_free(&stream->held);
    buffer_free(&stream->work);
    matches_free(&stream->matches);
}
