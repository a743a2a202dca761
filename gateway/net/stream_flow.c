/* Moves a stream's bytes between its socket and its listener, as the loop finds each ready. */
#include "gateway/net/stream_state.h"

#include <errno.h>

#include "base/memory.h"
#include "base/wary.h"

enum { MAX_BLOCKED_FOR_LARGE_READS = 16 };

void stream_set_polled(struct stream *stream, bool is_polled)
{
    if (is_polled != stream->is_polled)
        is_polled ? event_add(stream->readable, NULL) : event_del(stream->readable);
    stream->is_polled = is_polled;
}

void stream_set_blocked(struct stream *stream, bool is_blocked)
{
    if (is_blocked == stream->is_blocked)
        return;
    is_blocked ? event_add(stream->writable, NULL) : event_del(stream->writable);
    stream->loop->blocked_streams += is_blocked ? 1 : -1;
    stream->is_blocked = is_blocked;
}

static void end_input(struct stream *stream, enum ending ending, const struct error *error)
{
    if (stream_is_broken(stream))
        return;
    if (!stream->input_end)
        stream->input_end = memory_new(sizeof *stream->input_end);
    *stream->input_end = *error;
    stream->ending = ending;
    stream->owes_ending = true;
    stream_set_polled(stream, false);
    stream_wake_by(stream, stream_now_ms() + STREAM_PROBE_SECONDS * 1000);
    loop_run_soon(stream->writable);
}

void stream_fail(struct stream *stream, enum ending ending, int number)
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
        stream_fail(stream, ENDING_RESET, ECONNRESET);
        return;
    }
    struct error error;
    error_set(&error, NULL, "the connection was closed%s", stream->tls ? " without TLS's close_notify" : "");
    end_input(stream, stream->tls ? ENDING_RAGGED : ENDING_CLEAN, &error);
}

void stream_on_readable(int fd, UNUSED short what, void *context)
{
    struct stream *stream = context;
    if (stream->owes_handshake)
        return;
    /* A paused stream with nothing waiting still reads, so that it notices a peer that hangs up. */
    if (stream->is_paused && buffer_size(&stream->input)) {
        stream_set_polled(stream, false);
        if (stream->watches_for_reset)
            stream_wake_by(stream, stream_now_ms() + STREAM_PROBE_SECONDS * 1000);
        return;
    }
    bool is_lean = stream->is_paused || stream->loop->blocked_streams > MAX_BLOCKED_FOR_LARGE_READS;
    char *space = buffer_reserve(&stream->loop->received, LOOP_READ_BYTES);
    size_t room = is_lean ? TLS_RECORD_BYTES : LOOP_READ_BYTES;
    ssize_t count = stream->refuses_fds ? wary_receive(fd, space, room, 0) : recv(fd, space, room, 0);
    if (count > 0) {
        stream->active_ms = stream_now_ms();
        (stream->tls && stream->listener ? receive_records : receive_plain)(stream, (struct span){space, count});
    } else if (count == 0) {
        receive_end(stream);
    } else if (errno != EAGAIN && errno != EINTR) {
        stream_fail(stream, ENDING_RESET, errno);
    }
}

static void send_wire(struct stream *stream)
{
    loop_before_output(stream->loop);
    /* The last bytes share a packet with the FIN. */
    int flags = MSG_NOSIGNAL | (stream->output == OUTPUT_ENDING ? MSG_MORE : 0);
    ssize_t count = send(stream->fd, buffer_view(&stream->wire).ptr, buffer_size(&stream->wire), flags);
    if (count > 0) {
        stream->active_ms = stream_now_ms();
        buffer_consume(&stream->wire, count);
    } else if (errno != EAGAIN && errno != EINTR) {
        /* The peer may have answered before it hung up, so it is for the reading side to report this. */
        stream->output = OUTPUT_FAILED;
        if (stream->input_end)
            stream_fail(stream, ENDING_RESET, errno);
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
    stream_set_blocked(stream, buffer_size(&stream->wire) > 0);
    if (!stream->is_blocked && stream->output == OUTPUT_ENDING) {
        loop_before_output(stream->loop);
        shutdown(stream->fd, SHUT_WR);
        stream->output = OUTPUT_ENDED;
    }
}

/* Runs when the socket has room, and at the end of any turn that left the stream something to do. */
void stream_on_service(UNUSED int fd, UNUSED short what, void *context)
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
    } else if (!stream->listener &&
               (stream_is_broken(stream) || (stream->input_end && stream->output >= OUTPUT_ENDED))) {
        stream_destroy(stream);
    }
}
