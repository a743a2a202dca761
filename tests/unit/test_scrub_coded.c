/* Compressed responses are decoded in bounded steps and scrubbed, and what cannot be read is refused. */
#define ZLIB_CONST

#include <zlib.h>
#include <zstd.h>

#include "gateway/http/coding.h"
#include "tests/unit/filter_rig.h"

static const struct row {
    const char *behaviour, *coding;
    int window_bits; /* as zlib takes them; 0 for zstd */
} rows[] = {
    {"gzip", "gzip", 31},       {"gzip_by_its_old_name", "identity, X-GZIP", 31},
    {"deflate", "deflate", 15}, {"deflate_without_its_wrapper", "deflate", -15},
    {"zstd", "zstd", 0},
};

static struct span compressed(struct rig *rig, const struct row *row, struct span plain)
{
    size_t room = plain.len + 1024;
    char *bytes = arena_alloc(&rig->arena, room, 1);
    if (row->window_bits == 0)
        return (struct span){bytes, ZSTD_compress(bytes, room, plain.ptr, plain.len, 1)};
    z_stream zlib = {
        .next_in = (const Bytef *)plain.ptr, .avail_in = plain.len, .next_out = (Bytef *)bytes, .avail_out = room};
    assert_int_equal(deflateInit2(&zlib, 6, Z_DEFLATED, row->window_bits, 8, Z_DEFAULT_STRATEGY), Z_OK);
    assert_int_equal(deflate(&zlib, Z_FINISH), Z_STREAM_END);
    deflateEnd(&zlib);
    return (struct span){bytes, zlib.total_out};
}

static bool start_coded(struct rig *rig, const char *coding)
{
    rig->head = (struct http_head){.status = 200, .body = HTTP_BODY_SIZED, .body_bytes = 99};
    rig_add_field(rig, "Content-Length", "99");
    rig_add_field(rig, "Content-Encoding", coding);
    return rig_start(rig);
}

static void check_every_cut(void **state)
{
    const struct row *row = *state;
    CLEANUP(rig_free) struct rig rig = rig_new(KEY);
    struct span body = compressed(&rig, row, SPAN("key key key: " KEY));
    for (size_t cut = 1; cut < body.len; cut++) {
        assert_true(start_coded(&rig, row->coding));
        assert_int_equal(rig.head.body, HTTP_BODY_STREAMED);
        assert_int_equal(rig.head.fields.count, 0);
        assert_true(rig_feed(&rig, span_first(body, cut)) && rig_feed(&rig, span_skip(body, cut)));
        assert_true(rig_feed(&rig, body) && rig_end(&rig));
        assert_span_equal(buffer_view(&rig.out), "key key key: " STARS "key key key: " STARS);

        assert_true(start_coded(&rig, row->coding) && rig_feed(&rig, span_first(body, cut)));
        assert_false(rig_end(&rig));
        assert_int_equal(buffer_size(&rig.out), 0);
    }
    assert_true(start_coded(&rig, row->coding) && rig_end(&rig));
    assert_true(start_coded(&rig, row->coding));
    assert_false(rig_feed(&rig, SPAN("\xff\xff not compressed " KEY)));
}

static void check_bomb(void **state)
{
    const struct row *row = *state;
    CLEANUP(rig_free) struct rig rig = rig_new(KEY);
    size_t size = 16 * CODING_STEP_BYTES, total = 0;
    struct span input = compressed(&rig, row, (struct span){memset(arena_alloc(&rig.arena, size, 1), 'a', size), size});
    assert_true(start_coded(&rig, row->coding));
    for (struct filter_output output = {.has_more = true}; output.has_more;) {
        assert_true(response_filter_step(rig.filter, &input, &output, &rig.error));
        assert_in_range(output.first.len + output.second.len, 0, CODING_STEP_BYTES);
        total += output.first.len + output.second.len;
        /* A client that stalls between steps must not get the held bytes. */
        if (output.has_more)
            assert_int_equal(response_filter_flush(rig.filter).len, 0);
    }
    assert_true(rig_end(&rig));
    assert_int_equal(total + buffer_size(&rig.out), size);
}

static void codings_that_cannot_be_read_are_refused(UNUSED void **state)
{
    CLEANUP(rig_free) struct rig rig = rig_new(KEY);
    assert_false(start_coded(&rig, "br"));
    assert_false(start_coded(&rig, "gzip, gzip"));
    assert_false(start_coded(&rig, KEY));
    assert_null(strstr(rig.error.cause, KEY));

    assert_true(start_coded(&rig, "identity"));
    rig_add_field(&rig, "content-encoding", "br");
    assert_false(rig_start(&rig));
}

static void a_zstd_frame_of_a_format_with_no_window_limit_is_refused(UNUSED void **state)
{
    CLEANUP(rig_free) struct rig rig = rig_new(KEY);
    struct span empty = SPAN("\x28\xb5\x2f\xfd\0\0\1\0\0"), skipped = SPAN("\x5f\x2a\x4d\x18\1\0\0\0?");
    struct span old_with_128_mib = SPAN("\x27\xb5\x2f\xfd\0\x88\x40\0\2hi\xc0\0\0");
    assert_true(start_coded(&rig, "zstd"));
    assert_false(rig_feed(&rig, old_with_128_mib));
    assert_true(start_coded(&rig, "zstd") && rig_feed(&rig, skipped) && rig_feed(&rig, empty));
    assert_false(rig_feed(&rig, old_with_128_mib));
}

static void a_head_with_no_body_keeps_its_fields(UNUSED void **state)
{
    CLEANUP(rig_free) struct rig rig = rig_new(KEY);
    rig.head.body = HTTP_BODY_NONE;
    rig_add_field(&rig, "Content-Length", "99");
    rig_add_field(&rig, "Content-Encoding", "br");
    assert_true(rig_start(&rig));
    assert_int_equal(rig.head.fields.count, 2);
}

static const struct offer_row {
    const char *behaviour, *name, *offered, *other_field, *narrowed;
} offer_rows[] = {
    {"a_readable_offer_is_kept", "Accept-Encoding", "gzip,deflate", "A", "gzip,deflate"},
    {"other_codings_are_taken_out", "accept-encoding", "br, GZIP;q=0.5 ,*, zstd", "A", "GZIP;q=0.5, zstd"},
    {"identity_is_what_remains", "Accept-Encoding", "br", "A", "identity"},
    {"a_range_is_asked_for_plain", "Accept-Encoding", "gzip", "Range", "identity"},
    {"grpc_is_asked_for_plain", "grpc-accept-encoding", "gzip", "A", "identity"},
    {"no_websocket_extension_is_offered", "Sec-WebSocket-Extensions", "permessage-deflate", "A", ""},
};

static void check_offer(void **state)
{
    const struct offer_row *row = *state;
    CLEANUP(rig_free) struct rig rig = rig_new(KEY);
    rig_add_field(&rig, row->name, row->offered);
    rig_add_field(&rig, row->other_field, "x");
    response_filter_prepare(&rig.head, &rig.arena);
    assert_span_equal(http_fields_value(&rig.head.fields, span_view_string(row->name)), row->narrowed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(codings_that_cannot_be_read_are_refused),
        cmocka_unit_test(a_zstd_frame_of_a_format_with_no_window_limit_is_refused),
        cmocka_unit_test(a_head_with_no_body_keeps_its_fields),
    };
    return RUN_ROWS(rows, check_every_cut) + RUN_ROWS(rows, check_bomb) + RUN_ROWS(offer_rows, check_offer) +
           cmocka_run_group_tests(tests, NULL, NULL);
}
