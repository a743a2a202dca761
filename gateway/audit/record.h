/* Reads the fields of a record, or of an object within one, where they stand in its line. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"

enum { RECORD_MAX_FIELDS = 96 };

/* Starts as all zeros. All that it gives is valid until it is parsed anew or freed, and as long as its text is. */
struct record {
    struct span json;
    struct record_field {
        struct span key, value;
    } fields[RECORD_MAX_FIELDS];
    size_t field_count;
    struct arena texts;
};

/* Accepts one JSON object with the fields that all records have. */
MUST_USE bool record_parse(struct record *record, struct span line);

/* For a value that another record gave. What is no object has no fields. */
void record_open(struct record *record, struct span value);

/* The value as JSON; empty if it is absent. */
struct span record_value(const struct record *record, const char *key);

/* A string's contents, or another value as JSON. Empty if it is absent or null. */
struct span record_text(struct record *record, const char *key);

/* The same for a value that the record gave. */
struct span record_decode(struct record *record, struct span value);

/* 0 if it is absent, or no whole number. */
uint64_t record_number(const struct record *record, const char *key);

/* Whether the value is that string or word, which needs no escapes. */
bool record_is(const struct record *record, const char *key, const char *word);

/* How many attempts the record stands for. */
uint64_t record_count(const struct record *record);

/* Moves the next item of a list from `rest`, which starts as the list, to `item`. */
MUST_USE bool record_next_item(struct span *rest, struct span *item);

void record_free(struct record *record);
