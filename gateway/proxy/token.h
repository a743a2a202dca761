/* The task's token, as requests to its door show it. */
#pragma once

#include "base/secret.h"
#include "gateway/http/message.h"

/* These two take the same time however much of a guess is right. */

/* Whether it is the password or the bearer token in `Proxy-Authorization`. */
MUST_USE bool token_is_password(const struct secret *token, const struct http_fields *fields);

/* Whether the target starts with /t/TOKEN. `rest` then gets what follows that. */
MUST_USE bool token_leads_target(const struct secret *token, struct span target, struct span *rest);

/* Overwrites it with stars wherever it stands in the head, such as in a `Referer`. `head` may be partly read. */
void token_mask(const struct secret *token, const struct http_head *head);
