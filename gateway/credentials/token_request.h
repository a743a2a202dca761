/* Writes the requests that trade a long-lived secret for a short-lived token. */
#pragma once

#include "gateway/http/message.h"
#include "rules/policy.h"

/* What a request is made from. */
struct token_order {
    const struct kind_settings *settings;
    struct secret *const *parts; /* as the settings' sources gave them */
    uint64_t now_s;              /* since 1970 */
};

/* It lives in the arena, and holds secrets. */
struct token_request {
    struct service_url url;
    struct http_head head;
    struct span body;
};

/* RFC 6749's refresh token grant if there is a refresh token, and else its client credentials grant. */
MUST_USE bool token_request_oauth2(const struct token_order *order, struct arena *arena, struct token_request *out,
                                   struct error *error);

/* For an installation token that is narrowed to the settings' repositories and permissions. */
MUST_USE bool token_request_github_app(const struct token_order *order, struct arena *arena, struct token_request *out,
                                       struct error *error);

/* RFC 7523's grant, to the endpoint that the service account's key names. */
MUST_USE bool token_request_google(const struct token_order *order, struct arena *arena, struct token_request *out,
                                   struct error *error);
