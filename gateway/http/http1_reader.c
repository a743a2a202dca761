#include "gateway/http/http1_reader.h"

#include "base/encoding.h"
#include "gateway/http/http1_head.h"
#include "gateway/http/syntax.h"

enum { MAX_CHUNK_LINE_BYTES = 1024, MAX_CHUNK_DIGITS = 16, MAX_SNIFFED_METHOD_BYTES = 24 };

static enum http1_event fail(struct error *error, const char *cause)
{
    error_set(error, NULL, "%s", cause);
    return HTTP1_ERROR;
}

/* Takes the lines up to and with an empty one, and copies all but that one to the arena. */
static enum http1_event take_section(struct http1_reader *reader, struct span *input, struct span *lines,
                                     struct error *error)
{
    struct span window = span_first(*input, HTTP_MAX_HEAD_BYTES);
    for (size_t found; (found = span_find_byte(span_skip(window, reader->searched_bytes), '\n')) != SPAN_NOT_FOUND;) {
        size_t feed = reader->searched_bytes + found;
        if (feed == 0 || window.ptr[feed - 1] != '\r')
            return fail(error, "a line ends with a bare line feed");
        reader->searched_bytes = feed + 1;
        if (feed == 1 || window.ptr[feed - 2] == '\n') {
            *lines = arena_copy(reader->arena, span_first(window, feed - 1));
            *input = span_skip(*input, feed + 1);
            reader->searched_bytes = 0;
            return HTTP1_END;
        }
    }
    reader->searched_bytes = window.len;
    return window.len < HTTP_MAX_HEAD_BYTES ? HTTP1_MORE : fail(error, "the headers take more than 64 KiB");
}

static enum http1_event read_head(struct http1_reader *reader, struct span *input, struct error *error)
{
    /* RFC 9112, section 2.2: old clients send a line break after a body. */
    while (!reader->is_response && span_drop_prefix(input, SPAN("\r\n")))
        reader->searched_bytes = 0;

    struct span lines;
    enum http1_event event = take_section(reader, input, &lines, error);
    if (event == HTTP1_MORE && !reader->is_response && !http1_check_request_start(*input, error))
        return HTTP1_ERROR;
    if (event != HTTP1_END)
        return event;
    if (!http1_parse_head(reader, lines, error))
        return HTTP1_ERROR;

    const struct http_head *head = &reader->head;
    reader->remaining_bytes = head->body == HTTP_BODY_SIZED ? head->body_bytes : 0;
    if (head->status == 101 || head->ends_with_connection)
        reader->part = HTTP1_IN_REST;
    else if (!reader->is_response || head->status >= 200)
        reader->part = head->body == HTTP_BODY_STREAMED ? HTTP1_IN_CHUNK_SIZE : HTTP1_IN_BODY;
    return HTTP1_HEAD;
}

static enum http1_event read_data(struct http1_reader *reader, struct span *input, uint64_t max_bytes)
{
    reader->data = span_first(*input, max_bytes < input->len ? (size_t)max_bytes : input->len);
    *input = span_skip(*input, reader->data.len);
    if (reader->part != HTTP1_IN_REST)
        reader->remaining_bytes -= reader->data.len;
    return reader->data.len ? HTTP1_DATA : HTTP1_MORE;
}

static enum http1_event read_trailers(struct http1_reader *reader, struct span *input, struct error *error)
{
    struct span lines;
    enum http1_event event = take_section(reader, input, &lines, error);
    if (event != HTTP1_END)
        return event;
    if (!http1_parse_fields(lines, reader->arena, &reader->trailers, error))
        return HTTP1_ERROR;
    http_clean_trailers(&reader->trailers);
    return HTTP1_END;
}

/* Extensions are checked and dropped. */
static bool parse_chunk_line(struct span line, uint64_t *size)
{
    size_t digits = 0;
    for (*size = 0; digits < line.len && digits < MAX_CHUNK_DIGITS && hex_digit_value(line.ptr[digits]) >= 0; digits++)
        *size = *size << 4 | (uint64_t)hex_digit_value(line.ptr[digits]);
    struct span rest = span_skip(line, digits);
    if (digits == 0 || *size > INT64_MAX || !span_ends_with(rest, SPAN("\r")))
        return false;
    rest.len--;
    return rest.len == 0 || (http_is_field_value(rest) && span_starts_with(span_trim(rest), SPAN(";")));
}

static enum http1_event read_chunk_size(struct http1_reader *reader, struct span *input, struct error *error)
{
    struct span line, rest;
    if (!span_split(span_first(*input, MAX_CHUNK_LINE_BYTES), '\n', &line, &rest))
        return input->len < MAX_CHUNK_LINE_BYTES ? HTTP1_MORE : fail(error, "a chunk's size line is longer than 1 KiB");
    if (!parse_chunk_line(line, &reader->remaining_bytes))
        return fail(error, "a chunk's size is not valid");
    *input = span_skip(*input, line.len + 1);
    reader->part = reader->remaining_bytes ? HTTP1_IN_CHUNK : HTTP1_IN_TRAILERS;
    return http1_read(reader, input, error);
}

static enum http1_event read_chunk(struct http1_reader *reader, struct span *input, struct error *error)
{
    if (reader->remaining_bytes)
        return read_data(reader, input, reader->remaining_bytes);
    if (!span_drop_prefix(input, SPAN("\r\n")))
        return input->len < 2 ? HTTP1_MORE : fail(error, "a chunk is longer than its size");
    reader->part = HTTP1_IN_CHUNK_SIZE;
    return read_chunk_size(reader, input, error);
}

enum http1_event http1_read(struct http1_reader *reader, struct span *input, struct error *error)
{
    switch (reader->part) {
    case HTTP1_IN_HEAD:
        return read_head(reader, input, error);
    case HTTP1_IN_BODY:
        return reader->remaining_bytes ? read_data(reader, input, reader->remaining_bytes) : HTTP1_END;
    case HTTP1_IN_CHUNK_SIZE:
        return read_chunk_size(reader, input, error);
    case HTTP1_IN_CHUNK:
        return read_chunk(reader, input, error);
    case HTTP1_IN_TRAILERS:
        return read_trailers(reader, input, error);
    case HTTP1_IN_REST:
        break;
    }
    return read_data(reader, input, UINT64_MAX);
}

enum http1_likeness http1_sniff(struct span start)
{
    for (size_t i = 0; i < start.len; i++) {
        if (start.ptr[i] == ' ' && i > 0)
            return HTTP1_LIKE;
        if (i == MAX_SNIFFED_METHOD_BYTES || !(ascii_is_letter(start.ptr[i]) || start.ptr[i] == '-'))
            return HTTP1_UNLIKE;
    }
    return HTTP1_UNSURE;
}
