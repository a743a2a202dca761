/* Reads a log from start to end, a line at a time, in memory that does not grow with the log. */
#pragma once

#include "base/error.h"
#include "gateway/audit/record.h"

/* A longer line is no record: the largest holds a command line, which the kernel bounds. */
enum { AUDIT_LINE_MAX_BYTES = 64 << 20 };

struct audit_reader {
    const char *path;
    int fd;
    int failure;  /* errno of the read that failed */
    bool is_live; /* set by the caller: a last line with no newline is still being written, so it is held back */
    struct buffer unread;
    uint64_t record_count, damaged_count;

    /* Of the last line that was given. */
    uint64_t line_number; /* from 1 */
    bool is_damaged;      /* it is something other than one whole record */
    bool lacks_newline;   /* so it is the last, and the log was cut within it */
    bool has_record;      /* a damaged line may end in one: another task's, which was written behind a torn one */
    struct record record;
};

#define AUDIT_READER_INIT ((struct audit_reader){.fd = -1})

/* `path` must outlive the reader. */
MUST_USE bool audit_reader_open(const char *path, struct audit_reader *out, struct error *error);

/* These give false at the end of the file, and may be called again once it has grown. */
MUST_USE bool audit_reader_next_line(struct audit_reader *reader);
MUST_USE bool audit_reader_next_record(struct audit_reader *reader);

/* Fails if what looked like the end was a failure to read. */
MUST_USE bool audit_reader_check(const struct audit_reader *reader, struct error *error);

/* The same, and fails too if there were lines but no record among them. */
MUST_USE bool audit_reader_check_records(const struct audit_reader *reader, struct error *error);

void audit_reader_close(struct audit_reader *reader);
