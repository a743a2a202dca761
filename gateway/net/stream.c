#include "gateway/net/stream.h"

#include <errno.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/wary.h"
#include "gateway/net/stream_state.h"

enum { FULL_BYTES = 64 * 1024 };

static void set_reset_on_close(struct stream *stream, bool resets)
{
    setsockopt(stream->fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = resets}, sizeof(struct linger));
}

void stream_destroy(struct stream *stream)
{
    loop_before_output(stream->loop);
    if (stream_is_broken(stream) != stream->loop->cuts_streams_at_exit)
        set_reset_on_close(stream, stream_is_broken(stream));
    stream_set_blocked(stream, false);
    event_free(stream->readable);
    event_free(stream->writable);
    event_free(stream->timer);
    (stream->refuses_fds ? wary_close : fd_close)(&stream->fd);
    tls_layer_free(&stream->tls);
    buffer_free(&stream->input);
    buffer_free(&stream->wire);
    free(stream->input_end);
    if (stream->gone)
        stream->gone(stream->gone_context);
    free(stream);
}

struct stream *stream_new(struct loop *loop, int fd, const struct stream_listener *listener, void *owner)
{
    struct stream *stream = memory_new(sizeof *stream);
    *stream = (struct stream){
        .loop = loop,
        .fd = fd,
        .listener = listener,
        .owner = owner,
        .readable = memory_require(event_new(loop->events, fd, EV_READ | EV_PERSIST, stream_on_readable, stream)),
        .writable = memory_require(event_new(loop->events, fd, EV_WRITE | EV_PERSIST, stream_on_service, stream)),
        .timer = loop_timer_new(loop, stream_on_timer, stream),
        .active_ms = stream_now_ms(),
        .timer_due_ms = UINT64_MAX,
    };
    stream_set_tcp_option(stream, TCP_NODELAY, 1);
    if (loop->cuts_streams_at_exit)
        set_reset_on_close(stream, true);
    stream_set_polled(stream, true);
    stream_set_idle_limit(stream, STREAM_IDLE_LIMIT_MS);
    return stream;
}

void stream_listen(struct stream *stream, const struct stream_listener *listener, void *owner)
{
    stream->listener = listener;
    stream->owner = owner;
    stream_set_idle_limit(stream, STREAM_IDLE_LIMIT_MS);
    stream_resume(stream);
}

void stream_start_tls(struct stream *stream, SSL *ssl)
{
    struct tls_layer *outer = stream->tls;
    stream->tls = tls_layer_new(stream->loop, ssl, &stream->wire);
    tls_layer_nest(stream->tls, outer);
    stream->owes_handshake = true;
    loop_run_soon(stream->writable);
}

SSL *stream_ssl(const struct stream *stream)
{
    return stream->tls ? tls_layer_ssl(stream->tls) : NULL;
}

struct loop *stream_loop(const struct stream *stream)
{
    return stream->loop;
}

void stream_write(struct stream *stream, struct span bytes)
{
    if (stream->output != OUTPUT_OPEN)
        return;
    if (stream->tls)
        tls_layer_write(stream->tls, bytes);
    else
        buffer_append(&stream->wire, bytes);
    stream->was_full |= stream_is_full(stream);
    if (!stream->is_blocked)
        loop_run_soon(stream->writable);
}

bool stream_is_full(const struct stream *stream)
{
    return buffer_size(&stream->wire) >= FULL_BYTES;
}

bool stream_has_ended(const struct stream *stream)
{
    return stream->input_end != NULL;
}

static void end_output(struct stream *stream, enum ending ending)
{
    if (stream->output == OUTPUT_OPEN && stream->tls && ending == ENDING_CLEAN)
        tls_layer_finish(stream->tls);
    if (stream->output == OUTPUT_OPEN && ending <= ENDING_RAGGED)
        stream->output = OUTPUT_ENDING;
    loop_run_soon(stream->writable);
}

void stream_end_output(struct stream *stream)
{
    end_output(stream, ENDING_CLEAN);
}

void stream_pause(struct stream *stream)
{
    stream->is_paused = true;
}

void stream_resume(struct stream *stream)
{
    stream->is_paused = false;
    stream->owes_offer = true;
    stream->owes_ending = stream->input_end != NULL;
    stream_set_polled(stream, !stream->input_end);
    loop_run_soon(stream->writable);
}

void stream_watch_for_reset(struct stream *stream)
{
    stream->watches_for_reset = true;
}

void stream_set_idle_limit(struct stream *stream, uint64_t limit_ms)
{
    stream->idle_limit_ms = limit_ms;
    stream_wake_by(stream, stream->active_ms + limit_ms);
}

void stream_refuse_fds(struct stream *stream)
{
    stream->refuses_fds = true;
}

void stream_tell_when_gone(struct stream *stream, void (*gone)(void *context), void *context)
{
    stream->gone = gone;
    stream->gone_context = context;
}

void stream_close(struct stream **owned, enum ending ending)
{
    struct stream *stream = *owned;
    *owned = NULL;
    if (!stream)
        return;
    stream->listener = NULL;
    stream->owes_handshake = false;
    stream->active_ms = stream_now_ms();
    end_output(stream, ending);
    if (ending >= ENDING_RESET)
        stream_fail(stream, ending, ECONNABORTED);
    stream_resume(stream);
    stream_wake_by(stream, stream->active_ms + STREAM_LINGER_MS);
}
