/* Writes alerts in the forms that receivers' own interfaces take. */
#pragma once

#include "gateway/keeper/alerts/alert.h"

/* `alerts` is an array that is not empty. */
void format_append(enum alert_format format, const json_t *alerts, struct buffer *out);

/* The word before a token in the `Authorization` header. */
const char *format_token_scheme(enum alert_format format);

/* Whether a message stays short, however many alerts it tells of. */
bool format_is_summary(enum alert_format format);
