/* HTTP/1 requests and responses. Any split reads the same, and what is written again reads the same to the witness. */
#include "gateway/http/http1_reader.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/witness.h"

#define CHUNKS "Transfer-Encoding: chunked\r\n\r\n3;a=b\r\nabc\r\n00A\r\n0123456789\r\n0\r\nSum: 1\r\nHost: b\r\n\r\n"
#define GET "GET /a?b HTTP/1.1\r\nHost: a.test\r\n"

/* A response starts with "<", or with "^" if it answers a HEAD request. */
const struct seed fuzz_seeds[] = {
    {"two_requests", ACCEPTED(GET "Empty:\r\nTE: trailers\r\n\r\n\r\nOPTIONS * HTTP/1.0\r\nhost:\ta \r\n\r\n")},
    {"a_sized_upload", ACCEPTED("PUT https://a.test?b HTTP/1.1\r\nHost: a.test\r\nContent-Length: 03\r\n\r\nabc")},
    {"a_chunked_upload", ACCEPTED("POST / HTTP/1.1\r\nHost: a\r\nConnection: x, close\r\nX: 1\r\n" CHUNKS)},
    {"a_websocket", ACCEPTED(GET "Connection: keep-alive, Upgrade\r\nUpgrade: websocket\r\n\r\n")},
    {"two_lengths", REFUSED(GET "Content-Length: 3\r\n" CHUNKS)},
    {"a_folded_line", REFUSED(GET "A: b\r\n Content-Length: 1\r\n\r\nx")},
    {"an_interim_response", ACCEPTED("<HTTP/1.1 103 Hints\r\nLink: a\r\n\r\nHTTP/1.1 200 OK\r\n" CHUNKS)},
    {"a_response_to_the_end", ACCEPTED("<HTTP/1.0 200\r\nKeep-Alive: 1\r\nProxy-Connection: close\r\n\r\nabc")},
    {"a_response_to_head", ACCEPTED("^HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n")},
    {"not_modified", ACCEPTED("<HTTP/1.1 304 Same\r\nContent-Length: 9\r\n\r\n")},
    {"a_switch", ACCEPTED("<HTTP/1.1 101 Go\r\nUpgrade: websocket\r\nConnection: upgrade\r\n\r\n")},
};
const size_t fuzz_seed_count = COUNT(fuzz_seeds);

struct reception {
    struct http1_reader reader;
    struct arena arena;
    struct buffer unread, body;
    struct buffer story; /* of the whole messages */
    bool is_witnessed, is_over;
};

static void note_message(struct reception *self)
{
    const struct http1_reader *reader = &self->reader;
    struct message message = {reader->head, self->body, reader->trailers, reader->answers_head};
    REQUIRE(message.head.fields.count <= HTTP_MAX_FIELDS && message.trailers.count <= HTTP_MAX_FIELDS);
    message_describe(&message, &self->story);
    if (self->is_witnessed && !span_equal(message.head.method, SPAN("CONNECT")))
        witness_confirm(&message);
    buffer_clear(&self->body);
    self->reader = (struct http1_reader){&self->arena, reader->is_response, .answers_head = reader->answers_head};
}

static void receive(struct reception *self, struct span piece)
{
    buffer_append(&self->unread, piece);
    CLEANUP(fuzz_copy_free) struct span offered = fuzz_copy(buffer_view(&self->unread));
    struct span rest = offered;
    struct error error;
    for (enum http1_event event; !self->is_over && (event = http1_read(&self->reader, &rest, &error)) != HTTP1_MORE;) {
        self->is_over = event == HTTP1_ERROR || self->reader.head.status == 101;
        if (event == HTTP1_DATA)
            buffer_append(&self->body, self->reader.data);
        if (event == HTTP1_END || (event == HTTP1_HEAD && self->reader.head.status / 100 == 1))
            note_message(self);
    }
    REQUIRE(self->is_over || rest.len < HTTP_MAX_HEAD_BYTES);
    buffer_consume(&self->unread, offered.len - rest.len);
}

static struct buffer read_stream(struct pieces pieces)
{
    struct reception self = {.reader.arena = &self.arena, .is_witnessed = pieces.is_whole};
    self.reader.answers_head = span_drop_prefix(&pieces.rest, SPAN("^"));
    self.reader.is_response = self.reader.answers_head || span_drop_prefix(&pieces.rest, SPAN("<"));
    while (pieces_next(&pieces))
        receive(&self, pieces.piece);
    if (!self.is_over && self.reader.part == HTTP1_IN_REST)
        note_message(&self);
    arena_free(&self.arena);
    buffer_free(&self.unread);
    buffer_free(&self.body);
    return self.story;
}

bool fuzz_one(struct span input, unsigned chance)
{
    CLEANUP(buffer_free) struct buffer whole = read_stream(pieces_whole(input));
    CLEANUP(buffer_free) struct buffer split = read_stream(pieces_cut(input, chance));
    REQUIRE_SAME(buffer_view(&whole), buffer_view(&split));
    return buffer_size(&whole) > 0;
}
