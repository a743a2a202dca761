#include "gateway/http/http1_head.h"

#include "gateway/http/syntax.h"

#define BAD_FIRST_LINE "the first line is not that of an HTTP/1.1 or HTTP/1.0 message"

enum { MAX_CONNECTION_OPTIONS = 32 };

static bool next_line(struct span *lines, struct span *line)
{
    if (!span_next(lines, '\n', line))
        return false;
    line->len--;
    return true;
}

bool http1_parse_fields(struct span lines, struct arena *arena, struct http_fields *out, struct error *error)
{
    for (struct span line; next_line(&lines, &line);) {
        struct http_field field;
        if (!span_split(line, ':', &field.name, &field.value))
            return error_set(error, NULL, "a header line has no colon");
        if (!http_fields_accept(out, arena, field, error))
            return false;
    }
    return true;
}

static bool parse_version(struct http1_reader *reader, struct span version, struct error *error)
{
    reader->is_http10 = span_equal(version, SPAN("HTTP/1.0"));
    if (reader->is_http10 || span_equal(version, SPAN("HTTP/1.1")))
        return true;
    return error_set(error, NULL, BAD_FIRST_LINE);
}

static void split_absolute_target(struct http_head *head, struct arena *arena)
{
    struct span scheme, rest;
    span_split(head->target, ':', &scheme, &rest);
    if (!(span_equal_nocase(scheme, SPAN("http")) || span_equal_nocase(scheme, SPAN("https"))) ||
        !span_drop_prefix(&rest, SPAN("//")))
        return;
    head->scheme = scheme;
    head->authority = span_first(http_target_path(rest), span_find_byte(rest, '/'));
    head->target = span_skip(rest, head->authority.len);
    if (span_starts_with(head->target, SPAN("/")))
        return;
    char *rooted = arena_alloc(arena, head->target.len + 1, 1);
    rooted[0] = '/';
    memcpy(rooted + 1, head->target.ptr, head->target.len);
    head->target = (struct span){rooted, head->target.len + 1};
}

static bool parse_request_line(struct http1_reader *reader, struct span line, struct error *error)
{
    struct span method, target;
    span_split(line, ' ', &method, &line);
    span_split(line, ' ', &target, &line);
    if (!parse_version(reader, line, error))
        return false;
    reader->head.method = method;
    reader->head.target = target;
    if (!span_starts_with(target, SPAN("/")))
        split_absolute_target(&reader->head, reader->arena);
    return true;
}

bool http1_check_request_start(struct span start, struct error *error)
{
    struct span line, rest;
    if (span_split(start, '\n', &line, &rest))
        return span_ends_with(line, SPAN(" HTTP/1.1\r")) || span_ends_with(line, SPAN(" HTTP/1.0\r")) ||
               error_set(error, NULL, BAD_FIRST_LINE);
    struct span method = span_first(start, span_find_byte(start, ' '));
    return start.len == 0 || span_equal(start, SPAN("\r")) || http_is_token(method) ||
           error_set(error, NULL, BAD_FIRST_LINE);
}

static bool parse_status_line(struct http1_reader *reader, struct span line, struct error *error)
{
    struct span version, code;
    span_split(line, ' ', &version, &line);
    span_split(line, ' ', &code, &reader->head.phrase);
    if (!parse_version(reader, version, error))
        return false;
    uint64_t status;
    if (code.len != 3 || !span_parse_number(code, 999, &status) || status < 100 ||
        !http_is_field_value(reader->head.phrase))
        return error_set(error, NULL, "the status line is not valid");
    reader->head.status = (unsigned)status;
    return true;
}

static bool read_framing(struct http1_reader *reader, struct error *error)
{
    struct http_head *head = &reader->head;
    if (!http_read_length(head, error))
        return false;
    for (size_t i = 0; i < head->fields.count; i++) {
        const struct http_field *field = &head->fields.items[i];
        if (!span_equal_nocase(field->name, SPAN("Transfer-Encoding")))
            continue;
        if (head->body != HTTP_BODY_NONE)
            return error_set(error, NULL, "the body's length is given in two ways");
        if (reader->is_http10 || !span_equal_nocase(field->value, SPAN("chunked")))
            return error_set(error, NULL, "the only Transfer-Encoding understood is HTTP/1.1's chunked");
        head->body = HTTP_BODY_STREAMED;
    }
    if (!reader->is_response)
        return true;
    if (http_response_is_bodiless(head->status, reader->answers_head)) {
        head->body = HTTP_BODY_NONE;
    } else if (head->body == HTTP_BODY_NONE) {
        head->body = HTTP_BODY_STREAMED;
        head->ends_with_connection = true;
    }
    return true;
}

static bool collect_options(const struct http_fields *fields, struct span *options, size_t *count, struct error *error)
{
    for (size_t i = 0; i < fields->count; i++) {
        if (!span_equal_nocase(fields->items[i].name, SPAN("Connection")))
            continue;
        for (struct span list = fields->items[i].value, option; span_next(&list, ',', &option);) {
            option = span_trim(option);
            /* Dropping these would change what the next hop takes the message to be. */
            if (span_equal_nocase(option, SPAN("Content-Length")) || span_equal_nocase(option, SPAN("Host")))
                return error_set(error, NULL, "the Connection header names Host or Content-Length");
            if (*count == MAX_CONNECTION_OPTIONS)
                return error_set(error, NULL, "the Connection header has over %d items", MAX_CONNECTION_OPTIONS);
            options[(*count)++] = option;
        }
    }
    return true;
}

static bool read_hop_fields(struct http1_reader *reader, struct error *error)
{
    struct http_head *head = &reader->head;
    struct span options[MAX_CONNECTION_OPTIONS];
    size_t count = 0;
    if (!collect_options(&head->fields, options, &count, error))
        return false;

    struct span upgrade = http_fields_value(&head->fields, SPAN("Upgrade"));
    head->accepts_trailers = http_list_has(http_fields_value(&head->fields, SPAN("TE")), SPAN("trailers"));
    bool closes = head->ends_with_connection, stays = !reader->is_http10, upgrades = false;
    for (size_t i = 0; i < count; i++) {
        closes |= span_equal_nocase(options[i], SPAN("close"));
        stays |= span_equal_nocase(options[i], SPAN("keep-alive"));
        upgrades |= span_equal_nocase(options[i], SPAN("upgrade"));
        http_fields_remove(&head->fields, options[i]);
    }
    http_drop_hop_fields(&head->fields);
    reader->keeps_alive = stays && !closes;

    bool asks_for_websocket = upgrades && !reader->is_http10 && span_equal(head->method, SPAN("GET")) &&
                              head->body != HTTP_BODY_STREAMED && head->body_bytes == 0 &&
                              span_equal_nocase(upgrade, SPAN("websocket"));
    if (asks_for_websocket || head->status == 101)
        head->upgrade = upgrade;
    return true;
}

bool http1_parse_head(struct http1_reader *reader, struct span lines, struct error *error)
{
    struct span first = {0};
    next_line(&lines, &first);
    reader->head = (struct http_head){0};
    return (reader->is_response ? parse_status_line : parse_request_line)(reader, first, error) &&
           http1_parse_fields(lines, reader->arena, &reader->head.fields, error) && read_framing(reader, error) &&
           read_hop_fields(reader, error) && (reader->is_response || http_check_request(&reader->head, error));
}
