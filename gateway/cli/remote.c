#include "gateway/cli/remote.h"

#include <errno.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "gateway/audit/member.h"
#include "gateway/keeper/control/runtime_folder.h"
#include "gateway/keeper/control/unix_socket.h"
#include "gateway/keeper/log/denials.h"
#include "gateway/net/connection.h"

enum { USUAL_PATIENCE_S = 5, GATEWAY_PATIENCE_S = 15, ANSWER_MAX_BYTES = 256 << 20 };

static bool ask_gateway(struct remotes *out, struct error *error)
{
    json_auto_t *answer = NULL;
    if (!remote_call(&(struct remote){.gateway = out->gateway}, (struct remote_call){"GET", .path = "/v1/tasks"},
                     &answer, error))
        return false;
    json_decref(out->listing);
    out->listing = json_incref(json_object_get(answer, "tasks"));
    for (size_t i = 0; i < json_array_size(out->listing); i++) {
        const json_t *task = json_array_get(out->listing, i);
        *ARENA_PUSH(&out->arena, out->items, out->count) =
            (struct remote){-1, member_text(task, "id"), member_text(task, "name"), out->gateway};
    }
    return true;
}

bool remotes_list(struct remotes *out, struct error *error)
{
    arena_free(&out->arena);
    out->items = NULL;
    out->count = 0;
    if (out->gateway)
        return ask_gateway(out, error);
    if (out->runtime_folder < 0) {
        struct caller caller = caller_find(&out->arena);
        if (!runtime_folder_open(&caller, &out->runtime_folder, error))
            return false;
    }
    struct string_list names = runtime_folder_list(out->runtime_folder, &out->arena);
    for (size_t i = 0; i < names.count; i++) {
        CLEANUP(fd_close) int probe = runtime_folder_connect(out->runtime_folder, names.items[i]);
        struct span name = span_view_string(names.items[i]);
        if (probe >= 0 || errno == EAGAIN)
            *ARENA_PUSH(&out->arena, out->items, out->count) = (struct remote){
                out->runtime_folder, name.ptr,
                .task = arena_copy(&out->arena, span_first(name, span_find_byte(name, TASK_ID_SEPARATOR))).ptr};
    }
    return true;
}

void remotes_free(struct remotes *remotes)
{
    fd_close(&remotes->runtime_folder);
    json_decref(remotes->listing);
    arena_free(&remotes->arena);
}

static size_t count_named(const struct remotes *remotes, const char *name, const struct remote **last)
{
    size_t count = 0;
    for (size_t i = 0; i < remotes->count; i++) {
        if (strcmp(remotes->items[i].task, name) != 0 && strcmp(remotes->items[i].socket, name) != 0)
            continue;
        *last = &remotes->items[i];
        count++;
    }
    return count;
}

bool remotes_find(struct remotes *remotes, const char *name, const struct remote **out, struct error *error)
{
    if (!remotes_list(remotes, error))
        return false;
    size_t count = count_named(remotes, name, out);
    return count == 1 || error_set(error, "use a name that `lychgate ps` lists", "%s running task is called \"%s\"",
                                   count ? "more than one" : "no", name);
}

const char *remotes_name(const struct remotes *remotes, const struct remote *remote)
{
    const struct remote *last;
    return count_named(remotes, remote->task, &last) == 1 ? remote->task : remote->socket;
}

struct conversation {
    struct leg *leg;
    unsigned status;
    struct buffer body;
    bool is_whole;
};

static void on_head(void *owner, struct http_head *head)
{
    ((struct conversation *)owner)->status = head->status;
}

static void on_data(void *owner, struct span bytes)
{
    struct conversation *conversation = owner;
    buffer_append(&conversation->body, bytes);
    if (buffer_size(&conversation->body) > ANSWER_MAX_BYTES)
        leg_close(&conversation->leg, ENDING_RESET);
}

static void on_end(void *owner, UNUSED struct http_fields *trailers)
{
    struct conversation *conversation = owner;
    conversation->is_whole = true;
    leg_close(&conversation->leg, ENDING_CLEAN);
}

