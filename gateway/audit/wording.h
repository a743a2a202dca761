/* Puts records into words for a person. What is appended for a record is printable, and on one line. */
#pragma once

#include "gateway/audit/record.h"

enum tone { TONE_FAINT, TONE_PLAIN, TONE_ALLOWED, TONE_NOTABLE, TONE_DENIED, TONE_COUNT };

enum tone wording_tone(const struct record *record);

/* "allow", "deny" or "observe"; "" for a record with no verdict. */
const char *wording_verdict(const struct record *record);

/* Where an attempt was headed. Any part may be empty, or 0. */
struct wording_destination {
    struct span verb; /* a method, or a protocol */
    struct span scheme, host;
    uint64_t port;
};

/* "GET https://example.com", say, or "tcp example.com:22". The workload's texts go through `append`, so they are only
 * as printable as that makes them. */
void wording_append_destination(struct buffer *out, const struct wording_destination *destination,
                                void (*append)(struct buffer *out, struct span text));

/* What goes between that and a request's target: a space, for one that is no path, such as CONNECT's. */
const char *wording_gap_before(struct span target);

/* What the record is about: "GET https://example.com/a", or a command line. */
void wording_append_subject(struct buffer *out, struct record *record);

/* Its other fields that are worth a look, as "name=value". */
void wording_append_details(struct buffer *out, struct record *record);

/* "1.5M", say. */
void wording_append_size(struct buffer *out, uint64_t bytes);
