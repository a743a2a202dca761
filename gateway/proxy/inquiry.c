#include "gateway/proxy/inquiry.h"

#include "base/memory.h"

enum { ANSWER_MAX_BYTES = 256 * 1024, NO_ANSWER = 502 };

/* One step in each call from the loop, since the listener may close the leg in any of them. */
enum step { STEP_HEAD, STEP_DATA, STEP_END, STEP_WAIT, STEP_CLOSED };

struct inquiry {
    struct leg leg;
    struct event *event;
    enum step step;
    struct http_head head;
    struct span body;
    inquiry_done *done;
    void *owner;

    unsigned status;
    struct buffer answer;
    bool is_whole;
};

static struct inquiry *from_leg(struct leg *leg)
{
    return CONTAINER_OF(leg, struct inquiry, leg);
}

static void inquiry_free(struct inquiry *inquiry)
{
    loop_event_free(&inquiry->event);
    buffer_free(&inquiry->answer);
    arena_free(&inquiry->leg.arena);
    memory_free(&inquiry);
}

static void on_step(UNUSED int fd, UNUSED short what, void *context)
{
    struct inquiry *inquiry = context;
    struct leg *leg = &inquiry->leg;
    enum step step = inquiry->step;
    if (step == STEP_CLOSED) {
        bool is_usable = inquiry->is_whole && buffer_size(&inquiry->answer) <= ANSWER_MAX_BYTES;
        inquiry->done(inquiry->owner, is_usable ? inquiry->status : NO_ANSWER, buffer_view(&inquiry->answer));
        inquiry_free(inquiry);
        return;
    }
    if (++inquiry->step != STEP_WAIT)
        loop_run_soon(inquiry->event);
    if (step == STEP_HEAD)
        leg->listener->head(leg->owner, &inquiry->head);
    else if (step == STEP_DATA)
        leg->listener->data(leg->owner, inquiry->body);
    else
        leg->listener->end(leg->owner, &(struct http_fields){0});
}

static void send_head(struct leg *leg, const struct http_head *head)
{
    from_leg(leg)->status = head->status;
}

static bool send_data(struct leg *leg, struct span bytes)
{
    struct buffer *answer = &from_leg(leg)->answer;
    if (buffer_size(answer) <= ANSWER_MAX_BYTES)
        buffer_append(answer, bytes);
    return true;
}

static void send_end(struct leg *leg, UNUSED const struct http_fields *trailers)
{
    from_leg(leg)->is_whole = true;
}

/* The body is small, and comes in one piece. */
static void set_paused(UNUSED struct leg *leg, UNUSED bool is_paused)
{
}

static void close_leg(struct leg *leg, UNUSED enum ending cut)
{
    from_leg(leg)->step = STEP_CLOSED;
    loop_run_soon(from_leg(leg)->event);
}

static const struct leg_ops ops = {send_head, send_data, send_end, set_paused, close_leg};

struct leg *inquiry_new(struct loop *loop, const struct http_head *like, struct span body, inquiry_done *done,
                        void *owner)
{
    static const struct span kept_names[] = {SPAN_INIT("Host"), SPAN_INIT("Authorization")};
    struct inquiry *inquiry = memory_new(sizeof *inquiry);
    struct arena *arena = &inquiry->leg.arena;
    *inquiry = (struct inquiry){.leg.ops = &ops, .done = done, .owner = owner};
    inquiry->body = arena_copy(arena, body);
    inquiry->head = (struct http_head){SPAN("POST"), arena_copy(arena, like->target), .body = HTTP_BODY_SIZED,
                                       .body_bytes = body.len};
    struct http_fields *fields = &inquiry->head.fields;
    for (size_t i = 0; i < COUNT(kept_names); i++)
        if (http_fields_find(&like->fields, kept_names[i]))
            http_fields_add(fields, arena, kept_names[i],
                            arena_copy(arena, http_fields_value(&like->fields, kept_names[i])));
    http_fields_add(fields, arena, SPAN("User-Agent"), SPAN("lychgate"));
    http_fields_add(fields, arena, SPAN("Content-Type"), SPAN("application/json"));
    http_fields_add(fields, arena, SPAN("Content-Length"), arena_printf(arena, "%zu", body.len));
    inquiry->event = loop_timer_new(loop, on_step, inquiry);
    loop_run_soon(inquiry->event);
    return &inquiry->leg;
}

void inquiry_cancel(struct leg **leg)
{
    if (!*leg)
        return;
    struct inquiry *inquiry = from_leg(*leg);
    *leg = NULL;
    struct error error;
    error_set(&error, NULL, "the answer is no longer needed");
    if (inquiry->step != STEP_CLOSED)
        inquiry->leg.listener->failed(inquiry->leg.owner, &(struct leg_failure){LEG_BROKEN, .error = &error});
    inquiry_free(inquiry);
}
