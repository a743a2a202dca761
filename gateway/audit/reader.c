#include "gateway/audit/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "gateway/audit/writer.h"

enum { READ_BYTES = 256 << 10 };

bool audit_reader_open(const char *path, struct audit_reader *out, struct error *error)
{
    *out = (struct audit_reader){.path = path, .fd = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC)};
    return out->fd >= 0 || error_set_errno(error, "name an audit log that you can read", "cannot open %s", path);
}

static bool read_more(struct audit_reader *reader)
{
    if (buffer_size(&reader->unread) > AUDIT_LINE_MAX_BYTES) {
        reader->failure = EMSGSIZE;
        return false;
    }
    size_t room = AUDIT_LINE_MAX_BYTES + 1 - buffer_size(&reader->unread);
    room = room < READ_BYTES ? room : READ_BYTES;
    ssize_t count = read(reader->fd, buffer_reserve(&reader->unread, room), room);
    if (count < 0)
        reader->failure = errno;
    buffer_commit(&reader->unread, count > 0 ? count : 0);
    return count > 0;
}

bool audit_reader_next_line(struct audit_reader *reader)
{
    size_t searched = 0, found;
    while ((found = span_find_byte(span_skip(buffer_view(&reader->unread), searched), '\n')) == SPAN_NOT_FOUND) {
        searched = buffer_size(&reader->unread);
        if (!read_more(reader))
            break;
    }
    bool is_whole = found != SPAN_NOT_FOUND;
    struct span line = span_first(buffer_view(&reader->unread), is_whole ? searched + found : searched);
    if (!is_whole && (!line.len || reader->is_live || reader->failure))
        return false;
    buffer_consume(&reader->unread, line.len + is_whole);
    reader->line_number++;
    reader->lacks_newline = !is_whole;
    reader->is_damaged = !record_parse(&reader->record, line);
    reader->has_record =
        !reader->is_damaged || record_parse(&reader->record, audit_skip_torn(line, SPAN("{\"v\":1,\"task\":")));
    reader->record_count += reader->has_record;
    reader->damaged_count += reader->is_damaged;
    return true;
}

bool audit_reader_next_record(struct audit_reader *reader)
{
    while (audit_reader_next_line(reader))
        if (reader->has_record)
            return true;
    return false;
}

bool audit_reader_check(const struct audit_reader *reader, struct error *error)
{
    if (reader->failure == EMSGSIZE)
        return error_set(error, "name an audit log", "%s has a line of over 64 MiB", reader->path);
    errno = reader->failure;
    return !errno || error_set_errno(error, "name an audit log", "cannot read %s", reader->path);
}

bool audit_reader_check_records(const struct audit_reader *reader, struct error *error)
{
    return audit_reader_check(reader, error) &&
           (reader->record_count || !reader->damaged_count ||
            error_set(error, "name an audit log", "%s holds no record", reader->path));
}

void audit_reader_close(struct audit_reader *reader)
{
    fd_close(&reader->fd);
    buffer_free(&reader->unread);
    record_free(&reader->record);
}
