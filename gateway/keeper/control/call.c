#include "gateway/keeper/control/call.h"

#include <stdlib.h>

#include "base/emit.h"
#include "base/memory.h"

/* jansson's words before them. */
#define EXTRA_KEYS "left unpacked: "

enum { MAX_BODY_BYTES = 64 << 10 };

static const struct wording {
    enum status status;
    const char *phrase, *type;
} wordings[] = {
    {STATUS_OK, "OK", NULL},
    {STATUS_CREATED, "Created", NULL},
    {STATUS_BAD_REQUEST, "Bad Request", "bad-request"},
    {STATUS_UNAUTHORIZED, "Unauthorized", "unauthorized"},
    {STATUS_FORBIDDEN, "Forbidden", "forbidden"},
    {STATUS_NOT_FOUND, "Not Found", "not-found"},
    {STATUS_TOO_LARGE, "Content Too Large", "bad-request"},
    {STATUS_TOO_MANY, "Too Many Requests", "too-many"},
    {STATUS_UNAVAILABLE, "Service Unavailable", "unavailable"},
    {STATUS_TIMEOUT, "Gateway Timeout", "timeout"},
};

static const struct wording *find_wording(enum status status)
{
    const struct wording *wording = wordings;
    while (wording->status != status)
        wording++;
    return wording;
}

static void release(struct call *call, enum ending ending)
{
    leg_close(&call->leg, ending);
    json_decref(call->json);
    buffer_free(&call->body);
    arena_free(&call->arena);
    free(call);
}

static struct http_head make_head(struct call *call, enum status status, const char *type)
{
    struct http_head head = {.status = status, .phrase = span_view_string(find_wording(status)->phrase)};
    http_fields_add(&head.fields, &call->arena, SPAN("Content-Type"), span_view_string(type));
    http_fields_add(&head.fields, &call->arena, SPAN("Cache-Control"), SPAN("no-store"));
    if (status == STATUS_UNAUTHORIZED)
        http_fields_add(&head.fields, &call->arena, SPAN("WWW-Authenticate"), SPAN("Bearer realm=\"lychgate\""));
    return head;
}

static void answer(struct call *call, enum status status, const char *type, struct span body)
{
    if (call->leg) {
        struct http_head head = make_head(call, status, type);
        head.body = HTTP_BODY_SIZED;
        head.body_bytes = body.len;
        http_fields_add(&head.fields, &call->arena, SPAN("Content-Length"),
                        arena_printf(&call->arena, "%zu", body.len));
        leg_send_head(call->leg, &head);
        leg_send_data(call->leg, span_equal(call->method, SPAN("HEAD")) ? SPAN("") : body);
        leg_send_end(call->leg, NULL);
    }
    release(call, ENDING_CLEAN);
}

void call_answer(struct call *call, enum status status, struct span json)
{
    answer(call, status, "application/json", json);
}

void call_answer_text(struct call *call, const char *type, struct span text)
{
    answer(call, STATUS_OK, type, text);
}

void call_fail(struct call *call, enum status status, const struct error *error)
{
    CLEANUP(buffer_free) struct buffer json = {0};
    emit_object(&json, NULL);
    emit_object(&json, "error");
    emit_string(&json, "type", find_wording(status)->type);
    emit_string(&json, "message", error->cause);
    emit_string(&json, "fix", error->fix[0] ? error->fix : NULL);
    emit_object_end(&json);
    emit_object_end(&json);
    call_answer(call, status, buffer_view(&json));
}

void call_begin_stream(struct call *call, const char *type, void (*changed)(void *context, struct call *call),
                       void *context)
{
    struct http_head head = make_head(call, STATUS_OK, type);
    head.body = HTTP_BODY_STREAMED;
    leg_send_head(call->leg, &head);
    call->changed = changed;
    call->context = context;
}

void call_end_stream(struct call *call)
{
    if (call->leg)
        leg_send_end(call->leg, NULL);
    release(call, ENDING_CLEAN);
}

bool call_read(struct call *call, struct error *error, const char *shape, const char *format, ...)
{
    struct span text = buffer_view(&call->body);
    json_error_t fault;
    call->json = json_loadb(text.ptr, text.len, JSON_REJECT_DUPLICATES, &fault);
    va_list arguments;
    va_start(arguments, format);
    bool is_read = call->json && json_vunpack_ex(call->json, &fault, 0, format, arguments) == 0;
    va_end(arguments);
    if (is_read)
        return true;
    const char *extra = strstr(fault.text, EXTRA_KEYS);
    if (extra)
        error_set(error, NULL, "the body has an unknown key: %s", extra + strlen(EXTRA_KEYS));
    else
        error_set(error, NULL, "cannot read the body: %s", fault.text);
    return error_set_fix(error, "send %s", shape);
}

static void refuse_size(struct call *call)
{
    call_fail(call, STATUS_TOO_LARGE, &(struct error){.cause = "the body is larger than 64 KiB"});
}

static void on_head(void *owner, struct http_head *head)
{
    struct call *call = owner;
    call->method = arena_copy(&call->arena, head->method);
    call->path = arena_copy(&call->arena, http_target_path(head->target));
    call->query = arena_copy(&call->arena, http_target_query(head->target));
    call->authorization = arena_copy(&call->arena, http_fields_value(&head->fields, SPAN("Authorization")));
    if (head->body_bytes > MAX_BODY_BYTES)
        refuse_size(call);
    else if (http_list_has(http_fields_value(&head->fields, SPAN("Expect")), SPAN("100-continue")))
        leg_send_head(call->leg, &(struct http_head){.status = 100, .phrase = SPAN("Continue")});
}

static void on_data(void *owner, struct span bytes)
{
    struct call *call = owner;
    if (buffer_size(&call->body) + bytes.len > MAX_BODY_BYTES)
        refuse_size(call);
    else
        buffer_append(&call->body, bytes);
}

static void on_end(void *owner, UNUSED struct http_fields *trailers)
{
    struct call *call = owner;
    call->is_whole = true;
    call->arrived(call->context, call);
}

static void on_drained(void *owner)
{
    struct call *call = owner;
    if (call->changed)
        call->changed(call->context, call);
}

static void on_failed(void *owner, const struct leg_failure *failure)
{
    struct call *call = owner;
    if (call->is_whole) {
        leg_close(&call->leg, ENDING_RESET);
        buffer_free(&call->body);
        on_drained(call);
    } else if (failure->fault == LEG_MALFORMED) {
        call_fail(call, STATUS_BAD_REQUEST, failure->error);
    } else {
        release(call, ENDING_RESET);
    }
}

static const struct leg_listener listener = {on_head, on_data, on_end, on_drained, on_failed};

void call_start(struct visitor *visitor, struct leg *leg, void (*arrived)(void *context, struct call *call),
                void *context)
{
    struct call *call = memory_new(sizeof *call);
    *call = (struct call){.leg = leg, .visitor = visitor, .arrived = arrived, .context = context};
    leg_listen(leg, &listener, call);
}
