#include "gateway/proxy/upload.h"

enum { TASK_MAX_HELD_BYTES = 64 << 20, SLICE_BYTES = 64 * 1024 };

void upload_invite(struct upload *upload, struct http_head *request)
{
    if (!span_equal_nocase(http_fields_value(&request->fields, SPAN("Expect")), SPAN("100-continue")))
        return;
    http_fields_remove(&request->fields, SPAN("Expect"));
    leg_send_head(upload->from, &(struct http_head){.status = 100, .phrase = SPAN("Continue")});
}

static void leave_stalled(struct upload *upload)
{
    if (upload->is_stalled)
        LIST_REMOVE(upload, in_stalled);
    upload->is_stalled = false;
}

static bool may_go_on(struct upload *upload)
{
    struct uploads *all = upload->all;
    if (all->held_bytes > TASK_MAX_HELD_BYTES && !all->favoured)
        all->favoured = upload;
    return all->held_bytes <= TASK_MAX_HELD_BYTES || all->favoured == upload;
}

static void hold(struct upload *upload, struct span bytes)
{
    struct uploads *all = upload->all;
    buffer_append(&upload->held, bytes);
    upload->counted_bytes += bytes.len;
    all->held_bytes += bytes.len;
    if (!upload->is_stalled && !may_go_on(upload)) {
        upload->is_stalled = true;
        LIST_INSERT_HEAD(&all->stalled, upload, in_stalled);
        leg_set_paused(upload->from, true);
    }
}

void upload_free(struct upload *upload)
{
    struct uploads *all = upload->all;
    if (!upload->counted_bytes)
        return;
    buffer_free(&upload->held);
    leave_stalled(upload);
    all->held_bytes -= upload->counted_bytes;
    upload->counted_bytes = 0;
    if (all->favoured == upload)
        all->favoured = NULL;
    for (struct upload *other; (other = LIST_FIRST(&all->stalled)) && may_go_on(other);) {
        leave_stalled(other);
        leg_set_paused(other->from, false);
    }
}

static bool send_on(struct upload *upload, struct span bytes)
{
    upload->account->sent_bytes += bytes.len;
    return leg_send_data(upload->to, bytes);
}

void upload_data(struct upload *upload, struct span bytes)
{
    if (!upload->to)
        hold(upload, bytes);
    else if (!send_on(upload, bytes))
        leg_set_paused(upload->from, true);
}

static void send_end_if_due(struct upload *upload)
{
    if (!upload->has_ended || upload->has_sent_end || !upload->to || buffer_size(&upload->held))
        return;
    leg_send_end(upload->to, &upload->trailers);
    upload->has_sent_end = true;
}

void upload_end(struct upload *upload, const struct http_fields *trailers)
{
    upload->has_ended = true;
    upload->trailers = *trailers;
    send_end_if_due(upload);
}

void upload_resume(struct upload *upload)
{
    bool has_room = true;
    while (has_room && buffer_size(&upload->held)) {
        struct span slice = span_first(buffer_view(&upload->held), SLICE_BYTES);
        has_room = send_on(upload, slice);
        buffer_consume(&upload->held, slice.len);
    }
    if (!buffer_size(&upload->held))
        upload_free(upload);
    send_end_if_due(upload);
    /* A client that has sent everything is still read, to see it leave. */
    leg_set_paused(upload->from, !has_room && !upload->has_ended);
}

void upload_release(struct upload *upload, struct leg *to)
{
    upload->to = to;
    leave_stalled(upload);
    upload_resume(upload);
}
