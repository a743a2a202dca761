/* The HTTP/1.1 reader and writer: each message is read in pieces of every size, and written out again. */
#include "tests/unit/unit.h"

#include "gateway/http/http1_reader.h"
#include "gateway/http/http1_writer.h"

#define GET "GET / HTTP/1.1\r\nHost: a\r\n"
#define POST "POST / HTTP/1.1\r\nHost: a\r\n"
#define CHUNKED POST "Transfer-Encoding: chunked\r\n\r\n"
#define OK "HTTP/1.1 200 OK\r\n"
#define REFUSED NULL

static const struct row {
    const char *behaviour;
    struct span wire;
    const char *read_as; /* heads as written again, then the body, then "." and any trailers if it ends */
} rows[] = {
    {"fields_keep_case_and_order", SPAN_INIT(GET "b-X:  1 \r\nA:\r\n\r\n"), GET "b-X: 1\r\nA: \r\n\r\n."},
    {"a_sized_body_ends_at_its_length", SPAN_INIT(POST "Content-Length: 2\r\n\r\nabGET"),
     POST "Content-Length: 2\r\n\r\nab."},
    {"chunks_lose_their_extensions", SPAN_INIT(CHUNKED "1;x=y\r\na\r\n02\r\nbc\r\n0\r\n\r\n"), CHUNKED "abc."},
    {"trailers_cannot_frame_or_route", SPAN_INIT(CHUNKED "0\r\nHost: b\r\nContent-Length: 1\r\nX: y\r\n\r\n"),
     CHUNKED ".0\r\nX: y\r\n\r\n"},
    {"hop_fields_are_dropped", SPAN_INIT(GET "Connection: x, close\r\nX: 1\r\nKeep-Alive: 5\r\n\r\n"), GET "\r\n."},
    {"an_h2c_upgrade_is_dropped", SPAN_INIT(GET "Connection: Upgrade\r\nUpgrade: h2c\r\nHTTP2-Settings: A\r\n\r\n"),
     GET "\r\n."},
    {"a_websocket_upgrade_is_kept", SPAN_INIT(GET "Connection: keep-alive, upgrade\r\nUpgrade: websocket\r\n\r\n"),
     GET "Upgrade: websocket\r\nConnection: Upgrade\r\n\r\n."},
    {"an_absolute_target_gets_a_path", SPAN_INIT("GET http://b?q HTTP/1.1\r\nHost: a\r\n\r\n"),
     "GET http://b/?q HTTP/1.1\r\nHost: a\r\n\r\n."},
    {"a_leading_line_break_is_skipped", SPAN_INIT("\r\n" GET "\r\n"), GET "\r\n."},
    {"an_interim_response_is_not_the_answer", SPAN_INIT("HTTP/1.1 103 \r\n\r\n" OK "Content-Length: 1\r\n\r\na"),
     "HTTP/1.1 103 \r\n\r\n" OK "Content-Length: 1\r\n\r\na."},
    {"a_304_has_no_body", SPAN_INIT("HTTP/1.1 304\r\nContent-Length: 9\r\n\r\nx"),
     "HTTP/1.1 304 \r\nContent-Length: 9\r\n\r\n."},
    {"an_unframed_response_never_ends_by_itself", SPAN_INIT("HTTP/1.0 200 OK\r\n\r\nabc"), OK "\r\nabc"},

    {"two_lengths", SPAN_INIT(POST "Content-Length: 1\r\nContent-Length: 1\r\n\r\na"), REFUSED},
    {"a_length_and_chunks", SPAN_INIT(POST "Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n"),
     REFUSED},
    {"chunked_twice", SPAN_INIT(POST "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n\r\n"), REFUSED},
    {"another_transfer_coding", SPAN_INIT(POST "Transfer-Encoding: gzip, chunked\r\n\r\n"), REFUSED},
    {"chunks_in_http_1_0", SPAN_INIT("POST / HTTP/1.0\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n"), REFUSED},
    {"a_signed_length", SPAN_INIT(POST "Content-Length: +1\r\n\r\na"), REFUSED},
    {"an_overflowing_length", SPAN_INIT(POST "Content-Length: 18446744073709551617\r\n\r\na"), REFUSED},
    {"a_length_that_is_a_hop_field", SPAN_INIT(POST "Connection: content-length\r\nContent-Length: 1\r\n\r\n"),
     REFUSED},
    {"a_space_before_the_colon", SPAN_INIT(POST "Content-Length : 1\r\n\r\na"), REFUSED},
    {"a_folded_line", SPAN_INIT(GET "A: b\r\n c: d\r\n\r\n"), REFUSED},
    {"a_bare_line_feed", SPAN_INIT(GET "A: b\nC: d\r\n\r\n"), REFUSED},
    {"a_bare_carriage_return", SPAN_INIT(GET "A: b\rC: d\r\n\r\n"), REFUSED},
    {"a_nul_in_a_value", SPAN_INIT(GET "A: b\0\r\n\r\n"), REFUSED},
    {"no_host", SPAN_INIT("GET / HTTP/1.1\r\n\r\n"), REFUSED},
    {"two_hosts", SPAN_INIT(GET "Host: a\r\n\r\n"), REFUSED},
    {"a_fragment", SPAN_INIT("GET /a#/../b HTTP/1.1\r\nHost: a\r\n\r\n"), REFUSED},
    {"a_tab_in_the_target", SPAN_INIT("GET /a\tb HTTP/1.1\r\nHost: a\r\n\r\n"), REFUSED},
    {"a_relative_target", SPAN_INIT("GET a HTTP/1.1\r\nHost: a\r\n\r\n"), REFUSED},
    {"two_spaces", SPAN_INIT("GET  / HTTP/1.1\r\nHost: a\r\n\r\n"), REFUSED},
    {"a_method_in_lower_case", SPAN_INIT("delete / HTTP/1.1\r\nHost: a\r\n\r\n"), REFUSED},
    {"a_chunk_past_its_size", SPAN_INIT(CHUNKED "1\r\nab\r\n0\r\n\r\n"), REFUSED},
    {"a_chunk_size_with_a_prefix", SPAN_INIT(CHUNKED "0x1\r\na\r\n"), REFUSED},
    {"an_overflowing_chunk_size", SPAN_INIT(CHUNKED "10000000000000001\r\na\r\n"), REFUSED},
    {"a_line_feed_in_a_chunk_extension", SPAN_INIT(CHUNKED "1;x\na\r\n"), REFUSED},
    {"a_short_status", SPAN_INIT("HTTP/1.1 20 OK\r\n\r\n"), REFUSED},
};

