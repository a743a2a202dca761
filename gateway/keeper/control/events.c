#include "gateway/keeper/control/events.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/encoding.h"
#include "base/memory.h"
#include "base/text.h"
#include "gateway/audit/record.h"

enum {
    TICK_MS = 100,
    TICKS_PER_COMMENT = 50, /* a write is also what shows that a reader has gone */
    MAX_BACKLOG_BYTES = 1 << 20,
    MAX_READERS_PER_CLIENT = 64,
};

struct reader {
    struct events *events;
    struct call *call;
    struct span task;     /* empty for all */
    size_t backlog_bytes; /* written since the leg became full */
    uint64_t missed_count;
    LIST_ENTRY(reader) in_events;
};

static void send_text(struct reader *reader, struct span text)
{
    if (!leg_send_data(reader->call->leg, text))
        reader->backlog_bytes += text.len;
}

static void tell_of_missed(struct reader *reader)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    if (reader->missed_count)
        buffer_printf(&text, "event: dropped\ndata: {\"event\":\"dropped\",\"count\":%" PRIu64 "}\n\n",
                      reader->missed_count);
    reader->missed_count = 0;
    send_text(reader, buffer_view(&text));
}

static void let_go(struct reader *reader)
{
    LIST_REMOVE(reader, in_events);
    if (LIST_EMPTY(&reader->events->readers))
        loop_event_free(&reader->events->tick);
    if (reader->call->leg)
        tell_of_missed(reader);
    call_end_stream(reader->call);
    free(reader);
}

static void on_changed(void *context, struct call *call)
{
    struct reader *reader = context;
    reader->backlog_bytes = 0;
    if (call->leg)
        tell_of_missed(reader);
    else
        let_go(reader);
}

/* A task looks at its log only once a second by itself. */
static void follow_tasks(const struct events *events)
{
    const struct entry *entry;
    TAILQ_FOREACH (entry, events->roster, in_roster)
        task_follow(entry->task);
}

static void on_tick(UNUSED int fd, UNUSED short what, void *context)
{
    struct events *events = context;
    follow_tasks(events);
    events->tick_count++;
    struct reader *reader;
    LIST_FOREACH (reader, &events->readers, in_events)
        if (events->tick_count % TICKS_PER_COMMENT == 0 && !reader->backlog_bytes)
            send_text(reader, SPAN(":\n\n"));
    loop_run_after(events->tick, TICK_MS);
}

static bool read_query(struct call *call, struct span *task, struct error *error)
{
    struct span query = call->query;
    if (query.len && (!span_drop_prefix(&query, SPAN("task=")) || span_has_byte(query, '&')))
        return error_set(error, "write ?task=ID, or nothing", "the query has an unknown parameter");
    CLEANUP(buffer_free) struct buffer decoded = {0};
    percent_decode(&decoded, query);
    *task = arena_copy(&call->arena, buffer_view(&decoded));
    return true;
}

static size_t count_readers(const struct events *events, const struct api_client *client)
{
    size_t count = 0;
    const struct reader *reader;
    LIST_FOREACH (reader, &events->readers, in_events)
        count += strcmp(reader->call->client.key, client->key) == 0;
    return count;
}

void events_subscribe(struct events *events, struct call *call)
{
    struct error error;
    struct span task = {0};
    if (!read_query(call, &task, &error)) {
        call_fail(call, STATUS_BAD_REQUEST, &error);
        return;
    }
    if (count_readers(events, &call->client) == MAX_READERS_PER_CLIENT) {
        error_set(&error, "read all your tasks' events from one", "a client can have at most %d streams of events open",
                  MAX_READERS_PER_CLIENT);
        call_fail(call, STATUS_TOO_MANY, &error);
        return;
    }
    if (!events->tick) {
        follow_tasks(events);
        events->tick = loop_timer_new(events->loop, on_tick, events);
        loop_run_after(events->tick, TICK_MS);
    }
    struct reader *reader = memory_new(sizeof *reader);
    *reader = (struct reader){events, call, .task = task};
    LIST_INSERT_HEAD(&events->readers, reader, in_events);
    call_begin_stream(call, "text/event-stream", on_changed, reader);
    send_text(reader, SPAN(":\n\n"));
}

static bool wants(const struct reader *reader, const struct entry *entry)
{
    return entry_is_seen_by(entry, &reader->call->client) &&
           (!reader->task.len || span_equal(reader->task, span_view_string(entry->id)) ||
            span_equal(reader->task, span_view_string(entry->outcome->task)));
}

static bool append_event(struct buffer *out, const struct entry *entry, struct span line)
{
    CLEANUP(record_free) struct record record = {0};
    /* JSON allows a carriage return between values, and with one a subverted proxy could forge another task's event. */
    if (span_has_byte(line, '\r') || !record_parse(&record, line))
        return false;
    struct span name = record_text(&record, "event");
    if (!name.len || !text_is_name(name))
        return false;
    buffer_printf(out, "event: %.*s\nid: %s/%" PRIu64 "\ndata: %.*s\n\n", SPAN_ARG(name), entry->id,
                  record_number(&record, "seq"), SPAN_ARG(line));
    return true;
}

void events_publish(struct events *events, const struct entry *entry, struct span line)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    struct reader *reader;
    LIST_FOREACH (reader, &events->readers, in_events) {
        if (!wants(reader, entry))
            continue;
        if (reader->backlog_bytes > MAX_BACKLOG_BYTES) {
            reader->missed_count++;
            events->dropped_count++;
        } else if (buffer_size(&text) || append_event(&text, entry, line)) {
            send_text(reader, buffer_view(&text));
        }
    }
}

void events_review(struct events *events, bool (*keeps)(void *context, struct call *call), void *context)
{
    struct reader *next = LIST_FIRST(&events->readers);
    for (struct reader *reader; (reader = next);) {
        next = LIST_NEXT(reader, in_events);
        if (!keeps || !keeps(context, reader->call))
            let_go(reader);
    }
}
