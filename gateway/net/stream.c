#include "gateway/net/stream.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "gateway/net/tls_layer.h"

enum {
    FULL_BYTES = 64 * 1024,
    MAX_BLOCKED_FOR_LARGE_READS = 16,
    LINGER_MS = 5000,
    PROBE_SECONDS = 1,
    PROBE_TRIES = 60,
};

struct stream {
    struct loop *loop;
    int fd;
    struct tls_layer *tls;
    const struct stream_listener *listener; /* NULL once the owner has closed it */
    void *owner;
    void (*gone)(void *context);
    void *gone_context;
    struct event *readable, *writable, *timer;
    struct buffer input; /* offered, and not taken */
    struct buffer wire;  /* ready for the socket */

    uint64_t active_ms, idle_limit_ms, timer_due_ms;
    bool is_paused, is_polled, is_blocked, was_full, watches_for_reset;
    bool owes_handshake, owes_offer, owes_ending;

    struct error *input_end; /* set once the input has ended */
    enum ending ending;
    enum { OUTPUT_OPEN, OUTPUT_ENDING, OUTPUT_ENDED, OUTPUT_FAILED } output;
};

static uint64_t now_ms(void)
{
    return clock_steady_us() / 1000;
}

static bool is_broken(const struct stream *stream)
{
    return stream->input_end && stream->ending >= ENDING_RESET;
}

static void wake_timer_by(struct stream *stream, uint64_t due_ms)
{
    if (due_ms >= stream->timer_due_ms)
        return;
    uint64_t now = now_ms();
    stream->timer_due_ms = due_ms;
    loop_run_after(stream->timer, due_ms > now ? due_ms - now : 0);
}

static void set_polled(struct stream *stream, bool is_polled)
{
    if (is_polled != stream->is_polled)
        is_polled ? event_add(stream->readable, NULL) : event_del(stream->readable);
    stream->is_polled = is_polled;
}

static void set_blocked(struct stream *stream, bool is_blocked)
{
    if (is_blocked == stream->is_blocked)
        return;
    is_blocked ? event_add(stream->writable, NULL) : event_del(stream->writable);
    stream->loop->blocked_streams += is_blocked ? 1 : -1;
    stream->is_blocked = is_blocked;
}

static void set_tcp_option(struct stream *stream, int option, int value)
{
    setsockopt(stream->fd, IPPROTO_TCP, option, &value, sizeof value);
}

static void set_reset_on_close(struct stream *stream, bool resets)
{
    setsockopt(stream->fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = resets}, sizeof(struct linger));
}

static void end_input(struct stream *stream, enum ending ending, const struct error *error)
{
    if (is_broken(stream))
        return;
    if (!stream->input_end)
        stream->input_end = memory_new(sizeof *stream->input_end);
    *stream->input_end = *error;
    stream->ending = ending;
    stream->owes_ending = true;
    set_polled(stream, false);
    wake_timer_by(stream, now_ms() + PROBE_SECONDS * 1000);
    loop_run_soon(stream->writable);
}

static void fail(struct stream *stream, enum ending ending, int number)
{
    struct error error;
    error_set(&error, NULL, "%s", strerror(number));
    end_input(stream, ending, &error);
}

/* `bytes` is either the stream's own input or, while that is empty, the loop's work space. */
static void offer(struct stream *stream, struct span bytes)
{
    size_t taken = !stream->listener   ? bytes.len
                   : stream->is_paused ? 0
                                       : stream->listener->input(stream->owner, bytes);
    if (buffer_size(&stream->input))
        buffer_consume(&stream->input, taken);
    else
        buffer_append(&stream->input, span_skip(bytes, taken));
    if (buffer_size(&stream->input) == 0)
        buffer_free(&stream->input);
}

static void receive_plain(struct stream *stream, struct span bytes)
{
    if (buffer_size(&stream->input)) {
        buffer_append(&stream->input, bytes);
        bytes = buffer_view(&stream->input);
    }
    offer(stream, bytes);
}

static void receive_records(struct stream *stream, struct span records)
{
    struct buffer *plain = &stream->loop->decrypted;
    bool was_ready = tls_layer_is_ready(stream->tls);
    struct error error;
    buffer_clear(plain);
    enum tls_status status = tls_layer_open(stream->tls, records, plain, &error);
    if (buffer_size(&stream->wire))
        loop_run_soon(stream->writable);
    if (!was_ready && tls_layer_is_ready(stream->tls) && stream->listener && stream->listener->secured)
        stream->listener->secured(stream->owner);
    if (buffer_size(plain))
        receive_plain(stream, buffer_view(plain));
    if (status == TLS_CLOSED_BY_PEER)
        error_set(&error, NULL, "the connection was closed");
    if (status != TLS_OPEN)
        end_input(stream, status == TLS_FAILED ? ENDING_RESET : ENDING_CLEAN, &error);
}

