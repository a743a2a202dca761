/* Secrets are masked across a WebSocket server's frames, and the client still gets the same messages. */
#include "base/cursor.h"
#include "tests/unit/filter_rig.h"

enum { FINAL = 0x80, TEXT = 1, BINARY = 2, CLOSE = 8, PING = 9 };

static void start_websocket(struct rig *rig)
{
    rig->head = (struct http_head){.status = 101};
    assert_true(rig_start(rig));
}

static void append_frame(struct buffer *out, int first_byte, struct span payload)
{
    size_t width = payload.len < 126 ? 0 : payload.len < 65536 ? 2 : 8;
    buffer_append_big_endian(out, first_byte << 8 | (width == 0 ? payload.len : width == 2 ? 126 : 127), 2);
    buffer_append_big_endian(out, payload.len, width);
    buffer_append(out, payload);
}

/* What a strict client makes of the output: "(opcode payload)" for each whole message and control frame. */
static struct span received(struct rig *rig)
{
    CLEANUP(buffer_free) struct buffer events = {0};
    CLEANUP(buffer_free) struct buffer message = {0};
    for (struct cursor cursor = {.rest = buffer_view(&rig->out)}; cursor.rest.len;) {
        unsigned first = cursor_number(&cursor, 1), length = cursor_number(&cursor, 1), opcode = first & ~FINAL;
        struct span payload =
            length < 126 ? cursor_bytes(&cursor, length) : cursor_counted(&cursor, length == 126 ? 2 : 8);
        assert_false(cursor.failed);
        if (opcode >= CLOSE) {
            buffer_printf(&events, "(%u %.*s)", opcode, SPAN_ARG(payload));
            continue;
        }
        assert_int_equal(opcode == 0, buffer_size(&message) > 0);
        if (opcode)
            buffer_printf(&message, "%u ", opcode);
        buffer_append(&message, payload);
        if (first & FINAL) {
            buffer_printf(&events, "(%s)", buffer_view_string(&message));
            buffer_clear(&message);
        }
    }
    return arena_copy(&rig->arena, buffer_view(&events));
}

static void a_key_is_masked_across_fragments_pings_and_reads(UNUSED void **state)
{
    CLEANUP(rig_free) struct rig rig = rig_new(KEY);
    const struct span text = SPAN("a\nkey " KEY "!");
    for (size_t split = 0; split <= text.len; split++) {
        CLEANUP(buffer_free) struct buffer wire = {0};
        append_frame(&wire, TEXT, span_first(text, split));
        append_frame(&wire, FINAL | PING, SPAN(KEY));
        append_frame(&wire, 0, SPAN(""));
        append_frame(&wire, FINAL, span_skip(text, split));
        append_frame(&wire, FINAL | BINARY, SPAN(""));
        for (size_t cut = 0; cut < buffer_size(&wire); cut++) {
            start_websocket(&rig);
            assert_true(rig_feed(&rig, span_first(buffer_view(&wire), cut)));
            assert_true(rig_feed(&rig, span_skip(buffer_view(&wire), cut)));
            assert_span_equal(received(&rig), "(9 " STARS ")(1 a\nkey " STARS "!)(2 )");
            assert_int_equal(rig_hits(&rig, 0), 2);
        }
    }
}

static void a_flush_at_any_byte_keeps_the_frames_sound(UNUSED void **state)
{
    CLEANUP(rig_free) struct rig rig = rig_new(KEY);
    const struct span wire = SPAN("\x01\x03one\x89\x01p\x00\x03two\x80\x03six");
    for (size_t cut = 0; cut <= wire.len; cut++) {
        start_websocket(&rig);
        assert_true(rig_feed(&rig, span_first(wire, cut)));
        rig_flush(&rig);
        assert_true(rig_feed(&rig, span_skip(wire, cut)) && rig_end(&rig));
        assert_span_equal(received(&rig), "(9 p)(1 onetwosix)");
    }
}

static void clean_whole_frames_are_unchanged(UNUSED void **state)
{
    CLEANUP(rig_free) struct rig rig = rig_new(KEY);
    CLEANUP(buffer_free) struct buffer wire = {0};
    const size_t sizes[] = {0, 125, 126, 65535, 65536, 200000};
    for (size_t i = 0; i < COUNT(sizes); i++)
        append_frame(&wire, FINAL | TEXT,
                     (struct span){memset(arena_alloc(&rig.arena, sizes[i], 1), 'a', sizes[i]), sizes[i]});
    start_websocket(&rig);
    assert_true(rig_feed(&rig, buffer_view(&wire)));
    assert_true(span_equal(buffer_view(&rig.out), buffer_view(&wire)));
}

static void nothing_follows_a_close(UNUSED void **state)
{
    CLEANUP(rig_free) struct rig rig = rig_new(KEY);
    start_websocket(&rig);
    assert_true(rig_feed(&rig, SPAN("\x01\x03one\x88\x25\x03\xe8" KEY)) && rig_end(&rig));
    assert_span_equal(buffer_view(&rig.out), "\x88\x25\x03\xe8" STARS);
}

static void an_extension_is_refused(UNUSED void **state)
{
    CLEANUP(rig_free) struct rig rig = rig_new(KEY);
    start_websocket(&rig);
    rig_add_field(&rig, "Sec-WebSocket-Extensions", "permessage-deflate");
    assert_false(rig_start(&rig));
}

static const struct row {
    const char *behaviour;
    struct span wire;
} refused_rows[] = {
    {"a_compressed_frame", SPAN_INIT("\xc1\x01x")},
    {"a_masked_frame", SPAN_INIT("\x81\x81maskx")},
    {"a_continuation_of_nothing", SPAN_INIT("\x80\x01x")},
    {"a_message_inside_another", SPAN_INIT("\x01\x01x\x81\x01y")},
    {"a_fragmented_ping", SPAN_INIT("\x09\x01x")},
    {"a_frame_that_is_cut_short", SPAN_INIT("\x81\x05xy")},
    {"an_impossible_length", SPAN_INIT("\x01\x01x\x80\x7f\xff\xff\xff\xff\xff\xff\xff\xff")},
};

static void check_refused(void **state)
{
    const struct row *row = *state;
    CLEANUP(rig_free) struct rig rig = rig_new(KEY);
    start_websocket(&rig);
    assert_false(rig_feed(&rig, row->wire) && rig_end(&rig));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_key_is_masked_across_fragments_pings_and_reads),
        cmocka_unit_test(a_flush_at_any_byte_keeps_the_frames_sound),
        cmocka_unit_test(clean_whole_frames_are_unchanged),
        cmocka_unit_test(nothing_follows_a_close),
        cmocka_unit_test(an_extension_is_refused),
    };
    return RUN_ROWS(refused_rows, check_refused) + cmocka_run_group_tests(tests, NULL, NULL);
}
