#include "gateway/credentials/sigv4_chunks.h"

#include "base/encoding.h"

enum { LINE_MAX_BYTES = 1024, TRAILERS_MAX_BYTES = 8 * 1024, SIGNED_END_BYTES = SIGV4_HEX_BYTES + 2 };

static bool ends_with_signature(struct span line, struct span label)
{
    return span_drop_prefix(&line, label) && line.len == SIGNED_END_BYTES && span_ends_with(line, SPAN("\r\n"));
}

/* The signature that is replaced ends the first `line_bytes`. */
static void release(struct sigv4_chunks *chunks, size_t line_bytes, struct span signature, struct buffer *out)
{
    struct span held = buffer_view(&chunks->held);
    buffer_append(out, span_first(held, line_bytes - SIGNED_END_BYTES));
    buffer_append(out, signature);
    buffer_append(out, span_skip(held, line_bytes - strlen("\r\n")));
    buffer_clear(&chunks->held);
}

static bool read_size_line(struct sigv4_chunks *chunks, struct buffer *out, struct error *error)
{
    struct span line = buffer_view(&chunks->held);
    size_t digits = 0, size = 0;
    for (; hex_digit_value(line.ptr[digits]) >= 0 && size <= SIGV4_CHUNK_MAX_BYTES; digits++)
        size = 16 * size + hex_digit_value(line.ptr[digits]);
    if (size > SIGV4_CHUNK_MAX_BYTES)
        return error_set(error, "make the client send smaller chunks, or an unsigned payload",
                         "a signed chunk is larger than %d MiB", SIGV4_CHUNK_MAX_BYTES >> 20);
    if (!digits || !ends_with_signature(span_skip(line, digits), SPAN(";chunk-signature=")))
        return error_set(error, NULL, "a signed chunk does not start with SIZE;chunk-signature=SIGNATURE");
    chunks->data_bytes = size;
    chunks->line_bytes = size ? line.len : 0;
    chunks->is_past_last = size == 0;
    if (chunks->is_past_last)
        release(chunks, line.len, sigv4_sign_chunk(&chunks->chain, SPAN("")), out);
    return true;
}

/* Clients differ in where they put empty lines, so those pass as they come. */
static bool read_trailer_line(struct sigv4_chunks *chunks, struct buffer *out, struct error *error)
{
    struct span line = buffer_view(&chunks->held), name, value;
    if (span_split(line, ':', &name, &value) && span_equal_nocase(name, SPAN("x-amz-trailer-signature"))) {
        if (!ends_with_signature(value, span_first(SPAN(" "), span_starts_with(value, SPAN(" ")))))
            return error_set(error, NULL, "the trailers' signature is not %d digits", SIGV4_HEX_BYTES);
        release(chunks, line.len, sigv4_sign_trailers(&chunks->chain, buffer_view(&chunks->trailers)), out);
        return true;
    }
    if (span_trim(line).len) {
        for (size_t i = 0; i < name.len; i++)
            buffer_append_byte(&chunks->trailers, ascii_lower(name.ptr[i]));
        buffer_printf(&chunks->trailers, ":%.*s\n", SPAN_ARG(span_trim(value)));
    }
    buffer_append(out, line);
    buffer_clear(&chunks->held);
    return buffer_size(&chunks->trailers) <= TRAILERS_MAX_BYTES ||
           error_set(error, NULL, "the signed trailers are longer than %d bytes", TRAILERS_MAX_BYTES);
}

static bool take_line(struct sigv4_chunks *chunks, struct span *input, struct buffer *out, struct error *error)
{
    size_t end = span_find_byte(*input, '\n');
    struct span part = end == SPAN_NOT_FOUND ? *input : span_first(*input, end + 1);
    if (buffer_size(&chunks->held) + part.len > LINE_MAX_BYTES)
        return error_set(error, NULL, "a line between signed chunks is longer than %d bytes", LINE_MAX_BYTES);
    buffer_append(&chunks->held, part);
    *input = span_skip(*input, part.len);
    return end == SPAN_NOT_FOUND || (chunks->is_past_last ? read_trailer_line : read_size_line)(chunks, out, error);
}

static bool take_data(struct sigv4_chunks *chunks, struct span *input, struct buffer *out, struct error *error)
{
    size_t whole_bytes = chunks->line_bytes + chunks->data_bytes + strlen("\r\n");
    struct span part = span_first(*input, whole_bytes - buffer_size(&chunks->held));
    buffer_append(&chunks->held, part);
    *input = span_skip(*input, part.len);
    struct span held = buffer_view(&chunks->held);
    if (held.len < whole_bytes)
        return true;
    if (!span_ends_with(held, SPAN("\r\n")))
        return error_set(error, NULL, "a signed chunk is not as long as it says");
    struct span data = span_first(span_skip(held, chunks->line_bytes), chunks->data_bytes);
    release(chunks, chunks->line_bytes, sigv4_sign_chunk(&chunks->chain, data), out);
    chunks->line_bytes = 0;
    return true;
}

bool sigv4_chunks_feed(struct sigv4_chunks *chunks, struct span input, struct buffer *out, struct error *error)
{
    while (input.len)
        if (!(chunks->line_bytes ? take_data : take_line)(chunks, &input, out, error))
            return false;
    return true;
}

bool sigv4_chunks_end(const struct sigv4_chunks *chunks, struct error *error)
{
    return (chunks->is_past_last && !buffer_size(&chunks->held)) ||
           error_set(error, NULL, "the body ends before its last signed chunk or trailer does");
}

void sigv4_chunks_free(struct sigv4_chunks *chunks)
{
    sigv4_chain_wipe(&chunks->chain);
    buffer_free(&chunks->held);
    buffer_free(&chunks->trailers);
}