static void on_failed(void *owner, UNUSED const struct leg_failure *failure)
{
    leg_close(&((struct conversation *)owner)->leg, ENDING_RESET);
}

static void pass_over(UNUSED void *owner)
{
}

static void on_closed(UNUSED void *owner, UNUSED const struct error *error)
{
}

static const struct leg_listener leg_listener = {on_head, on_data, on_end, pass_over, on_failed};
static const struct connection_listener connection_listener = {.available = pass_over, .closed = on_closed};

/* Takes `fd`. Shutting it at the end makes the stream, which would linger, free itself. */
static void converse(int fd, const struct http_head *head, struct span body, unsigned patience_s,
                     struct conversation *conversation)
{
    struct loop loop = {.events = memory_require(event_base_new())};
    struct stream *stream = stream_new(&loop, fd, NULL, NULL);
    struct connection *connection = http1_connection_new(stream, &connection_listener, NULL);
    conversation->leg = connection->open_leg(connection);
    stream_set_idle_limit(stream, patience_s * 1000ULL);
    leg_listen(conversation->leg, &leg_listener, conversation);
    leg_send_head(conversation->leg, head);
    leg_send_data(conversation->leg, body);
    leg_send_end(conversation->leg, NULL);
    while (conversation->leg)
        event_base_loop(loop.events, EVLOOP_ONCE);
    shutdown(fd, SHUT_RDWR);
    event_base_dispatch(loop.events);
    event_base_free(loop.events);
    loop_release(&loop);
}

static bool read_answer(const struct remote *remote, const struct conversation *conversation, json_t **out,
                        struct error *error)
{
    struct span text = buffer_view(&conversation->body);
    *out = conversation->is_whole ? json_loadb(text.ptr, text.len, JSON_ALLOW_NUL, NULL) : NULL;
    if (!json_is_object(*out) && remote->gateway)
        return error_set(error, "see that `lychgate serve` is well", "the gateway at %s does not answer",
                         remote->gateway);
    if (!json_is_object(*out))
        return error_set(error,
                         "if it is suspended, let it go on; it also ignores other network namespaces than its own",
                         "the task %s does not answer", remote->task);
    const json_t *failure = json_object_get(*out, "error");
    return conversation->status == 200 ||
           error_set(error, member_text(failure, "fix"), "%s", member_text(failure, "message"));
}

bool remote_call(const struct remote *remote, struct remote_call call, json_t **out, struct error *error)
{
    CLEANUP(memory_free) char *json = json_dumps(call.body, JSON_COMPACT);
    json_decref(call.body);
    int fd = remote->gateway ? unix_socket_dial_gateway(remote->gateway, error)
                             : runtime_folder_connect(remote->runtime_folder, remote->socket);
    if (fd < 0)
        return !remote->gateway && error_set_errno(error, NULL, "cannot reach the task %s", remote->task);

    CLEANUP(arena_free) struct arena arena = {0};
    struct span body = span_view_string(json), path = span_view_string(call.path);
    struct http_head head = {.method = span_view_string(call.method), .body = HTTP_BODY_SIZED, .body_bytes = body.len};
    head.target =
        span_starts_with(path, SPAN("/v1"))
            ? path
            : arena_printf(&arena, "/v1/tasks/%s%s", remote->gateway ? remote->socket : remote->task, call.path);
    http_fields_add(&head.fields, &arena, SPAN("Host"), SPAN("lychgate"));
    http_fields_add(&head.fields, &arena, SPAN("Content-Length"), arena_printf(&arena, "%zu", body.len));
    struct conversation conversation = {0};
    converse(fd, &head, body,
             call.patience_s   ? call.patience_s
             : remote->gateway ? GATEWAY_PATIENCE_S
                               : USUAL_PATIENCE_S,
             &conversation);
    bool is_done = read_answer(remote, &conversation, out, error);
    buffer_free(&conversation.body);
    return is_done;
}

void remote_append_request(struct buffer *out, const json_t *request)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    denials_append_attempt(&text, request, SIZE_MAX);
    text_append_printable(out, buffer_view(&text));
}
