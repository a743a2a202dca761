#include "gateway/audit/follower.h"

#include <unistd.h>

#include "gateway/audit/digest.h"
#include "gateway/audit/reader.h"
#include "gateway/audit/writer.h"

enum { READ_BYTES = 64 << 10 };

struct audit_follower audit_follower_new(int fd, const char *task, const struct chain *chain)
{
    struct audit_follower follower = {.fd = fd, .chain = *chain};
    audit_append_opening(&follower.opening, task);
    audit_append_closing(&follower.closing, chain);
    return follower;
}

static bool next_line(struct audit_follower *follower, struct span *line)
{
    struct buffer *unread = &follower->unread;
    struct span rest;
    while (!span_split(buffer_view(unread), '\n', line, &rest)) {
        if (buffer_size(unread) > AUDIT_LINE_MAX_BYTES)
            buffer_clear(unread);
        ssize_t count = read(follower->fd, buffer_reserve(unread, READ_BYTES), READ_BYTES);
        if (count <= 0 && !buffer_size(unread))
            buffer_free(unread); /* a log may stand still for hours */
        if (count <= 0)
            return false;
        buffer_commit(unread, count);
    }
    buffer_consume(unread, line->len + 1);
    return true;
}

bool audit_follower_next(struct audit_follower *follower, struct span *record)
{
    struct span opening = buffer_view(&follower->opening);
    for (struct span line; next_line(follower, &line);) {
        if (!span_ends_with(line, buffer_view(&follower->closing)))
            continue;
        line = audit_skip_torn(line, opening);
        follower->event = audit_view_event(line);
        audit_chain_advance(&follower->chain, line);
        buffer_clear(&follower->closing);
        audit_append_closing(&follower->closing, &follower->chain);
        *record = line;
        return true;
    }
    return false;
}

void audit_follower_free(struct audit_follower *follower)
{
    buffer_free(&follower->opening);
    buffer_free(&follower->closing);
    buffer_free(&follower->unread);
}
