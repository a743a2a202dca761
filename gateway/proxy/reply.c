#include "gateway/proxy/reply.h"

#include "gateway/proxy/base_url.h"

void reply_init(struct reply *reply, struct proxy *proxy, struct leg *from, struct leg *to, struct account *account,
                const struct scrub_patterns *secrets)
{
    *reply = (struct reply){.proxy = proxy,
                            .from = from,
                            .to = to,
                            .account = account,
                            .filter = secrets ? response_filter_new(secrets) : NULL};
}

static void record_hits(struct reply *reply)
{
    size_t credential;
    uint64_t count;
    while (reply->filter && response_filter_next_hit(reply->filter, &credential, &count)) {
        struct buffer *record = journal_begin(&reply->proxy->journal, "scrub");
        emit_number(record, "of", reply->account->seq);
        emit_span(record, "host", reply->host);
        emit_string(record, "credential", reply->proxy->policy->credentials[credential].name);
        emit_number(record, "count", count);
        journal_end(&reply->proxy->journal);
    }
}

void reply_free(struct reply *reply)
{
    record_hits(reply);
    response_filter_free(&reply->filter);
    usage_free(&reply->usage);
    loop_event_free(&reply->silence);
    buffer_free(&reply->backlog);
}

bool reply_head(struct reply *reply, struct http_head *head, struct error *error)
{
    /* It would only send the client to try HTTP/3, which is refused. */
    http_fields_remove(&head->fields, SPAN("Alt-Svc"));
    reply->comes_unframed = head->ends_with_connection;
    if (reply->usage && head->status >= 200)
        usage_read_head(reply->usage, head);
    if (reply->filter && !response_filter_head(reply->filter, head, &reply->to->arena, error))
        return false;
    record_hits(reply);
    /* Only now, or a secret that is a URL would no longer be found. */
    if (reply->base)
        base_url_adapt_response(reply->base, &head->fields, &reply->to->arena);
    reply->has_begun = head->status >= 200 || head->status == 101;
    reply->goes_unframed = head->ends_with_connection;
    if (reply->has_begun)
        reply->account->status = head->status;
    leg_send_head(reply->to, head);
    return true;
}

static bool send_on(struct reply *reply, struct span bytes)
{
    bool has_room = leg_send_data(reply->to, bytes);
    if (!has_room)
        leg_set_paused(reply->from, true);
    return has_room;
}

static void on_silence(UNUSED int fd, UNUSED short what, void *context)
{
    struct reply *reply = context;
    if (!reply->has_ended && response_filter_is_holding(reply->filter))
        send_on(reply, response_filter_flush(reply->filter));
}

/* Only the server's silence releases held bytes. If a client's slow reading did, it could fetch a secret in parts. */
static void watch_for_silence(struct reply *reply, bool is_reading)
{
    if (is_reading && response_filter_is_holding(reply->filter)) {
        if (!reply->silence)
            reply->silence = loop_timer_new(&reply->proxy->loop, on_silence, reply);
        loop_run_after(reply->silence, RESPONSE_FILTER_FLUSH_MS);
    } else if (reply->silence) {
        event_del(reply->silence);
    }
}

/* Stops early only when the client's leg is full, and then sets `has_backlog`. */
static bool filter(struct reply *reply, struct span *input, bool *has_room, struct error *error)
{
    struct filter_output output;
    do {
        if (!response_filter_step(reply->filter, input, &output, error))
            return false;
        *has_room = send_on(reply, output.first);
        *has_room &= send_on(reply, output.second);
    } while (output.has_more && *has_room);
    reply->has_backlog = output.has_more;
    record_hits(reply);
    return true;
}

bool reply_data(struct reply *reply, struct span bytes, struct error *error)
{
    if (reply->usage)
        usage_read(reply->usage, bytes);
    if (!reply->filter) {
        send_on(reply, bytes);
        return true;
    }
    bool has_room;
    if (!filter(reply, &bytes, &has_room, error))
        return false;
    buffer_append(&reply->backlog, bytes);
    watch_for_silence(reply, has_room);
    return true;
}

bool reply_resume(struct reply *reply, struct error *error)
{
    bool has_room = true;
    if (reply->has_backlog) {
        struct span input = buffer_view(&reply->backlog);
        if (!filter(reply, &input, &has_room, error))
            return false;
        buffer_consume(&reply->backlog, buffer_size(&reply->backlog) - input.len);
    }
    if (reply->filter && !reply->has_ended)
        watch_for_silence(reply, has_room);
    leg_set_paused(reply->from, !has_room);
    return true;
}

bool reply_end(struct reply *reply, struct http_fields *trailers, struct error *error)
{
    if (reply->filter) {
        struct span last;
        if (!response_filter_end(reply->filter, &last, error))
            return false;
        leg_send_data(reply->to, last);
        response_filter_trailers(reply->filter, trailers, &reply->to->arena);
    }
    leg_send_end(reply->to, trailers);
    reply->has_ended = reply->is_read_out = true;
    return true;
}

enum ending reply_cut(struct reply *reply, enum ending ending)
{
    if (!reply->has_begun || reply->has_ended)
        return ending;
    /* Many servers end such a body without close_notify. Its coding, or else the client, must judge if it is whole. */
    struct error error;
    struct span last = {0};
    if (ending != ENDING_RAGGED || !reply->comes_unframed)
        return ENDING_RESET;
    if (!reply->goes_unframed) {
        bool is_whole = reply->account->received_bytes && reply_end(reply, &(struct http_fields){0}, &error);
        return is_whole ? ENDING_CLEAN : ENDING_RESET;
    }
    if (reply->filter && !response_filter_end(reply->filter, &last, &error))
        return ENDING_RESET;
    leg_send_data(reply->to, last);
    reply->is_read_out = true;
    return ENDING_RAGGED;
}
