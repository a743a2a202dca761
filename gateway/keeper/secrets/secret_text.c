#include "gateway/keeper/secrets/secret_text.h"

#include "base/json.h"
#include "base/text.h"

/* In a step of an RFC 6901 pointer, "~1" is a slash and "~0" a tilde. */
static bool is_named_by(struct span key, struct span step)
{
    CLEANUP(buffer_free) struct buffer name = {0}, scratch = {0};
    for (; step.len; step = span_skip(step, 1)) {
        bool is_slash = span_starts_with(step, SPAN("~1")), is_tilde = span_starts_with(step, SPAN("~0"));
        buffer_append_byte(&name, is_slash ? '/' : step.ptr[0]);
        step = span_skip(step, is_slash || is_tilde);
    }
    return span_equal(json_text(key, &scratch), buffer_view(&name));
}

static struct span step_into(struct span value, struct span step)
{
    uint64_t wanted = 0;
    bool is_object = json_enter(&value, '{');
    if (!is_object && !(json_enter(&value, '[') && span_parse_number(step, SIZE_MAX, &wanted)))
        return SPAN("");
    for (uint64_t index = 0; json_has_next(&value); index++) {
        bool is_wanted = is_object ? is_named_by(json_take(&value), step) : index == wanted;
        struct span item = json_take(&value);
        if (is_wanted)
            return item;
    }
    return SPAN("");
}

bool secret_text_find_field(struct span text, const char *pointer, struct span *out, struct error *error)
{
    span_drop_prefix(&text, SPAN("\xef\xbb\xbf"));
    if (!json_check(text, error))
        return error_wrap(error, "the secret's source is not valid JSON");
    struct span rest = span_view_string(pointer), step;
    *out = json_take(&text);
    for (bool has_more = span_drop_prefix(&rest, SPAN("/")); has_more && out->len; *out = step_into(*out, step))
        has_more = span_split(rest, '/', &step, &rest);
    return true;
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
    struct span value = {0};
    if (!secret_text_find_field(text, source->json, &value, error)) {
        error_set_fix(error, "take `json:` out if the source gives the bare secret");
        return SECRET_FAULTY;
    }
    CLEANUP(buffer_wipe) struct buffer scratch = {0};
    if (json_is_string(value))
        return accept_text(source, json_text(value, &scratch), out, error);
    error_set(error, "point `json:` at the string that holds the secret", "the secret's JSON has no string at %s",
              source->json);
    return !value.len || span_equal(value, SPAN("null")) ? SECRET_ABSENT : SECRET_FAULTY;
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