/* Returns false if the message is refused. */
static bool transcribe(struct span wire, size_t piece_bytes, struct buffer *out)
{
    CLEANUP(arena_free) struct arena arena = {0};
    CLEANUP(buffer_free) struct buffer pending = {0};
    struct http1_reader reader = {.arena = &arena, .is_response = span_starts_with(wire, SPAN("HTTP/"))};
    for (;;) {
        struct span input = buffer_view(&pending);
        enum http1_event event = http1_read(&reader, &input, &(struct error){0});
        if (event == HTTP1_HEAD)
            http1_write_head(out, &reader.head,
                             (struct http1_framing){.is_chunked = reader.part == HTTP1_IN_CHUNK_SIZE});
        if (event == HTTP1_DATA)
            buffer_append(out, reader.data);
        if (event == HTTP1_END)
            buffer_append_byte(out, '.');
        if (event == HTTP1_END && reader.trailers.count)
            http1_write_last_chunk(out, &reader.trailers);
        if (event >= HTTP1_END || (event == HTTP1_MORE && wire.len == 0))
            return event != HTTP1_ERROR;
        buffer_consume(&pending, buffer_size(&pending) - input.len);
        if (event == HTTP1_MORE) {
            buffer_append(&pending, span_first(wire, piece_bytes));
            wire = span_skip(wire, piece_bytes);
        }
    }
}

static void check_row(void **state)
{
    const struct row *row = *state;
    for (size_t piece_bytes = 1; piece_bytes <= row->wire.len; piece_bytes++) {
        CLEANUP(buffer_free) struct buffer out = {0};
        assert_int_equal(transcribe(row->wire, piece_bytes, &out), row->read_as != REFUSED);
        if (row->read_as)
            assert_span_equal(buffer_view(&out), row->read_as);
    }
}

static bool accepts_head(size_t field_count, size_t total_bytes)
{
    CLEANUP(buffer_free) struct buffer wire = {0};
    CLEANUP(buffer_free) struct buffer out = {0};
    buffer_append_string(&wire, GET);
    for (size_t i = 2; i < field_count; i++)
        buffer_append_string(&wire, "A: b\r\n");
    buffer_printf(&wire, "Z:%*s\r\n\r\n", (int)(total_bytes - buffer_size(&wire) - strlen("Z:\r\n\r\n")), "");
    return transcribe(buffer_view(&wire), 1000, &out);
}

static void a_head_is_limited_in_size_and_count(UNUSED void **state)
{
    assert_true(accepts_head(HTTP_MAX_FIELDS, HTTP_MAX_HEAD_BYTES));
    assert_false(accepts_head(HTTP_MAX_FIELDS + 1, HTTP_MAX_HEAD_BYTES));
    assert_false(accepts_head(HTTP_MAX_FIELDS, HTTP_MAX_HEAD_BYTES + 1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_head_is_limited_in_size_and_count)};
    return RUN_ROWS(rows, check_row) + cmocka_run_group_tests(tests, NULL, NULL);
}
