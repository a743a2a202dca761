#include "gateway/audit/record.h"

#include "base/json.h"

void record_open(struct record *record, struct span value)
{
    arena_free(&record->texts);
    record->json = value;
    record->field_count = 0;
    for (bool is_object = json_enter(&value, '{');
         is_object && record->field_count < RECORD_MAX_FIELDS && json_has_next(&value);) {
        struct span key = json_take(&value);
        record->fields[record->field_count++] = (struct record_field){{key.ptr + 1, key.len - 2}, json_take(&value)};
    }
}

bool record_parse(struct record *record, struct span line)
{
    struct error error;
    record_open(record, json_check(line, &error) ? line : SPAN(""));
    return json_is_string(record_value(record, "task")) && record_value(record, "seq").len &&
           json_is_string(record_value(record, "event")) && json_is_string(record_value(record, "prev"));
}

struct span record_value(const struct record *record, const char *key)
{
    struct span name = span_view_string(key);
    for (size_t i = 0; i < record->field_count; i++)
        if (span_equal(record->fields[i].key, name))
            return record->fields[i].value;
    return SPAN("");
}

struct span record_decode(struct record *record, struct span value)
{
    if (span_equal(value, SPAN("null")))
        return SPAN("");
    CLEANUP(buffer_free) struct buffer scratch = {0};
    struct span text = json_text(value, &scratch);
    return buffer_size(&scratch) ? arena_copy(&record->texts, text) : text;
}

struct span record_text(struct record *record, const char *key)
{
    return record_decode(record, record_value(record, key));
}

uint64_t record_number(const struct record *record, const char *key)
{
    uint64_t number;
    return span_parse_number(record_value(record, key), UINT64_MAX, &number) ? number : 0;
}

bool record_is(const struct record *record, const char *key, const char *word)
{
    struct span value = record_value(record, key);
    return span_equal(json_is_string(value) ? (struct span){value.ptr + 1, value.len - 2} : value,
                      span_view_string(word));
}

uint64_t record_count(const struct record *record)
{
    uint64_t count = record_number(record, "count");
    return count ? count : 1;
}

bool record_next_item(struct span *rest, struct span *item)
{
    bool is_within = json_enter(rest, '[') || span_starts_with(*rest, SPAN(","));
    if (!is_within || !json_has_next(rest))
        return false;
    *item = json_take(rest);
    return true;
}

void record_free(struct record *record)
{
    arena_free(&record->texts);
}
