/* Parses the text of an HTTP/1 head or trailer section, for the reader. */
#pragma once

#include "gateway/http/http1_reader.h"

/* `lines` is in the reader's arena. Each line ends with CRLF, and the empty last one is left off. */

/* Sets `head`, `is_http10` and `keeps_alive`. */
MUST_USE bool http1_parse_head(struct http1_reader *reader, struct span lines, struct error *error);

MUST_USE bool http1_parse_fields(struct span lines, struct arena *arena, struct http_fields *out, struct error *error);

/* Fails if an unfinished head cannot become a request's. A client of another protocol would never finish it. */
MUST_USE bool http1_check_request_start(struct span start, struct error *error);
