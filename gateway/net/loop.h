/* What all the streams of one event loop share. */
#pragma once

#include <event2/event.h>
#include <openssl/bio.h>

#include "base/buffer.h"

enum { LOOP_READ_BYTES = 256 * 1024, TLS_RECORD_BYTES = 16 * 1024 };

struct loop {
    struct event_base *events;

    /* If set, runs before any byte or packet leaves. It does not return if nothing may. */
    void (*before_output)(void *context);
    void *context;

    /* Work space that holds nothing between callbacks, so that an idle connection needs no buffer of its own. */
    struct buffer received, decrypted, formatted;

    /* Large reads and large HTTP/2 windows are fast, and are rationed by these counts to bound memory. */
    size_t blocked_streams, wide_windows;

    uint64_t accepted_count; /* by all its listeners, each of which takes one connection in a turn */

    /* A stream that is open when the process ends, however it does, is reset. Otherwise the kernel would go on sending
     * what it holds, and then end the connection as if the transfer were whole. */
    bool cuts_streams_at_exit;

    BIO_METHOD *tls_transport;

    struct event *tidy; /* NULL without `loop_tidy_when_quiet` */
    enum { LOOP_TIDY, LOOP_QUIET, LOOP_BUSY } activity;
};

/* Call it before each system call that sends anything. */
void loop_before_output(struct loop *loop);

/* From now on, the process's free memory goes back to the system whenever nothing has been sent for a moment. For a
 * loop that lasts as long as its process. */
void loop_tidy_when_quiet(struct loop *loop);

/* An event with no descriptor, for `loop_run_soon` and `loop_run_after`. */
struct event *loop_timer_new(struct loop *loop, event_callback_fn callback, void *context);

/* Runs the event in this turn of the loop, after the callbacks that are due already. */
void loop_run_soon(struct event *event);

void loop_run_after(struct event *event, uint64_t delay_ms);

/* Accepts NULL, and leaves NULL. */
void loop_event_free(struct event **event);

/* Frees all but `events`, once no stream is left. */
void loop_release(struct loop *loop);
