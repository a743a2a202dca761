/* Carries a request's body from the client's leg to the server's, no faster than the server reads. Until there is a
 * server's leg it holds what comes, within a bound on what all of a task's requests hold together. */
#pragma once

#include "gateway/net/leg.h"
#include "gateway/proxy/journal.h"

/* All zeros is a task that holds nothing. */
struct uploads {
    size_t held_bytes;
    struct upload *favoured;     /* the one that may go past the bound, so that some request always gets judged */
    LIST_HEAD(, upload) stalled; /* paused at the bound */
};

/* Set the first three members, and zero the rest. */
struct upload {
    struct uploads *all;
    struct leg *from;
    struct account *account;

    struct leg *to;     /* NULL while it holds */
    struct buffer held; /* whoever holds a request limits this, by releasing or freeing it or by pausing `from` */
    size_t counted_bytes;
    struct http_fields trailers;
    bool has_ended, has_sent_end, is_stalled;
    LIST_ENTRY(upload) in_stalled;
};

/* Asks for the body in the server's place, if the client waits to be asked. */
void upload_invite(struct upload *upload, struct http_head *request);

void upload_data(struct upload *upload, struct span bytes);

/* `trailers` must last as long as the client's leg. */
void upload_end(struct upload *upload, const struct http_fields *trailers);

/* Starts to send on `to`, which has been given the head. */
void upload_release(struct upload *upload, struct leg *to);

/* For when the server's leg has drained. */
void upload_resume(struct upload *upload);

/* Gives up what is held. It may be called again. */
void upload_free(struct upload *upload);
