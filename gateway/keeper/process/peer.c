#include "gateway/keeper/process/peer.h"

#include "base/memory.h"

static void on_readable(int fd, UNUSED short what, void *context)
{
    struct peer *peer = context;
    if (peer->is_done) {
        event_del(peer->readable);
        peer->on_done(peer->context);
        return;
    }
    peer->incoming.refuses_fds = peer->refuses_fds;
    enum parcel_status status = parcel_poll(fd, peer->max_parcel_bytes, &peer->incoming);
    if (status == PARCEL_CLOSED)
        peer_lose(peer, peer->process.pid ? NULL : "has gone");
    if (status != PARCEL_READY)
        return;
    bool has_more = peer->hear(peer, &peer->incoming);
    parcel_free(&peer->incoming);
    if (!has_more)
        peer_finish(peer);
}

void peer_watch(struct peer *peer, struct event_base *events, void (*on_done)(void *context), void *context)
{
    peer->on_done = on_done;
    peer->context = context;
    if (peer->readable)
        return;
    peer->readable = memory_require(event_new(events, peer->process.channel, EV_READ | EV_PERSIST, on_readable, peer));
    if (peer->is_done)
        event_active(peer->readable, EV_READ, 0);
    else if (peer->process.channel >= 0 && event_add(peer->readable, NULL) < 0)
        peer_lose(peer, "cannot be watched");
}

void peer_finish(struct peer *peer)
{
    if (!peer->is_done && peer->readable)
        event_active(peer->readable, EV_READ, 0);
    peer->is_done = true;
}

void peer_lose(struct peer *peer, const char *how)
{
    int status = child_kill(&peer->process);
    error_set(&peer->failure, "run the task again; if nothing else ended that process, report this as a bug",
              "the task was stopped, since its %s %s", peer->role, how ? how : child_describe(status).text);
    peer_finish(peer);
}

void peer_close(struct peer *peer)
{
    if (peer->readable)
        event_free(peer->readable);
    peer->readable = NULL;
    child_close(&peer->process);
    parcel_free(&peer->incoming);
}