static void start_handshake(struct stream *stream)
{
    CLEANUP(buffer_free) struct buffer records = stream->input;
    stream->input = (struct buffer){0};
    stream->owes_handshake = false;
    receive_records(stream, buffer_view(&records));
}

static void receive_end(struct stream *stream)
{
    /* A failed write has used up the socket's error, and the reset now reads like an ordinary end. */
    if (stream->output == OUTPUT_FAILED) {
        fail(stream, ENDING_RESET, ECONNRESET);
        return;
    }
    struct error error;
    error_set(&error, NULL, "the connection was closed%s", stream->tls ? " without TLS's close_notify" : "");
    end_input(stream, stream->tls ? ENDING_RAGGED : ENDING_CLEAN, &error);
}

static void on_readable(int fd, UNUSED short what, void *context)
{
    struct stream *stream = context;
    if (stream->owes_handshake)
        return;
    /* A paused stream with nothing waiting still reads, so that it notices a peer that hangs up. */
    if (stream->is_paused && buffer_size(&stream->input)) {
        set_polled(stream, false);
        if (stream->watches_for_reset)
            wake_timer_by(stream, now_ms() + PROBE_SECONDS * 1000);
        return;
    }
    bool is_lean = stream->is_paused || stream->loop->blocked_streams > MAX_BLOCKED_FOR_LARGE_READS;
    char *space = buffer_reserve(&stream->loop->received, LOOP_READ_BYTES);
    ssize_t count = recv(fd, space, is_lean ? TLS_RECORD_BYTES : LOOP_READ_BYTES, 0);
    if (count > 0) {
        stream->active_ms = now_ms();
        (stream->tls && stream->listener ? receive_records : receive_plain)(stream, (struct span){space, count});
    } else if (count == 0) {
        receive_end(stream);
    } else if (errno != EAGAIN && errno != EINTR) {
        fail(stream, ENDING_RESET, errno);
    }
}

static void send_wire(struct stream *stream)
{
    loop_before_output(stream->loop);
    /* The last bytes share a packet with the FIN. */
    int flags = MSG_NOSIGNAL | (stream->output == OUTPUT_ENDING ? MSG_MORE : 0);
    ssize_t count = send(stream->fd, buffer_view(&stream->wire).ptr, buffer_size(&stream->wire), flags);
    if (count > 0) {
        stream->active_ms = now_ms();
        buffer_consume(&stream->wire, count);
    } else if (errno != EAGAIN && errno != EINTR) {
        /* The peer may have answered before it hung up, so it is for the reading side to report this. */
        stream->output = OUTPUT_FAILED;
        if (stream->input_end)
            fail(stream, ENDING_RESET, errno);
    }
}

static void flush(struct stream *stream)
{
    if (stream->tls)
        tls_layer_seal(stream->tls);
    /* Sealing can fill a stream that no write did, and a writer who then finds it full waits for `drained`. */
    stream->was_full |= stream_is_full(stream);
    if (buffer_size(&stream->wire) && stream->output < OUTPUT_ENDED)
        send_wire(stream);
    if (buffer_size(&stream->wire) == 0 || stream->output >= OUTPUT_ENDED)
        buffer_free(&stream->wire);
    set_blocked(stream, buffer_size(&stream->wire) > 0);
    if (!stream->is_blocked && stream->output == OUTPUT_ENDING) {
        loop_before_output(stream->loop);
        shutdown(stream->fd, SHUT_WR);
        stream->output = OUTPUT_ENDED;
    }
}

static void destroy(struct stream *stream)
{
    loop_before_output(stream->loop);
    if (is_broken(stream) != stream->loop->cuts_streams_at_exit)
        set_reset_on_close(stream, is_broken(stream));
    set_blocked(stream, false);
    event_free(stream->readable);
    event_free(stream->writable);
    event_free(stream->timer);
    close(stream->fd);
    tls_layer_free(&stream->tls);
    buffer_free(&stream->input);
    buffer_free(&stream->wire);
    free(stream->input_end);
    if (stream->gone)
        stream->gone(stream->gone_context);
    free(stream);
}

