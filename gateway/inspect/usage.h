/* Counts the tokens that a model's response reports, in Anthropic's, OpenAI's or Gemini's format, as it goes by. It
 * keeps none of the body. */
#pragma once

#include "gateway/http/message.h"

struct usage;

struct usage *usage_new(void);
void usage_free(struct usage **usage);

/* The final head, and then the body as the server sent it. Bytes that cannot be read lead to an estimate. */
void usage_read_head(struct usage *usage, const struct http_head *response);
void usage_read(struct usage *usage, struct span bytes);

/* What the exchange is charged. Where the response was cut or reports nothing, that is an estimate from its bytes and
 * from `sent_bytes`, the size of the request's body. */
uint64_t usage_tokens(const struct usage *usage, uint64_t sent_bytes, bool is_complete);
