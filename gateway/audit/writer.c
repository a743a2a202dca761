#include "gateway/audit/writer.h"

#include <errno.h>
#include <time.h>

#include "base/clock.h"
#include "base/encoding.h"
#include "base/file.h"
#include "base/memory.h"
#include "gateway/audit/digest.h"

enum { FORMAT_VERSION = 1, MICROSECONDS = 1000000 };

struct audit_writer {
    int fd;
    int failure; /* errno of the write that failed */
    struct chain chain;
    struct buffer opening, batch;
    size_t record_offset; /* in `batch` */
    uint64_t total_bytes;
    time_t second; /* which `stamp` spells */
    char stamp[sizeof "2000-01-01T00:00:00.000000Z"];
};

void audit_append_opening(struct buffer *out, const char *task)
{
    emit_object(out, NULL);
    emit_number(out, "v", FORMAT_VERSION);
    emit_string(out, "task", task);
}

void audit_append_closing(struct buffer *out, const struct chain *chain)
{
    buffer_append(out, SPAN(",\"prev\":\""));
    hex_encode(out, (struct span){chain->prev, CHAIN_HASH_BYTES});
    buffer_append(out, SPAN("\"}"));
}

/* Quotes within a string are escaped, so a workload cannot make an opening appear. */
struct span audit_skip_torn(struct span line, struct span opening)
{
    for (struct span rest = span_skip(line, 1); rest.len; rest = span_skip(rest, 1)) {
        rest = span_skip(rest, span_find_byte(rest, '{'));
        if (span_starts_with(rest, opening))
            line = rest;
    }
    return line;
}

/* No field before it holds a comma. */
struct span audit_view_event(struct span record)
{
    for (struct span field; span_next(&record, ',', &field);)
        if (span_drop_prefix(&field, SPAN("\"event\":\"")))
            return span_first(field, span_find_byte(field, '"'));
    return SPAN("");
}

struct audit_writer *audit_writer_new(int fd, const char *task, const struct chain *chain)
{
    struct audit_writer *writer = memory_new(sizeof *writer);
    *writer = (struct audit_writer){.fd = fd, .chain = *chain, .second = -1};
    audit_append_opening(&writer->opening, task);
    /* gmtime_r reads the time zone's file on first use, which a confined process can no longer do. */
    tzset();
    return writer;
}

void audit_writer_free(struct audit_writer **writer)
{
    if (*writer) {
        buffer_free(&(*writer)->opening);
        buffer_free(&(*writer)->batch);
    }
    memory_free(writer);
}

static struct span view_time(struct audit_writer *writer)
{
    uint64_t now_us = clock_wall_us();
    time_t second = (time_t)(now_us / MICROSECONDS);
    if (second != writer->second) {
        writer->second = second;
        strftime(writer->stamp, sizeof writer->stamp, "%FT%T.000000Z", gmtime_r(&second, &(struct tm){0}));
    }
    for (char *digit = &writer->stamp[sizeof writer->stamp - 3]; *digit != '.'; digit--, now_us /= 10)
        *digit = (char)('0' + now_us % 10);
    return (struct span){writer->stamp, sizeof writer->stamp - 1};
}

struct buffer *audit_begin(struct audit_writer *writer, const char *event)
{
    struct buffer *batch = &writer->batch;
    writer->record_offset = buffer_size(batch);
    buffer_append(batch, buffer_view(&writer->opening));
    emit_number(batch, "seq", writer->chain.seq);
    emit_span(batch, "time", view_time(writer));
    emit_string(batch, "event", event);
    return batch;
}

uint64_t audit_end(struct audit_writer *writer)
{
    struct buffer *batch = &writer->batch;
    audit_append_closing(batch, &writer->chain);
    audit_chain_advance(&writer->chain, span_skip(buffer_view(batch), writer->record_offset));
    buffer_append_byte(batch, '\n');
    writer->total_bytes += buffer_size(batch) - writer->record_offset;
    return writer->chain.seq - 1;
}

bool audit_flush(struct audit_writer *writer, struct error *error)
{
    if (!writer->failure && !fd_write_all(writer->fd, buffer_view(&writer->batch)))
        writer->failure = errno;
    buffer_clear(&writer->batch);
    if (!writer->failure)
        return true;
    errno = writer->failure;
    return error_set_errno(error, "make room for it", "cannot write the audit log");
}

uint64_t audit_writer_bytes(const struct audit_writer *writer)
{
    return writer->total_bytes;
}

const struct chain *audit_writer_chain(const struct audit_writer *writer)
{
    return &writer->chain;
}
