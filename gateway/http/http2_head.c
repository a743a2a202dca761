#include "gateway/http/http2_head.h"

#include "base/buffer.h"
#include "gateway/http/syntax.h"

enum { MAX_ADDED_FIELDS = 5 };

static struct http_field copy_field(struct http_field field, struct arena *arena)
{
    return (struct http_field){arena_copy(arena, field.name), arena_copy(arena, field.value)};
}

bool http2_fields_add(struct http_fields *fields, struct arena *arena, struct http_field field, struct error *error)
{
    return http_fields_accept(fields, arena, copy_field(field, arena), error);
}

bool http2_head_add(struct http_head *head, struct arena *arena, struct http_field field, struct error *error)
{
    if (!span_starts_with(field.name, SPAN(":")))
        return http2_fields_add(&head->fields, arena, field, error);
    uint64_t status;
    if (span_equal(field.name, SPAN(":method")))
        head->method = arena_copy(arena, field.value);
    else if (span_equal(field.name, SPAN(":path")))
        head->target = arena_copy(arena, field.value);
    else if (span_equal(field.name, SPAN(":scheme")))
        head->scheme = arena_copy(arena, field.value);
    else if (span_equal(field.name, SPAN(":authority")))
        head->authority = arena_copy(arena, field.value);
    else if (span_equal(field.name, SPAN(":status")) && span_parse_number(field.value, 999, &status) && status >= 100)
        head->status = (unsigned)status;
    else
        return error_set(error, NULL, "a pseudo-header is unknown or not valid");
    return true;
}

/* HTTP/2 may split the one Cookie header that HTTP/1.1 servers expect. */
static void join_cookies(struct http_fields *fields, struct arena *arena)
{
    CLEANUP(buffer_free) struct buffer joined = {0};
    for (size_t i = 0; i < fields->count; i++) {
        if (!span_equal(fields->items[i].name, SPAN("cookie")))
            continue;
        buffer_append(&joined, buffer_size(&joined) ? SPAN("; ") : SPAN(""));
        buffer_append(&joined, fields->items[i].value);
    }
    if (buffer_size(&joined))
        http_fields_set(fields, arena, SPAN("cookie"), arena_copy(arena, buffer_view(&joined)));
}

static void put_host_first(struct http_head *head, struct arena *arena)
{
    struct http_fields *fields = &head->fields;
    http_fields_add(fields, arena, SPAN("Host"), head->authority);
    struct http_field host = fields->items[fields->count - 1];
    memmove(fields->items + 1, fields->items, (fields->count - 1) * sizeof host);
    fields->items[0] = host;
}

bool http2_finish_request(struct http_head *head, struct arena *arena, bool is_last, struct error *error)
{
    head->accepts_trailers = http_fields_find(&head->fields, SPAN("te")) != NULL;
    http_drop_hop_fields(&head->fields);
    join_cookies(&head->fields, arena);
    if (head->authority.len && !http_fields_find(&head->fields, SPAN("host")))
        put_host_first(head, arena);
    head->body = is_last ? HTTP_BODY_NONE : HTTP_BODY_STREAMED;
    return http_read_length(head, error) && http_check_request(head, error);
}

bool http2_finish_response(struct http_head *head, bool answers_head, bool is_last, struct error *error)
{
    http_drop_hop_fields(&head->fields);
    head->body = HTTP_BODY_STREAMED;
    if (!http_read_length(head, error))
        return false;
    if (is_last || http_response_is_bodiless(head->status, answers_head))
        head->body = HTTP_BODY_NONE;
    return true;
}

static void add(struct http2_list *list, struct span name, struct span value)
{
    list->items[list->count++] = (nghttp2_nv){
        .name = (uint8_t *)name.ptr, .namelen = name.len, .value = (uint8_t *)value.ptr, .valuelen = value.len};
}

static void add_fields(struct http2_list *list, const struct http_head *head)
{
    /* RFC 9110, 8.6: these have no length. HTTP/1.1 clients overlook one, and HTTP/2 clients reset the stream. */
    bool has_no_length = head->status / 100 == 1 || head->status == 204;
    for (size_t i = 0; i < head->fields.count; i++) {
        struct http_field field = head->fields.items[i];
        if (!span_equal_nocase(field.name, SPAN("Host")) &&
            !(has_no_length && span_equal_nocase(field.name, SPAN("Content-Length"))))
            add(list, field.name, field.value);
    }
}

static struct span status_text(unsigned status, struct arena *arena)
{
    char digits[] = {(char)('0' + status / 100), (char)('0' + status / 10 % 10), (char)('0' + status % 10)};
    return arena_copy(arena, (struct span){digits, sizeof digits});
}

struct http2_list http2_list_head(const struct http_head *head, bool is_tls, struct arena *arena)
{
    struct http2_list list = {.items = arena_alloc(arena, head->fields.count + MAX_ADDED_FIELDS, sizeof *list.items)};
    if (head->status) {
        add(&list, SPAN(":status"), status_text(head->status, arena));
    } else {
        add(&list, SPAN(":method"), head->method);
        add(&list, SPAN(":scheme"), is_tls ? SPAN("https") : SPAN("http"));
        add(&list, SPAN(":authority"), http_fields_value(&head->fields, SPAN("Host")));
        add(&list, SPAN(":path"), head->target);
        if (head->accepts_trailers)
            add(&list, SPAN("te"), SPAN("trailers"));
    }
    add_fields(&list, head);
    return list;
}

struct http2_list http2_list_trailers(const struct http_fields *trailers, struct arena *arena)
{
    struct http2_list list = {.items = arena_alloc(arena, trailers->count, sizeof *list.items)};
    for (size_t i = 0; i < trailers->count; i++) {
        struct http_field field = copy_field(trailers->items[i], arena);
        add(&list, field.name, field.value);
    }
    return list;
}
