/* A TCP connection, with or without TLS, as buffered bytes in both directions.
 *
 * Writes go out at the end of the loop's turn, without waiting for the poller. No call here runs a listener's
 * callback: those come only from the loop, and may make any call here, closing the stream included. */
#pragma once

#include <openssl/ssl.h>

#include "base/error.h"
#include "gateway/net/loop.h"

/* How a direction ended, or is to end. */
enum ending {
    ENDING_CLEAN,   /* FIN, after close_notify if there is TLS */
    ENDING_RAGGED,  /* FIN without close_notify: the peer cannot tell whether it has everything */
    ENDING_RESET,   /* RST, or any other failure */
    ENDING_TIMEOUT, /* nothing moved for too long; sent as a reset */
};

struct stream_listener {
    /* Returns how many bytes it took. The rest is offered again with the next ones, or on `stream_resume`. */
    size_t (*input)(void *owner, struct span bytes);

    /* No more input will come. Waits for a paused stream to resume, unless there is nothing left to offer. After a
     * clean or ragged end the stream can still write, and if that fails this is called once more. */
    void (*ended)(void *owner, enum ending ending, const struct error *error);

    /* Optional. A stream that was full has sent everything. */
    void (*drained)(void *owner);

    /* Optional. The TLS handshake is over. Input that came with it follows. */
    void (*secured)(void *owner);
};

enum { STREAM_IDLE_LIMIT_MS = 60 * 60 * 1000 };

struct stream;

/* Takes a connected, non-blocking socket. With no listener, call `stream_listen` at once. */
struct stream *stream_new(struct loop *loop, int fd, const struct stream_listener *listener, void *owner);

/* Hands the stream to a new owner, who is offered the input that is left, and resets the idle limit. */
void stream_listen(struct stream *stream, const struct stream_listener *listener, void *owner);

/* Takes `ssl`. The input that has not been taken is the start of the handshake. Write nothing until `secured`.
 * A stream that has TLS already gets a second layer inside the first. */
void stream_start_tls(struct stream *stream, SSL *ssl);

/* NULL without TLS. */
SSL *stream_ssl(const struct stream *stream);

struct loop *stream_loop(const struct stream *stream);

/* Always takes the bytes. A writer that finds the stream full should stop until `drained`. */
void stream_write(struct stream *stream, struct span bytes);
bool stream_is_full(const struct stream *stream);

/* Whether the input has ended, be it that the listener has yet to hear of it. */
bool stream_has_ended(const struct stream *stream);

/* Ends the output cleanly once all is sent, and goes on reading. */
void stream_end_output(struct stream *stream);

/* A paused stream offers no input. Resuming makes the offer even if there are no bytes, and tells of an end again. */
void stream_pause(struct stream *stream);
void stream_resume(struct stream *stream);

/* For a stream whose input is of no use once the peer is gone: a reset is then looked for, and told, during a pause. */
void stream_watch_for_reset(struct stream *stream);

void stream_set_idle_limit(struct stream *stream, uint64_t limit_ms);

/* For a Unix socket: it is read and closed as in base/wary.h. */
void stream_refuse_fds(struct stream *stream);

/* `gone` is called once the socket has been closed, which may be long after `stream_close`. */
void stream_tell_when_gone(struct stream *stream, void (*gone)(void *context), void *context);

/* Gives the stream up. Unless it is reset, it lives on to send what was written and to see the peer off, since closing
 * a socket with unread input would destroy the peer's. Accepts NULL, and leaves NULL. */
void stream_close(struct stream **owned, enum ending ending);
