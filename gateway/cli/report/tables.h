/* Lays a summary's lists out as HTML tables. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"

/* The one way for a log's text onto the page: escaped, between two pieces of markup. */
void html_append(struct buffer *out, const char *before, const char *text, const char *after);

void tables_append_denials(struct buffer *out, const json_t *rows);
void tables_append_credentials(struct buffer *out, const json_t *rows);
void tables_append_hosts(struct buffer *out, const json_t *rows);
void tables_append_timeline(struct buffer *out, const json_t *rows);
