#include "gateway/credentials/scrub_websocket.h"

#include "base/cursor.h"

enum {
    /* The first byte. */
    FINAL = 0x80,
    RESERVED = 0x70,
    OPCODE = 0x0f,
    CONTROL = 0x08,
    CONTINUATION = 0x00,
    CLOSE = 0x08,
    /* The second. */
    MASKED = 0x80,
    LONGEST_SHORT = 125,
    LENGTH_16 = 126,
    LENGTH_64 = 127,
};

static void append_head(struct buffer *out, uint8_t first_byte, uint64_t length)
{
    size_t width = length > UINT16_MAX ? 8 : length > LONGEST_SHORT ? 2 : 0;
    buffer_append_byte(out, (char)first_byte);
    buffer_append_byte(out, (char)(width == 8 ? LENGTH_64 : width == 2 ? LENGTH_16 : length));
    buffer_append_big_endian(out, length, width);
}

/* A message's last frame has its head written ahead. How much of an earlier one can go out is known only afterwards. */
static void append_data(struct scrub_websocket *socket, struct scrubbed data)
{
    if (!socket->is_last_frame && data.first.len + data.second.len > 0) {
        append_head(&socket->out, socket->opcode, data.first.len + data.second.len);
        socket->opcode = CONTINUATION;
    }
    buffer_append(&socket->out, data.first);
    buffer_append(&socket->out, data.second);
}

static void pass_payload(struct scrub_websocket *socket, struct scrub_stream *stream, struct span *input)
{
    struct span piece = span_first(*input, socket->payload_left < input->len ? socket->payload_left : input->len);
    *input = span_skip(*input, piece.len);
    socket->payload_left -= piece.len;
    bool ends_message = socket->is_last_frame && socket->payload_left == 0;
    append_data(socket, scrub_stream_feed(stream, piece, ends_message ? SCRUB_MESSAGE_ENDS : SCRUB_MORE_FOLLOWS));
}

static void pass_control_frame(struct scrub_websocket *socket, struct scrub_stream *stream, struct span frame)
{
    /* No data may follow a close, and the unfinished message that these bytes belong to is lost anyway. */
    if ((frame.ptr[0] & OPCODE) == CLOSE)
        scrub_stream_flush(stream);
    CLEANUP(arena_free) struct arena arena = {0};
    buffer_append(&socket->out, span_first(frame, 2));
    buffer_append(&socket->out, scrub_text(stream->patterns, span_skip(frame, 2), &arena, stream->hits));
}

static bool start_data_frame(struct scrub_websocket *socket, struct scrub_stream *stream, struct span head,
                             struct error *error)
{
    uint8_t opcode = head.ptr[0] & OPCODE;
    struct cursor cursor = {.rest = span_skip(head, 2)};
    socket->payload_left = cursor.rest.len ? cursor_number(&cursor, cursor.rest.len) : (uint8_t)head.ptr[1];
    if (socket->is_in_message != (opcode == CONTINUATION) || socket->payload_left > INT64_MAX / 2)
        return error_set(error, NULL, "the server sent a WebSocket frame that is out of order or too long");
    if (!socket->is_in_message)
        socket->opcode = opcode;
    socket->is_last_frame = head.ptr[0] & FINAL;
    socket->is_in_message = !socket->is_last_frame;
    if (socket->is_last_frame)
        append_head(&socket->out, FINAL | socket->opcode, buffer_size(&stream->held) + socket->payload_left);
    if (socket->payload_left == 0)
        pass_payload(socket, stream, &SPAN(""));
    return true;
}

/* How many bytes of a frame are collected before it is acted on, as far as its start tells. */
static size_t bytes_wanted(struct span start)
{
    if (start.len < 2)
        return 2;
    uint8_t length = start.ptr[1];
    return 2 + (start.ptr[0] & CONTROL ? length : length == LENGTH_64 ? 8 : length == LENGTH_16 ? 2 : 0);
}

static bool is_readable(uint8_t first, uint8_t second)
{
    return !(first & RESERVED) && !(second & MASKED) &&
           (!(first & CONTROL) || (first & FINAL && second <= LONGEST_SHORT));
}

static bool collect(struct scrub_websocket *socket, struct scrub_stream *stream, struct span *input,
                    struct error *error)
{
    struct span piece = span_first(*input, bytes_wanted(buffer_view(&socket->pending)) - buffer_size(&socket->pending));
    *input = span_skip(*input, piece.len);
    buffer_append(&socket->pending, piece);
    struct span frame = buffer_view(&socket->pending);
    if (frame.len >= 2 && !is_readable(frame.ptr[0], frame.ptr[1]))
        return error_set(error, NULL, "the server sent a WebSocket frame that is compressed, masked or malformed");
    if (frame.len < bytes_wanted(frame))
        return true;
    buffer_clear(&socket->pending);
    if (!(frame.ptr[0] & CONTROL))
        return start_data_frame(socket, stream, frame, error);
    pass_control_frame(socket, stream, frame);
    return true;
}

bool scrub_websocket_feed(struct scrub_websocket *socket, struct scrub_stream *stream, struct span input,
                          struct span *output, struct error *error)
{
    buffer_clear(&socket->out);
    while (input.len) {
        if (socket->payload_left)
            pass_payload(socket, stream, &input);
        else if (!collect(socket, stream, &input, error))
            return false;
    }
    *output = buffer_view(&socket->out);
    return true;
}

struct span scrub_websocket_flush(struct scrub_websocket *socket, struct scrub_stream *stream)
{
    buffer_clear(&socket->out);
    append_data(socket, (struct scrubbed){.first = scrub_stream_flush(stream)});
    return buffer_view(&socket->out);
}

bool scrub_websocket_is_between_frames(const struct scrub_websocket *socket)
{
    return socket->payload_left == 0 && buffer_size(&socket->pending) == 0;
}

void scrub_websocket_free(struct scrub_websocket *socket)
{
    buffer_free(&socket->pending);
    buffer_free(&socket->out);
}
