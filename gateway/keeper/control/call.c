#include "gateway/keeper/control/call.h"

#include <stdlib.h>

#include "base/emit.h"
#include "base/memory.h"

enum { MAX_BODY_BYTES = 64 << 10 };

static void release(struct call *call, enum ending ending)
{
    leg_close(&call->leg, ending);
    buffer_free(&call->body);
    arena_free(&call->arena);
    free(call);
}

void call_answer(struct call *call, unsigned status, struct span json)
{
    if (call->leg) {
        struct http_head head = {.status = status,
                                 .phrase = status == 200 ? SPAN("OK") : SPAN("Error"),
                                 .body = HTTP_BODY_SIZED,
                                 .body_bytes = json.len};
        struct arena *arena = &call->arena;
        http_fields_add(&head.fields, arena, SPAN("Content-Type"), SPAN("application/json"));
        http_fields_add(&head.fields, arena, SPAN("Content-Length"), arena_printf(arena, "%zu", json.len));
        leg_send_head(call->leg, &head);
        leg_send_data(call->leg, span_equal(call->method, SPAN("HEAD")) ? SPAN("") : json);
        leg_send_end(call->leg, NULL);
    }
    release(call, ENDING_CLEAN);
}

void call_fail(struct call *call, unsigned status, const struct error *error)
{
    CLEANUP(buffer_free) struct buffer json = {0};
    emit_object(&json, NULL);
    emit_object(&json, "error");
    emit_string(&json, "type", status == 404 ? "not-found" : status == 503 ? "unavailable" : "bad-request");
    emit_string(&json, "message", error->cause);
    emit_string(&json, "fix", error->fix[0] ? error->fix : NULL);
    emit_object_end(&json);
    emit_object_end(&json);
    call_answer(call, status, buffer_view(&json));
}

static void on_head(void *owner, struct http_head *head)
{
    struct call *call = owner;
    call->method = arena_copy(&call->arena, head->method);
    call->path = arena_copy(&call->arena, http_target_path(head->target));
}

static void on_data(void *owner, struct span bytes)
{
    struct call *call = owner;
    buffer_append(&call->body, bytes);
    if (buffer_size(&call->body) > MAX_BODY_BYTES)
        call_fail(call, 413, &(struct error){.cause = "the body is larger than 64 KiB"});
}

static void on_end(void *owner, UNUSED struct http_fields *trailers)
{
    struct call *call = owner;
    call->is_whole = true;
    call->arrived(call->context, call);
}

static void on_drained(UNUSED void *owner)
{
}

static void on_failed(void *owner, const struct leg_failure *failure)
{
    struct call *call = owner;
    if (call->is_whole)
        leg_close(&call->leg, ENDING_RESET);
    else if (failure->fault == LEG_MALFORMED)
        call_fail(call, 400, failure->error);
    else
        release(call, ENDING_RESET);
}

static const struct leg_listener listener = {on_head, on_data, on_end, on_drained, on_failed};

void call_start(struct leg *leg, void (*arrived)(void *context, struct call *call), void *context)
{
    struct call *call = memory_new(sizeof *call);
    *call = (struct call){.leg = leg, .arrived = arrived, .context = context};
    leg_listen(leg, &listener, call);
}
