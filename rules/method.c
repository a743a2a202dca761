#include "rules/method.h"

/* By bit number. A closed list, so that a misspelt method in a deny rule is an error and not a hole. */
static const struct span names[] = {
    SPAN_INIT("GET"),    SPAN_INIT("HEAD"),       SPAN_INIT("WS"),       SPAN_INIT("CONNECT"),   SPAN_INIT("TRACE"),
    SPAN_INIT("POST"),   SPAN_INIT("PUT"),        SPAN_INIT("PATCH"),    SPAN_INIT("DELETE"),    SPAN_INIT("OPTIONS"),
    SPAN_INIT("QUERY"),  SPAN_INIT("PURGE"),      SPAN_INIT("PROPFIND"), SPAN_INIT("PROPPATCH"), SPAN_INIT("MKCOL"),
    SPAN_INIT("COPY"),   SPAN_INIT("MOVE"),       SPAN_INIT("LOCK"),     SPAN_INIT("UNLOCK"),    SPAN_INIT("REPORT"),
    SPAN_INIT("SEARCH"), SPAN_INIT("MKCALENDAR"), SPAN_INIT("MERGE"),    SPAN_INIT("LINK"),      SPAN_INIT("UNLINK"),
    SPAN_INIT("LIST"),
};

uint32_t method_from_name(struct span name)
{
    for (size_t i = 0; i < COUNT(names); i++)
        if (span_equal_nocase(name, names[i]))
            return UINT32_C(1) << i;
    return METHOD_OTHER;
}

/* "WS" is a word of the rule grammar, and means nothing on the wire. */
static uint32_t method_from_wire(struct span name)
{
    uint32_t method = method_from_name(name);
    return method == METHOD_WS ? METHOD_OTHER : method;
}

uint32_t methods_of_request(struct span method, const struct span *overrides, size_t override_count, bool is_websocket)
{
    uint32_t methods = method_from_wire(method);
    /* Methods are case-sensitive (RFC 9110, 9.1), yet some servers take "delete" for DELETE. */
    if (methods != METHOD_OTHER && !span_equal(method, names[__builtin_ctz(methods)]))
        methods |= METHOD_OTHER;
    if (is_websocket)
        methods = (methods & ~METHOD_GET) | METHOD_WS;
    for (size_t i = 0; i < override_count; i++)
        for (struct span rest = overrides[i], name; span_next(&rest, ',', &name);)
            methods |= method_from_wire(span_trim(name));
    return methods;
}

void methods_append(struct buffer *out, uint32_t methods)
{
    for (size_t i = 0; i < COUNT(names); i++) {
        if (!(methods >> i & 1))
            continue;
        buffer_append(out, names[i]);
        if (methods >> i > 1)
            buffer_append_byte(out, ',');
    }
}
