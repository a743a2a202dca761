/* Ends a stream that has been silent for too long, or whose peer has gone without a word. */
#include "gateway/net/stream_state.h"

#include <errno.h>

enum { PROBE_TRIES = 60 };

void stream_wake_by(struct stream *stream, uint64_t due_ms)
{
    if (due_ms >= stream->timer_due_ms)
        return;
    uint64_t now = stream_now_ms();
    stream->timer_due_ms = due_ms;
    loop_run_after(stream->timer, due_ms > now ? due_ms - now : 0);
}

/* A peer that has gone looks like one that only ended its output, until keep-alive probes draw a reset from it. */
static void probe_peer(struct stream *stream)
{
    int number = 0;
    getsockopt(stream->fd, SOL_SOCKET, SO_ERROR, &number, &(socklen_t){sizeof number});
    if (number || stream->output == OUTPUT_FAILED) {
        stream_fail(stream, ENDING_RESET, number ? number : ECONNRESET);
        return;
    }
    stream_wake_by(stream, stream_now_ms() + STREAM_PROBE_SECONDS * 1000);
    /* What a peer sent before an orderly close is still wanted, so no reset is drawn until that has been taken. */
    if (!stream->input_end || stream->owes_ending)
        return;
    stream_set_tcp_option(stream, TCP_KEEPIDLE, STREAM_PROBE_SECONDS);
    stream_set_tcp_option(stream, TCP_KEEPINTVL, STREAM_PROBE_SECONDS);
    stream_set_tcp_option(stream, TCP_KEEPCNT, PROBE_TRIES);
    setsockopt(stream->fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
}

void stream_on_timer(UNUSED int fd, UNUSED short what, void *context)
{
    struct stream *stream = context;
    bool is_lingering = !stream->listener && !stream->is_blocked;
    uint64_t due_ms = stream->active_ms + (is_lingering ? STREAM_LINGER_MS : stream->idle_limit_ms);
    stream->timer_due_ms = UINT64_MAX;
    if (stream_now_ms() < due_ms) {
        if (!stream_is_broken(stream) && (stream->input_end || (stream->watches_for_reset && !stream->is_polled)))
            probe_peer(stream);
        stream_wake_by(stream, stream->listener || is_lingering ? due_ms : stream_now_ms() + STREAM_LINGER_MS);
    } else if (is_lingering) {
        stream_destroy(stream); /* with no reset, as the kernel may still hold output */
    } else {
        stream_fail(stream, ENDING_TIMEOUT, ETIMEDOUT);
    }
}
