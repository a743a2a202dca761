#include "gateway/keeper/secrets/secret_text.h"

#include "base/text.h"

/* One step of an RFC 6901 pointer, in which "~1" is a slash and "~0" a tilde. */
static json_t *step_into(json_t *value, struct span token)
{
    uint64_t index;
    if (json_is_array(value))
        return span_parse_number(token, SIZE_MAX, &index) ? json_array_get(value, index) : NULL;
    CLEANUP(buffer_free) struct buffer name = {0};
    for (; token.len; token = span_skip(token, 1)) {
        bool is_slash = span_starts_with(token, SPAN("~1")), is_tilde = span_starts_with(token, SPAN("~0"));
        buffer_append_byte(&name, is_slash ? '/' : token.ptr[0]);
        token = span_skip(token, is_slash || is_tilde);
    }
    return json_object_get(value, buffer_view_string(&name));
}

json_t *secret_text_find_field(json_t *document, const char *pointer)
{
    json_t *value = document;
    struct span rest = span_view_string(pointer), token;
    for (bool has_more = span_drop_prefix(&rest, SPAN("/")); has_more; value = step_into(value, token))
        has_more = span_split(rest, '/', &token, &rest);
    return value;
}

static enum secret_finding accept_text(const struct secret_source *source, struct span text, struct secret **out,
                                       struct error *error)
{
    text = text_trim_unseen(text);
    if (text.len == 0) {
        error_set(error, "put the secret there, or give the credential `optional: true`", "the secret is empty");
        return SECRET_ABSENT;
    }
    /* A line break would start a second header in the upstream's request. */
    for (size_t i = 0; !source->is_document && i < text.len; i++) {
        if ((uint8_t)text.ptr[i] < ' ' || text.ptr[i] == 0x7f) {
            error_set(error, "put the secret alone on one line, or pick a field of JSON with `json: /NAME`",
                      "the secret holds a line break or another control character");
            return SECRET_FAULTY;
        }
    }
    *out = secret_new(text);
    return SECRET_FOUND;
}

static enum secret_finding accept_field(const struct secret_source *source, struct span text, struct secret **out,
                                        struct error *error)
{
    json_error_t fault;
    json_auto_t *document = json_loadb(text.ptr, text.len, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, &fault);
    if (!document) {
        /* jansson's own message quotes the text. */
        error_set(error, "take `json:` out if the source gives the bare secret",
                  "the secret's source is not valid JSON at line %d, column %d", fault.line, fault.column);
        return SECRET_FAULTY;
    }
    const json_t *value = secret_text_find_field(document, source->json);
    if (json_is_string(value))
        return accept_text(source, (struct span){json_string_value(value), json_string_length(value)}, out, error);
    error_set(error, "point `json:` at the string that holds the secret", "the secret's JSON has no string at %s",
              source->json);
    return !value || json_is_null(value) ? SECRET_ABSENT : SECRET_FAULTY;
}

enum secret_finding secret_text_pick(const struct secret_source *source, struct span text, struct secret **out,
                                     struct error *error)
{
    if (span_starts_with(text, SPAN("\xff\xfe")) || span_starts_with(text, SPAN("\xfe\xff"))) {
        error_set(error, "save it as UTF-8", "the secret's source is in UTF-16");
        return SECRET_FAULTY;
    }
    span_drop_prefix(&text, SPAN("\xef\xbb\xbf"));
    return (source->json && span_trim(text).len ? accept_field : accept_text)(source, text, out, error);
}
