#include "gateway/keeper/token_fetch.h"

#include "base/memory.h"
#include "gateway/net/dialer.h"
#include "gateway/net/fetch.h"

enum { LIMIT_S = 20, BODY_MAX_BYTES = 64 << 10 };

struct wait {
    struct loop loop;
    struct dialer dialer;
    struct leg *leg;
    struct arena *arena;
    struct grant_answer *answer;
    struct buffer body;
    struct error *error;
    bool is_unframed, is_whole;
};

static void stop(struct wait *wait)
{
    leg_close(&wait->leg, ENDING_RESET);
    event_base_loopbreak(wait->loop.events);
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
    error_set(wait->error, "check the token endpoint's URL", "the token server sent more than %d bytes",
              BODY_MAX_BYTES);
    stop(wait);
}

static void on_end(void *owner, UNUSED struct http_fields *trailers)
{
    struct wait *wait = owner;
    wait->answer->body = buffer_view(&wait->body);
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

static const struct leg_listener listener = {on_head, on_data, on_end, on_drained, on_failed};

bool token_fetch(const struct token_request *request, const struct upstream_names *names,
                 const struct upstream_access *access, struct arena *arena, struct grant_answer *out,
                 struct error *error)
{
    struct wait *wait = arena_alloc(arena, 1, sizeof *wait);
    *wait = (struct wait){.loop.events = memory_require(event_base_new()),
                          .dialer.loop = &wait->loop,
                          .arena = arena,
                          .answer = out,
                          .error = error};
    if (!dialer_set_up(&wait->dialer, names, access, ROOTS_ON_DEMAND, arena, error))
        return false;
    const struct service_url *url = &request->url;
    struct origin origin = {.host = url->host, .port = url->port, .is_tls = url->is_tls, .may_resolve_remotely = true};
    wait->leg = fetch_start(pool_new(&wait->dialer), &origin, &request->head, &listener, wait);
    leg_send_data(wait->leg, request->body);
    leg_send_end(wait->leg, NULL);

    error_set(error, "try again later", "%s gave no token within %d seconds", url->host.text, LIMIT_S);
    event_base_loopexit(wait->loop.events, &(struct timeval){.tv_sec = LIMIT_S});
    event_base_dispatch(wait->loop.events);
    return wait->is_whole;
}
