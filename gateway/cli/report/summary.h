/* Sums a log up as one JSON value of bounded size, whatever the size of the log. Its texts are printable. */
#pragma once

#include <jansson.h>

#include "gateway/audit/reader.h"

/* Reads to the end. docs/audit.md lists the members. */
json_t *summary_read(struct audit_reader *reader);
