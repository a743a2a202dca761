/* One request to the control API, from its arrival to its answer. */
#pragma once

#include <jansson.h>

#include "gateway/keeper/control/acceptor.h"
#include "gateway/keeper/control/client.h"

enum status {
    STATUS_OK = 200,
    STATUS_CREATED = 201,
    STATUS_BAD_REQUEST = 400,
    STATUS_UNAUTHORIZED = 401,
    STATUS_FORBIDDEN = 403,
    STATUS_NOT_FOUND = 404,
    STATUS_TOO_LARGE = 413,
    STATUS_TOO_MANY = 429,
    STATUS_UNAVAILABLE = 503,
    STATUS_TIMEOUT = 504,
};

/* The texts last until it is answered. */
struct call {
    struct span method, path, query;
    struct span authorization;
    struct buffer body;
    struct api_client client; /* for whoever takes the call to fill in */
    struct arena arena;

    struct leg *leg;         /* NULL once the client has gone */
    struct visitor *visitor; /* valid until then */
    /* For the owner of a streamed answer: a leg that was full has room again, or the client has gone. */
    void (*changed)(void *context, struct call *call);

    void (*arrived)(void *context, struct call *call);
    void *context;
    bool is_whole;
    json_t *json;
};

/* Takes `leg`. `arrived` gets the whole request, and must see to one answer, at once or later. */
void call_start(struct visitor *visitor, struct leg *leg, void (*arrived)(void *context, struct call *call),
                void *context);

/* Reads the body, as `json_unpack` would. The results last as long as the call. `shape` tells a person what to send. */
MUST_USE bool call_read(struct call *call, struct error *error, const char *shape, const char *format, ...);

/* These free the call. */
void call_answer(struct call *call, enum status status, struct span json);
void call_answer_text(struct call *call, const char *type, struct span text);
void call_fail(struct call *call, enum status status, const struct error *error);

/* The answer's body then goes to the leg as it comes, until `call_end_stream` frees the call. */
void call_begin_stream(struct call *call, const char *type, void (*changed)(void *context, struct call *call),
                       void *context);
void call_end_stream(struct call *call);
