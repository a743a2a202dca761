/* The one form of an HTTP message, whichever protocol version carried it: a head, then body bytes, then trailers. */
#pragma once

#include "base/arena.h"

enum { HTTP_MAX_HEAD_BYTES = 64 * 1024, HTTP_MAX_FIELDS = 256 };

struct http_field {
    struct span name, value;
};

/* In the order and letter case in which they came. The array and the text live in the message's arena. */
struct http_fields {
    struct http_field *items;
    size_t count;
};

enum http_body {
    HTTP_BODY_NONE,     /* none follows, whatever `Content-Length` says (HEAD, 304) */
    HTTP_BODY_SIZED,    /* exactly `body_bytes` follow, and `Content-Length` is among the fields */
    HTTP_BODY_STREAMED, /* it lasts until its end is announced; there is no `Content-Length` */
};

/* Decoders turn what belongs to one hop (`Connection` and the fields that it names, `Keep-Alive`, `Transfer-Encoding`,
 * `TE`, `Upgrade`) into the members below and leave it out of `fields`; encoders write it anew. */
struct http_head {
    /* Of a request. `fields` holds exactly one `Host`, into which HTTP/2's `:authority` is turned. */
    struct span method;
    struct span target;    /* "/path?query" or "*"; for CONNECT, "host:port" */
    struct span scheme;    /* of an absolute target or `:scheme`; else empty */
    struct span authority; /* of an absolute target or `:authority`; else empty */
    bool accepts_trailers;

    /* Of a response. */
    unsigned status;
    struct span phrase;
    bool ends_with_connection; /* a streamed body that has no framing of its own */

    struct http_fields fields;
    struct span upgrade; /* the protocol asked for (only ever WebSocket), or switched to */
    enum http_body body;
    uint64_t body_bytes;
};

/* Whether a server might take the two for one name. CGI tells neither case nor punctuation apart in a header's, and PHP
 * no punctuation in a parameter's. */
bool http_names_alike(struct span a, struct span b);

/* Names are compared without regard to case. Returns the first match, or NULL. */
struct http_field *http_fields_find(const struct http_fields *fields, struct span name);

/* The first match's value; empty if there is none. */
struct span http_fields_value(const struct http_fields *fields, struct span name);

/* `name` and `value` are borrowed, and must last as long as the arena. */
void http_fields_add(struct http_fields *fields, struct arena *arena, struct span name, struct span value);

/* Leaves one field of that name, in the place of the first if there was one. */
void http_fields_set(struct http_fields *fields, struct arena *arena, struct span name, struct span value);

/* Copies the text too. */
struct http_fields http_fields_copy(const struct http_fields *fields, struct arena *arena);

void http_fields_remove(struct http_fields *fields, struct span name);

/* Whether a comma-separated value holds `token`, in any case. */
bool http_list_has(struct span list, struct span token);

/* The two parts of a target. The query is without its "?". */
struct span http_target_path(struct span target);
struct span http_target_query(struct span target);
