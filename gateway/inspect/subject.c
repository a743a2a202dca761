#include "gateway/inspect/subject.h"

#include "gateway/inspect/json.h"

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

static bool names_json(struct span type)
{
    return span_equal_nocase(type, SPAN("application/json")) ||
           (span_starts_with_nocase(type, SPAN("application/")) && span_ends_with(type, SPAN("+json")));
}

/* What `curl -d` and fetch() say by default. JSON that has no "=" sets nothing if it is read as a form. */
static bool is_careless(struct span type, const struct subject *subject)
{
    return (!type.len || span_equal_nocase(type, SPAN("text/plain")) ||
            span_equal_nocase(type, SPAN("application/x-www-form-urlencoded"))) &&
           !subject->is_decoded && !span_has_byte(subject->body, '=');
}

bool subject_check_json(struct subject *subject, struct error *error)
{
    struct span type = {0};
    if (subject->is_known_json)
        return true;
    if (!subject_media_type(subject, &type, error))
        return false;
    if (!names_json(type) && !is_careless(type, subject))
        return error_set(error, NULL, "the body's Content-Type is not application/json");
    subject->is_known_json = json_check(subject->body, error);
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