/* Runs when the socket has room, and at the end of any turn that left the stream something to do. */
static void on_service(UNUSED int fd, UNUSED short what, void *context)
{
    struct stream *stream = context;
    if (stream->owes_handshake && stream->listener)
        start_handshake(stream);
    if (stream->owes_offer && !stream->owes_handshake) {
        stream->owes_offer = false;
        offer(stream, buffer_view(&stream->input));
    }
    flush(stream);
    if (stream->was_full && !stream->is_blocked) {
        stream->was_full = false;
        if (stream->listener && stream->listener->drained)
            stream->listener->drained(stream->owner);
    }
    bool holds_input = (stream->is_paused || stream->owes_offer) && buffer_size(&stream->input);
    bool is_urgent = stream->ending == ENDING_TIMEOUT || (stream->ending == ENDING_RESET && stream->watches_for_reset);
    if (stream->owes_ending && stream->listener && (!holds_input || is_urgent)) {
        stream->owes_ending = false;
        stream->listener->ended(stream->owner, stream->ending, stream->input_end);
    } else if (!stream->listener && (is_broken(stream) || (stream->input_end && stream->output >= OUTPUT_ENDED))) {
        destroy(stream);
    }
}

/* A peer that has gone looks like one that only ended its output, until keep-alive probes draw a reset from it. */
static void probe_peer(struct stream *stream)
{
    int number = 0;
    getsockopt(stream->fd, SOL_SOCKET, SO_ERROR, &number, &(socklen_t){sizeof number});
    if (number || stream->output == OUTPUT_FAILED) {
        fail(stream, ENDING_RESET, number ? number : ECONNRESET);
        return;
    }
    wake_timer_by(stream, now_ms() + PROBE_SECONDS * 1000);
    /* What a peer sent before an orderly close is still wanted, so no reset is drawn until that has been taken. */
    if (!stream->input_end || stream->owes_ending)
        return;
    set_tcp_option(stream, TCP_KEEPIDLE, PROBE_SECONDS);
    set_tcp_option(stream, TCP_KEEPINTVL, PROBE_SECONDS);
    set_tcp_option(stream, TCP_KEEPCNT, PROBE_TRIES);
    setsockopt(stream->fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
}

static void on_timer(UNUSED int fd, UNUSED short what, void *context)
{
    struct stream *stream = context;
    bool is_lingering = !stream->listener && !stream->is_blocked;
    uint64_t due_ms = stream->active_ms + (is_lingering ? LINGER_MS : stream->idle_limit_ms);
    stream->timer_due_ms = UINT64_MAX;
    if (now_ms() < due_ms) {
        if (!is_broken(stream) && (stream->input_end || (stream->watches_for_reset && !stream->is_polled)))
            probe_peer(stream);
        wake_timer_by(stream, stream->listener ? due_ms : now_ms() + LINGER_MS);
    } else if (is_lingering) {
        destroy(stream); /* with no reset, as the kernel may still hold output */
    } else {
        fail(stream, ENDING_TIMEOUT, ETIMEDOUT);
    }
}

struct stream *stream_new(struct loop *loop, int fd, const struct stream_listener *listener, void *owner)
{
    struct stream *stream = memory_new(sizeof *stream);
    *stream = (struct stream){
        .loop = loop,
        .fd = fd,
        .listener = listener,
        .owner = owner,
        .readable = memory_require(event_new(loop->events, fd, EV_READ | EV_PERSIST, on_readable, stream)),
        .writable = memory_require(event_new(loop->events, fd, EV_WRITE | EV_PERSIST, on_service, stream)),
        .timer = loop_timer_new(loop, on_timer, stream),
        .active_ms = now_ms(),
        .timer_due_ms = UINT64_MAX,
    };
    set_tcp_option(stream, TCP_NODELAY, 1);
    if (loop->cuts_streams_at_exit)
        set_reset_on_close(stream, true);
    set_polled(stream, true);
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
    set_polled(stream, !stream->input_end);
    loop_run_soon(stream->writable);
}

void stream_watch_for_reset(struct stream *stream)
{
    stream->watches_for_reset = true;
}

void stream_set_idle_limit(struct stream *stream, uint64_t limit_ms)
{
    stream->idle_limit_ms = limit_ms;
    wake_timer_by(stream, stream->active_ms + limit_ms);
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
    stream->active_ms = now_ms();
    end_output(stream, ending);
    if (ending >= ENDING_RESET)
        fail(stream, ending, ECONNABORTED);
    stream_resume(stream);
    wake_timer_by(stream, stream->active_ms + LINGER_MS);
}
