/* The tables of a summary: lists of JSON objects that are found by a key, and that stop growing at a limit. */
#pragma once

#include <jansson.h>

#include "gateway/audit/record.h"

/* Gives the row of that key in `index`, an object; a new and empty one if there is room; or else NULL. */
json_t *rows_find(json_t *index, struct span key, size_t max_count);

/* The rows in a new list: by the number `first`, then by `second`, the greatest at the top. */
json_t *rows_sort(json_t *index, const char *first, const char *second);

/* Printable, and cut if it is long. */
json_t *row_string(struct span text);

/* These take a NULL row as an empty one that stays so. */
uint64_t row_number(const json_t *row, const char *key);
void row_add(json_t *row, const char *key, uint64_t amount);

/* Copies those of the fields that the record has, as text. `keys` ends with NULL. */
void row_copy(json_t *row, struct record *record, const char *const *keys);
