#include "gateway/cli/report/rows.h"

#include <stdlib.h>

#include "base/memory.h"
#include "gateway/audit/member.h"
#include "gateway/cli/outline.h"

enum { TEXT_MAX_BYTES = 1024 };

json_t *rows_find(json_t *index, struct span key, size_t max_count)
{
    key = span_first(key, TEXT_MAX_BYTES);
    json_t *row = json_object_getn(index, key.ptr, key.len);
    if (!row && json_object_size(index) < max_count) {
        row = memory_require(json_object());
        json_object_setn_new_nocheck(index, key.ptr, key.len, row);
    }
    return row;
}

struct ranked {
    uint64_t first, second;
    size_t place;
    json_t *row;
};

static int compare_ranks(const void *left, const void *right)
{
    const struct ranked *a = left, *b = right;
    if (a->first != b->first)
        return a->first < b->first ? 1 : -1;
    if (a->second != b->second)
        return a->second < b->second ? 1 : -1;
    return a->place > b->place ? 1 : -1;
}

json_t *rows_sort(json_t *index, const char *first, const char *second)
{
    CLEANUP(memory_free) struct ranked *ranks = memory_new((json_object_size(index) + 1) * sizeof *ranks);
    size_t count = 0;
    for (void *at = json_object_iter(index); at; at = json_object_iter_next(index, at), count++) {
        json_t *row = json_object_iter_value(at);
        ranks[count] = (struct ranked){row_number(row, first), row_number(row, second), count, row};
    }
    qsort(ranks, count, sizeof *ranks, compare_ranks);
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append(list, ranks[i].row);
    return list;
}

json_t *row_string(struct span text)
{
    if (text.len <= TEXT_MAX_BYTES)
        return outline_span(text);
    json_auto_t *start = outline_span(span_first(text, TEXT_MAX_BYTES));
    return json_sprintf("%s…", json_string_value(start));
}

uint64_t row_number(const json_t *row, const char *key)
{
    return (uint64_t)member_number(row, key);
}

void row_add(json_t *row, const char *key, uint64_t amount)
{
    json_t *number = json_object_get(row, key);
    amount += (uint64_t)json_integer_value(number);
    if (number)
        json_integer_set(number, (json_int_t)amount);
    else if (row)
        json_object_set_new(row, key, json_integer((json_int_t)amount));
}

void row_copy(json_t *row, struct record *record, const char *const *keys)
{
    for (; row && *keys; keys++) {
        struct span text = record_text(record, *keys);
        if (text.len)
            json_object_set_new(row, *keys, row_string(text));
    }
}
