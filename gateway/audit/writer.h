/* Writes one task's audit records: chained by SHA-256, collected in memory, and appended a batch at a time.
 *
 *     struct buffer *record = audit_begin(writer, "dns");
 *     emit_span(record, "host", host_view(host));
 *     uint64_t seq = audit_end(writer);
 */
#pragma once

#include "base/chain.h"
#include "base/emit.h"
#include "base/error.h"

struct audit_writer;

/* `fd` is open for appending and stays the caller's. The first record continues `chain`. */
struct audit_writer *audit_writer_new(int fd, const char *task, const struct chain *chain);

/* Drops what was not flushed. */
void audit_writer_free(struct audit_writer **writer);

/* Starts a record with the fields that all have. Add the event's own to the buffer with base/emit.h, and end the record
 * before any other call on this writer. */
struct buffer *audit_begin(struct audit_writer *writer, const char *event);

/* Gives the record's `seq`. */
uint64_t audit_end(struct audit_writer *writer);

/* Appends the ended records with one write, so tasks that share a log never split each other's lines. It costs nothing
 * when there are none. After one failure every later call fails too, since the chain has a gap. */
MUST_USE bool audit_flush(struct audit_writer *writer, struct error *error);

/* Of all the records that it has ended. */
uint64_t audit_writer_bytes(const struct audit_writer *writer);

/* Where the chain stands after the last ended record. */
const struct chain *audit_writer_chain(const struct audit_writer *writer);

/* For readers: how every record of `task` starts, and how the record that continues `chain` ends. */
void audit_append_opening(struct buffer *out, const char *task);
void audit_append_closing(struct buffer *out, const struct chain *chain);

/* The record that ends `line`, where it may stand behind what is left of a torn one. Records begin with `opening`. */
struct span audit_skip_torn(struct span line, struct span opening);

/* The name of a record's event, found without parsing it. */
struct span audit_view_event(struct span record);
