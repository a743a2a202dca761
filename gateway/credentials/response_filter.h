/* Keeps a task's secrets out of one response: its heads, its body in whatever coding, and its trailers.
 *
 *     response_filter_prepare(request);  filter = response_filter_new(patterns);  response_filter_head(filter, head);
 *     for each run of body bytes:  do { response_filter_step(&input, &output); send output; } while (output.has_more);
 *     after RESPONSE_FILTER_FLUSH_MS of silence while it holds bytes:  response_filter_flush
 *     response_filter_end;  response_filter_trailers
 *
 * After a 101 the body is the server's WebSocket frames. Once a call has failed, only free the filter. */
#pragma once

#include "base/error.h"
#include "gateway/credentials/scrub.h"
#include "gateway/http/message.h"

enum { RESPONSE_FILTER_FLUSH_MS = 100 };

struct response_filter;

/* What to send, `first` and then `second`. Either may be empty. They point into the input or the filter, and last until
 * the input changes or the filter is next stepped, flushed or ended. */
struct filter_output {
    struct span first, second;
    bool has_more; /* step again, now or when the client has caught up, with what is left of the input */
};

/* Makes the request offer only the codings and WebSocket extensions that the filter can read. */
void response_filter_prepare(struct http_head *request, struct arena *arena);

/* `patterns` must outlive the filter. */
struct response_filter *response_filter_new(const struct scrub_patterns *patterns);

/* For each interim head and the final one. Masks it, and where the body will be decoded, makes it HTTP_BODY_STREAMED
 * and drops the fields that describe the coded form. Fails for a coding or an extension that cannot be read. */
MUST_USE bool response_filter_head(struct response_filter *filter, struct http_head *head, struct arena *arena,
                                   struct error *error);

/* Takes bytes from the front of `input`: all of them, unless it sets `has_more`. That happens only for a compressed
 * body, of which a step gives at most 64 KiB besides what was held. */
MUST_USE bool response_filter_step(struct response_filter *filter, struct span *input, struct filter_output *output,
                                   struct error *error);

/* Whether bytes wait for more input or a flush. That never depends on what a secret's bytes are. */
bool response_filter_is_holding(const struct response_filter *filter);

/* Gives up the held bytes. If they prove to be the start of a secret, its rest is still masked.
 * Only the server's silence counts: time during which it was not read from, because the client is slow, does not. */
struct span response_filter_flush(struct response_filter *filter);

/* For a body that ended in good order: gives its last bytes. Fails if its coding or a frame was cut short. */
MUST_USE bool response_filter_end(struct response_filter *filter, struct span *last, struct error *error);

void response_filter_trailers(struct response_filter *filter, struct http_fields *trailers, struct arena *arena);

/* Gives a credential whose secret was masked since the last call, and how many times. False once there is none. */
MUST_USE bool response_filter_next_hit(struct response_filter *filter, size_t *credential, uint64_t *count);

void response_filter_free(struct response_filter **filter);
