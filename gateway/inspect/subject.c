#include "gateway/inspect/subject.h"

#include "base/json.h"

static bool is_utf8(struct span parameter)
{
    struct span name, value;
    span_split(parameter, '=', &name, &value);
    value = span_trim(value);
    return !span_starts_with_nocase(span_trim(name), SPAN("charset")) || span_equal_nocase(value, SPAN("utf-8")) ||
           span_equal_nocase(value, SPAN("\"utf-8\"")) || span_equal_nocase(value, SPAN("utf8"));
}

bool subject_media_type(const struct subject *subject, struct span *type, struct error *error)
{
    const struct http_fields *fields = &subject->head->fields;
    struct span value = http_fields_value(fields, SPAN("Content-Type")), parameters, parameter;
    for (size_t i = 0; i < fields->count; i++)
        if (http_names_alike(fields->items[i].name, SPAN("Content-Type")) &&
            (!span_equal(fields->items[i].value, value) || span_has_byte(value, ',')))
            return error_set(error, NULL, "the request has more than one Content-Type");
    span_split(value, ';', type, &parameters);
    *type = span_trim(*type);
    while (span_next(&parameters, ';', &parameter))
        if (!is_utf8(parameter))
            return error_set(error, NULL, "the body's charset is not UTF-8");
    return true;
}

static bool mentions(struct span text, struct span word)
{
    while (text.len && !span_starts_with_nocase(text, word))
        text = span_skip(text, 1);
    return text.len > 0;
}

/* The first field of JSON that is read as a form has a name that no server knows, so it takes a second to do harm. */
static bool sets_form_field(struct span body)
{
    size_t ampersand = span_find_byte(body, '&'), semicolon = span_find_byte(body, ';');
    return span_has_byte(span_skip(body, ampersand < semicolon ? ampersand : semicolon), '=');
}

/* `curl -d` calls any body a form, and fetch() calls it plain text. Some servers only search the header for a word. */
static bool check_json_type(const struct subject *subject, struct span type, struct error *error)
{
    struct span header = http_fields_value(&subject->head->fields, SPAN("Content-Type"));
    bool may_be_form = !type.len || mentions(header, SPAN("urlencoded"));
    if (mentions(header, SPAN("multipart")) ||
        !(may_be_form || mentions(type, SPAN("json")) || span_equal_nocase(type, SPAN("text/plain"))))
        return error_set(error, NULL, "the body's Content-Type is not application/json");
    return !may_be_form || !(subject->is_decoded || sets_form_field(subject->body)) ||
           error_set(error, NULL, "the body could be read as a form, as its Content-Type is not application/json");
}

bool subject_check_json(struct subject *subject, struct error *error)
{
    struct span type = {0};
    if (subject->is_known_json)
        return true;
    if (!subject_media_type(subject, &type, error) || !check_json_type(subject, type, error))
        return false;
    subject->is_known_json = json_check(subject->body, error) || error_wrap(error, "the body cannot be read as JSON");
    return subject->is_known_json;
}

bool subject_check_batch(struct subject *subject, const struct terms *terms,
                         bool (*check)(struct subject *, const struct terms *, struct span, struct error *),
                         struct error *error)
{
    struct span rest = subject->body;
    if (!subject_check_json(subject, error))
        return false;
    if (!json_enter(&rest, '['))
        return check(subject, terms, rest, error);
    while (json_has_next(&rest))
        if (!check(subject, terms, json_take(&rest), error))
            return false;
    return true;
}
