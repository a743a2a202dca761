#include "gateway/http/syntax.h"

static const bool is_token_byte[256] = {
    ['a' ... 'z'] = true, ['A' ... 'Z'] = true, ['0' ... '9'] = true, ['!'] = true, ['#'] = true, ['$'] = true,
    ['%'] = true,         ['&'] = true,         ['\''] = true,        ['*'] = true, ['+'] = true, ['-'] = true,
    ['.'] = true,         ['^'] = true,         ['_'] = true,         ['`'] = true, ['|'] = true, ['~'] = true,
};

static const bool is_value_byte[256] = {['\t'] = true, [' ' ... '~'] = true, [0x80 ... 0xff] = true};

static const struct span hop_fields[] = {
    SPAN_INIT("Connection"), SPAN_INIT("Keep-Alive"),     SPAN_INIT("Transfer-Encoding"), SPAN_INIT("TE"),
    SPAN_INIT("Upgrade"),    SPAN_INIT("HTTP2-Settings"), SPAN_INIT("Proxy-Connection"),
};

static const struct span bodiless_methods[] = {SPAN_INIT("GET"), SPAN_INIT("HEAD"), SPAN_INIT("OPTIONS"),
                                               SPAN_INIT("DELETE")};

bool http_is_token(struct span text)
{
    return text.len > 0 && span_count_leading(text, is_token_byte) == text.len;
}

bool http_is_field_value(struct span text)
{
    return span_count_leading(text, is_value_byte) == text.len;
}

bool http_fields_accept(struct http_fields *fields, struct arena *arena, struct http_field field, struct error *error)
{
    if (!http_is_token(field.name))
        return error_set(error, NULL, "a header's name is empty, or holds a space or a byte that names cannot");
    if (!http_is_field_value(field.value))
        return error_set(error, NULL, "a header's value holds a control character");
    if (fields->count >= HTTP_MAX_FIELDS)
        return error_set(error, NULL, "there are more than %d headers", HTTP_MAX_FIELDS);
    http_fields_add(fields, arena, field.name, span_trim(field.value));
    return true;
}

static size_t count_fields(const struct http_fields *fields, struct span name)
{
    size_t count = 0;
    for (size_t i = 0; i < fields->count; i++)
        count += span_equal_nocase(fields->items[i].name, name);
    return count;
}

static bool check_target(const struct http_head *head, struct error *error)
{
    for (size_t i = 0; i < head->target.len; i++) {
        uint8_t byte = (uint8_t)head->target.ptr[i];
        if (byte <= ' ' || byte == 0x7f || byte == '#')
            return error_set(error, NULL, "the target holds a space, a control character or a '#'");
    }
    if (span_starts_with(head->target, SPAN("/")) || span_equal(head->method, SPAN("CONNECT")) ||
        (span_equal(head->target, SPAN("*")) && span_equal(head->method, SPAN("OPTIONS"))))
        return true;
    return error_set(error, NULL, "the target is neither a path nor an http or https URL");
}

bool http_check_request(const struct http_head *head, struct error *error)
{
    if (!http_is_token(head->method))
        return error_set(error, NULL, "the method is not a single word");
    /* Some servers read "delete" as DELETE, which a rule about DELETE would miss. */
    for (size_t i = 0; i < head->method.len; i++)
        if (head->method.ptr[i] >= 'a' && head->method.ptr[i] <= 'z')
            return error_set(error, NULL, "the method is not in capitals");
    /* Python sends a CONNECT with none. */
    size_t host_count = count_fields(&head->fields, SPAN("Host"));
    if (host_count > 1 || (host_count == 0 && !span_equal(head->method, SPAN("CONNECT"))))
        return error_set(error, NULL, "a request needs exactly one Host header");
    return check_target(head, error);
}

bool http_read_length(struct http_head *head, struct error *error)
{
    const struct http_field *length = http_fields_find(&head->fields, SPAN("Content-Length"));
    if (!length)
        return true;
    if (count_fields(&head->fields, SPAN("Content-Length")) > 1)
        return error_set(error, NULL, "there is more than one Content-Length header");
    if (!span_parse_number(length->value, INT64_MAX, &head->body_bytes))
        return error_set(error, NULL, "Content-Length is not a plain number");
    head->body = HTTP_BODY_SIZED;
    return true;
}

bool http_response_is_bodiless(unsigned status, bool answers_head)
{
    return answers_head || status < 200 || status == 204 || status == 304;
}

static bool is_hop_field(struct span name)
{
    for (size_t i = 0; i < COUNT(hop_fields); i++)
        if (span_equal_nocase(name, hop_fields[i]))
            return true;
    return false;
}

void http_drop_hop_fields(struct http_fields *fields)
{
    size_t kept = 0;
    for (size_t i = 0; i < fields->count; i++)
        if (!is_hop_field(fields->items[i].name))
            fields->items[kept++] = fields->items[i];
    fields->count = kept;
}

void http_clean_trailers(struct http_fields *trailers)
{
    http_drop_hop_fields(trailers);
    http_fields_remove(trailers, SPAN("Content-Length"));
    http_fields_remove(trailers, SPAN("Host"));
}

bool http_method_expects_no_body(struct span method)
{
    for (size_t i = 0; i < COUNT(bodiless_methods); i++)
        if (span_equal(method, bodiless_methods[i]))
            return true;
    return false;
}

bool http_method_is_idempotent(struct span method)
{
    return http_method_expects_no_body(method) || span_equal(method, SPAN("PUT"));
}
