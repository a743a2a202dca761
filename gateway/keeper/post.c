#include "gateway/keeper/post.h"

#include "gateway/net/fetch.h"

enum { BODY_MAX_BYTES = 64 << 10 };

struct wait {
    const struct post *post;
    struct leg *leg; /* NULL once the wait is over */
    struct arena *arena;
    struct post_answer *answer;
    struct buffer body;
    struct error *error;
    bool is_unframed, is_whole;
};

static void stop(struct wait *wait)
{
    leg_close(&wait->leg, ENDING_RESET);
}

static void on_head(void *owner, struct http_head *head)
{
    struct wait *wait = owner;
    wait->is_unframed = head->ends_with_connection;
    wait->answer->status = head->status;
    wait->answer->date = arena_copy(wait->arena, http_fields_value(&head->fields, SPAN("Date")));
}

static void on_data(void *owner, struct span bytes)
{
    struct wait *wait = owner;
    buffer_append(&wait->body, bytes);
    if (buffer_size(&wait->body) <= BODY_MAX_BYTES)
        return;
    error_set(wait->error, "check the URL", "%s sent more than %d bytes", wait->post->url->host.text, BODY_MAX_BYTES);
    stop(wait);
}

static void on_end(void *owner, UNUSED struct http_fields *trailers)
{
    struct wait *wait = owner;
    wait->answer->body = arena_copy(wait->arena, buffer_view(&wait->body));
    wait->is_whole = true;
    stop(wait);
}

static void on_drained(UNUSED void *owner)
{
}

static void on_failed(void *owner, const struct leg_failure *failure)
{
    struct wait *wait = owner;
    /* Many servers end such a body without close_notify. A cut one is not JSON. */
    if (wait->is_unframed && failure->ending == ENDING_RAGGED) {
        on_end(wait, NULL);
        return;
    }
    *wait->error = *failure->error;
    stop(wait);
}

static void on_deadline(UNUSED int fd, UNUSED short what, void *owner)
{
    struct wait *wait = owner;
    error_set(wait->error, "try again later", "%s gave no answer within %d seconds", wait->post->url->host.text,
              wait->post->limit_s);
    stop(wait);
}

static const struct leg_listener listener = {on_head, on_data, on_end, on_drained, on_failed};

bool post_and_wait(struct loop *loop, struct pool *pool, const struct post *post, struct arena *arena,
                   struct post_answer *out, struct error *error)
{
    /* The pool learns which of its connections have closed since the last call. */
    event_base_loop(loop->events, EVLOOP_NONBLOCK);
    *out = (struct post_answer){0};
    struct wait wait = {post, .arena = arena, .answer = out, .error = error};
    const struct service_url *url = post->url;
    struct origin origin = {.host = url->host, .port = url->port, .is_tls = url->is_tls, .may_resolve_remotely = true};
    wait.leg = fetch_start(pool, &origin, post->head, &listener, &wait);
    leg_send_data(wait.leg, post->body);
    leg_send_end(wait.leg, NULL);

    CLEANUP(loop_event_free) struct event *deadline = loop_timer_new(loop, on_deadline, &wait);
    loop_run_after(deadline, post->limit_s * UINT64_C(1000));
    while (wait.leg)
        event_base_loop(loop->events, EVLOOP_ONCE);
    buffer_wipe(&wait.body);
    return wait.is_whole;
}
