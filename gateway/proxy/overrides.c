#include "gateway/proxy/overrides.h"

static const struct span routing_fields[] = {
    SPAN_INIT("forwarded"),
    SPAN_INIT("x-forwarded-host"),
    SPAN_INIT("x-original-url"),
    SPAN_INIT("x-rewrite-url"),
};

static const struct span method_fields[] = {
    SPAN_INIT("x-http-method-override"),
    SPAN_INIT("x-http-method"),
    SPAN_INIT("x-method-override"),
};

static bool is_among(struct span name, const struct span *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (http_names_alike(name, names[i]))
            return true;
    return false;
}

void overrides_drop(struct http_fields *fields, bool are_trailers)
{
    size_t kept = 0;
    for (size_t i = 0; i < fields->count; i++) {
        struct span name = fields->items[i].name;
        if (!http_names_alike(span_first(name, strlen("proxy-")), SPAN("proxy-")) &&
            !is_among(name, routing_fields, COUNT(routing_fields)) &&
            !(are_trailers && is_among(name, method_fields, COUNT(method_fields))))
            fields->items[kept++] = fields->items[i];
    }
    fields->count = kept;
}

const struct span *overrides_find_methods(const struct http_fields *fields, struct arena *arena, size_t *count)
{
    struct span *values = NULL;
    *count = 0;
    for (size_t i = 0; i < fields->count; i++)
        if (is_among(fields->items[i].name, method_fields, COUNT(method_fields)))
            *ARENA_PUSH(arena, values, *count) = fields->items[i].value;
    return values;
}
