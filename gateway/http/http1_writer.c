#include "gateway/http/http1_writer.h"

static void write_field(struct buffer *out, struct span name, struct span value)
{
    size_t size = name.len + value.len + 4;
    char *next = mempcpy(buffer_reserve(out, size), name.ptr, name.len);
    next = mempcpy(next, ": ", 2);
    next = value.len ? mempcpy(next, value.ptr, value.len) : next;
    mempcpy(next, "\r\n", 2);
    buffer_commit(out, size);
}

static void write_fields(struct buffer *out, const struct http_fields *fields)
{
    for (size_t i = 0; i < fields->count; i++)
        write_field(out, fields->items[i].name, fields->items[i].value);
}

static void write_request_line(struct buffer *out, const struct http_head *head)
{
    buffer_append(out, head->method);
    buffer_append_byte(out, ' ');
    if (head->scheme.len)
        buffer_printf(out, "%.*s://%.*s", SPAN_ARG(head->scheme), SPAN_ARG(head->authority));
    buffer_append(out, head->target);
    buffer_append(out, SPAN(" HTTP/1.1\r\n"));
}

static void write_status_line(struct buffer *out, const struct http_head *head)
{
    buffer_append(out, SPAN("HTTP/1.1 "));
    buffer_append_decimal(out, head->status);
    buffer_append_byte(out, ' ');
    buffer_append(out, head->phrase);
    buffer_append(out, SPAN("\r\n"));
}

void http1_write_head(struct buffer *out, const struct http_head *head, struct http1_framing framing)
{
    (head->status ? write_status_line : write_request_line)(out, head);
    write_fields(out, &head->fields);
    if (framing.is_chunked)
        write_field(out, SPAN("Transfer-Encoding"), SPAN("chunked"));
    if (framing.says_empty)
        write_field(out, SPAN("Content-Length"), SPAN("0"));
    if (head->upgrade.len) {
        write_field(out, SPAN("Upgrade"), head->upgrade);
        write_field(out, SPAN("Connection"), SPAN("Upgrade"));
    } else if (head->accepts_trailers && !head->status) {
        write_field(out, SPAN("TE"), SPAN("trailers"));
        write_field(out, SPAN("Connection"), framing.says_close ? SPAN("TE, close") : SPAN("TE"));
    } else if (framing.says_close || framing.says_keep_alive) {
        write_field(out, SPAN("Connection"), framing.says_close ? SPAN("close") : SPAN("keep-alive"));
    }
    buffer_append(out, SPAN("\r\n"));
}

struct span http1_chunk_start(size_t size, char space[static HTTP1_CHUNK_START_BYTES])
{
    size_t first = HTTP1_CHUNK_START_BYTES;
    space[--first] = '\n';
    space[--first] = '\r';
    do
        space[--first] = "0123456789abcdef"[size % 16];
    while (size /= 16);
    return (struct span){space + first, HTTP1_CHUNK_START_BYTES - first};
}

void http1_write_last_chunk(struct buffer *out, const struct http_fields *trailers)
{
    buffer_append(out, SPAN("0\r\n"));
    write_fields(out, trailers);
    buffer_append(out, SPAN("\r\n"));
}
