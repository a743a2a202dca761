#include "gateway/keeper/process/outbox.h"

#include <errno.h>
#include <sys/socket.h>

#include "base/memory.h"

enum { MAX_UNSENT_BYTES = 16 << 20 };

static void give_up(struct outbox *outbox)
{
    shutdown(event_get_fd(outbox->writable), SHUT_RDWR);
    buffer_wipe(&outbox->unsent);
}

/* `first` is the parcel that the unsent bytes begin with, or NULL. */
static void flush(struct outbox *outbox, const struct parcel *first)
{
    ssize_t count = parcel_send_part(event_get_fd(outbox->writable), buffer_view(&outbox->unsent), first);
    if (count < 0 && (errno != EAGAIN || (first && first->fd_count)))
        give_up(outbox);
    else if (count == (ssize_t)buffer_size(&outbox->unsent))
        buffer_wipe(&outbox->unsent);
    else if (count > 0)
        buffer_consume(&outbox->unsent, count);
    if (buffer_size(&outbox->unsent))
        event_add(outbox->writable, NULL);
}

static void on_writable(UNUSED int fd, UNUSED short what, void *context)
{
    flush(context, NULL);
}

void outbox_open(struct outbox *outbox, struct event_base *events, int channel)
{
    outbox->writable = memory_require(event_new(events, channel, EV_WRITE, on_writable, outbox));
}

void outbox_send(struct outbox *outbox, const struct parcel *parcel)
{
    size_t waiting_bytes = buffer_size(&outbox->unsent);
    if (waiting_bytes > MAX_UNSENT_BYTES || (waiting_bytes && parcel->fd_count)) {
        give_up(outbox);
        return;
    }
    parcel_append_wire(&outbox->unsent, parcel);
    if (!waiting_bytes)
        flush(outbox, parcel);
}

void outbox_close(struct outbox *outbox)
{
    if (outbox->writable)
        event_free(outbox->writable);
    buffer_wipe(&outbox->unsent);
    outbox->writable = NULL;
}
