/* Has an HTTP/1 parser that is not ours, Node's http-parser, read what lychgate writes. */
#pragma once

#include "base/buffer.h"
#include "gateway/http/message.h"

struct message {
    struct http_head head;
    struct buffer body;
    struct http_fields trailers;
    bool answers_head;
};

/* Appends a text that is the same for two messages only if they mean the same. */
void message_describe(const struct message *message, struct buffer *out);

/* Requires that the bytes are requests, of which the last may be cut short or switch protocols, and shows each head. */
void witness_read_requests(struct span wire, void (*show)(void *context, const struct http_head *head), void *context);

/* Requires that the message, written out, reads as exactly that one message. */
void witness_confirm(const struct message *original);
