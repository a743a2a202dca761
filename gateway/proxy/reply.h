/* Carries a response from the server's leg to the client's, through the scrubber where there is one, and no faster
 * than the client reads. */
#pragma once

#include "gateway/credentials/response_filter.h"
#include "gateway/inspect/usage.h"
#include "gateway/proxy/proxy.h"

/* All zeros is one that has not begun, and may be freed. */
struct reply {
    struct proxy *proxy;
    struct leg *from, *to;
    struct account *account;
    struct span host;            /* for `scrub` records */
    struct usage *usage;         /* set it to have tokens counted; the reply frees it */
    const struct base_url *base; /* set it if the request came under one */
    bool has_begun, has_ended;
    bool is_read_out;                   /* the server has sent all that it will, though perhaps with no clean end */
    bool comes_unframed, goes_unframed; /* the body ends with its connection */

    struct response_filter *filter;
    struct event *silence;
    struct buffer backlog; /* input that the filter has yet to expand */
    bool has_backlog;
};

/* `secrets` is NULL if the response needs no scrubbing. */
void reply_init(struct reply *reply, struct proxy *proxy, struct leg *from, struct leg *to, struct account *account,
                const struct scrub_patterns *secrets);
void reply_free(struct reply *reply);

/* Each fails if the response cannot be scrubbed. */
MUST_USE bool reply_head(struct reply *reply, struct http_head *head, struct error *error);
MUST_USE bool reply_data(struct reply *reply, struct span bytes, struct error *error);
MUST_USE bool reply_end(struct reply *reply, struct http_fields *trailers, struct error *error);

/* For when the server's leg has ended as `ending` says, with no end of the response. Gives the way that the client's
 * must be cut. */
enum ending reply_cut(struct reply *reply, enum ending ending);

/* For when the client's leg has drained. */
MUST_USE bool reply_resume(struct reply *reply, struct error *error);
