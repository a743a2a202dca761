/* What the files of a stream share: stream.c takes its owner's calls, stream_flow.c moves its bytes, and stream_timer.c
 * watches for silence. */
#pragma once

#include <netinet/in.h>
#include <netinet/tcp.h>

#include "base/clock.h"
#include "gateway/net/stream.h"
#include "gateway/net/tls_layer.h"

enum { STREAM_LINGER_MS = 5000, STREAM_PROBE_SECONDS = 1 };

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
    bool is_paused, is_polled, is_blocked, was_full, watches_for_reset, refuses_fds;
    bool owes_handshake, owes_offer, owes_ending;

    struct error *input_end; /* set once the input has ended */
    enum ending ending;
    enum { OUTPUT_OPEN, OUTPUT_ENDING, OUTPUT_ENDED, OUTPUT_FAILED } output;
};

static inline uint64_t stream_now_ms(void)
{
    return clock_steady_us() / 1000;
}

static inline bool stream_is_broken(const struct stream *stream)
{
    return stream->input_end && stream->ending >= ENDING_RESET;
}

static inline void stream_set_tcp_option(struct stream *stream, int option, int value)
{
    setsockopt(stream->fd, IPPROTO_TCP, option, &value, sizeof value);
}

/* The callbacks of `readable`, `writable` and `timer`. */
void stream_on_readable(int fd, short what, void *context);
void stream_on_service(int fd, short what, void *context);
void stream_on_timer(int fd, short what, void *context);

/* Say whether the loop waits for input, and for room to send. */
void stream_set_polled(struct stream *stream, bool is_polled);
void stream_set_blocked(struct stream *stream, bool is_blocked);

/* Has the timer run at `due_ms`, or sooner. */
void stream_wake_by(struct stream *stream, uint64_t due_ms);

/* Ends the input with that errno. The listener hears of it from the loop. */
void stream_fail(struct stream *stream, enum ending ending, int number);

/* Closes the socket, and frees a stream that its owner has given up. */
void stream_destroy(struct stream *stream);
