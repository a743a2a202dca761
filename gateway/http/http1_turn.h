/* One exchange on an HTTP/1.1 connection: how its messages are framed, and whether another may follow it. */
#pragma once

#include "gateway/http/http1_reader.h"
#include "gateway/http/http1_writer.h"

/* Start from all zeros, but for what `reader` needs. */
struct http1_turn {
    struct http1_reader reader;
    bool is_open; /* the leg has an owner */
    bool is_paused;
    bool has_input, has_whole_input, has_whole_output;
    bool offers_switch, has_switched;
    bool is_chunked, ends_with_connection;
    bool is_last; /* on its connection */
};

/* Each gives the framing of the head that is about to be sent, and notes what follows from it. A response is a final
 * one. */
struct http1_framing http1_frame_request(struct http1_turn *turn, const struct http_head *head);
struct http1_framing http1_frame_response(struct http1_turn *turn, const struct http_head *head);

/* After a 101: both messages go on, unframed, until the connection ends. */
void http1_switch_protocols(struct http1_turn *turn);
