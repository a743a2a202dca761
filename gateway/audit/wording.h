/* Puts records into words for a person. All that is appended is printable, and on one line. */
#pragma once

#include "gateway/audit/record.h"

enum tone { TONE_FAINT, TONE_PLAIN, TONE_ALLOWED, TONE_NOTABLE, TONE_DENIED, TONE_COUNT };

enum tone wording_tone(const struct record *record);

/* "allow", "deny" or "observe"; "" for a record with no verdict. */
const char *wording_verdict(const struct record *record);

/* What the record is about: "GET https://example.com/a", or a command line. */
void wording_append_subject(struct buffer *out, struct record *record);

/* Its other fields that are worth a look, as "name=value". */
void wording_append_details(struct buffer *out, struct record *record);

/* "1.5M", say. */
void wording_append_size(struct buffer *out, uint64_t bytes);
