/* Sums a log up as one JSON value of bounded size, whatever the size of the log. Its texts are printable. */
#pragma once

#include <jansson.h>

#include "gateway/audit/reader.h"

/* How near the top a denial stands. */
enum rank { RANK_QUIET, RANK_LOOKUP, RANK_DENIAL, RANK_GRAVE };

/* Reads to the end. docs/reference/audit.md lists the members. */
json_t *summary_read(struct audit_reader *reader);
