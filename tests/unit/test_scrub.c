/* An echoed secret is masked in each spelling, wherever the response is cut, and nothing else is changed or delayed. */
#include "tests/unit/filter_rig.h"

/* `spelled` must become stars, and the text on either side must stay. */
static const struct row {
    const char *behaviour, *secret, *before, *spelled, *after;
} rows[] = {
    {"plain", KEY, "bad key: ", KEY, "."},
    {"alone", KEY, "", KEY, ""},
    {"after_a_stray_escape", "abcdef0123456789", "100%", "abcdef0123456789", "\\"},
    {"very_short", "k3y", "a ", "k3y", " b"},
    {"percent", KEY, "?k=", "sk-T0p%2Fs3cr%2Bt%26k3y%3D%3F%3E~%3E~9f8e7d6c5b4a", "&"},
    {"percent_in_part_and_in_lower_case", KEY, "", "sk-T0p/s3cr%2bt%26k3y=?%3e%7e%3e%7e9f8e7d6c5b4a", "%20"},
    {"percent_twice", "a/b+c&d=efgh", "", "a%252Fb%252Bc%2526d%253Defgh", ""},
    {"percent_for_every_byte", "abcdefghi", "x", "%61%62%63%64%65%66%67%68%69", "%6a"},
    {"a_form_with_plus_for_space", "open sesame+1", "=", "open+sesame%2B1", ""},
    {"json_as_php_and_go_write_it", KEY, "\"", "sk-T0p\\/s3cr+t\\u0026k3y=?\\u003e~\\u003E~9f8e7d6c5b4a", "\""},
    {"json_quotes_and_backslashes", "a\"b\\c%41defg", "\\\\", "a\\\"b\\\\c%41defg", "\\n"},
    {"json_beyond_ascii", "pä€😀ssword", "", "p\\u00e4\\u20ac\\ud83d\\ude00ssword", ""},
    {"json_at_the_very_end", "password/", "", "password\\/", ""},
    {"json_of_ascii_amid_other_escapes", "pass~word", "\\u65e5\\u00e9", "pass\\u007eword", "\\ud83d\\ude00"},
    {"percent_inside_json", "wJalr/K7MD+bPxRfiCYEXAMPLE==", "", "wJalr\\/K7MD%2BbPxRfiCYEXAMPLE%3D%3D", ""},
    {"json_inside_percent", "wJalr/K7MD+bPxRfiCYEXAMPLE==", "", "wJalr%5C%2FK7MD%2BbPxRfiCYEXAMPLE%3D%3D", ""},
    {"json_inside_json", "wJalr/K7/MD+bPxRfiCYEXAMPLE", "", "wJalr\\\\/K7\\\\\\/MD\\\\u002BbPxRfiCYEXAMPLE", ""},
    {"percent_in_part_and_then_in_full", "wJalr/K7MD+bPxRfiCYEXAMPLE", "", "wJalr%2FK7MD%252BbPxRfiCYEXAMPLE", ""},
    {"plus_read_as_a_space", "wJalr/K7MD+bPxRfiCYEXAMPLE", "", "wJalr/K7MD bPxRfiCYEXAMPLE", ""},
    {"without_its_padding", "wJalr/K7MD+bPxRfiCYEXAMPLE==", "", "wJalr/K7MD+bPxRfiCYEXAMPLE", "."},
    {"json_for_every_byte", "abcd", "", "\\u0061\\u0062\\u0063\\u0064", ""},
    {"base64_aligned", KEY, "", "c2stVDBwL3MzY3IrdCZrM3k9Pz5+Pn45ZjhlN2Q2YzViNGE", "gZW5k"},
    {"base64_after_one_byte", KEY, "Y", "XNrLVQwcC9zM2NyK3QmazN5PT8+fj5+OWY4ZTdkNmM1YjRh", "IGVuZA=="},
    {"base64_after_two_bytes", KEY, "YW", "Jzay1UMHAvczNjcit0JmszeT0/Pn4+fjlmOGU3ZDZjNWI0YS", "BlbmQ="},
    {"base64_for_urls", KEY, "YW", "Jzay1UMHAvczNjcit0JmszeT0_Pn4-fjlmOGU3ZDZjNWI0YS", "BlbmQ="},
    {"base64_in_json", KEY, "YW", "Jzay1UMHAvczNjcit0JmszeT0\\/Pn4\\u002BfjlmOGU3ZDZjNWI0YS", "BlbmQ="},
    {"base64_in_a_url", KEY, "YW", "Jzay1UMHAvczNjcit0JmszeT0%2FPn4%2BfjlmOGU3ZDZjNWI0YS", "BlbmQ%3D"},
    {"base64_of_the_query", KEY, "", "c2stVDBwJTJGczNjciUyQnQlMjZrM3klM0QlM0YlM0V+JTNFfjlmOGU3ZDZjNWI0YQ", "=="},
    {"base64_of_basic", KEY, "QmFzaWMgZFRw", "emF5MVVNSEF2Y3pOamNpdDBKbXN6ZVQwL1BuNCtmamxtT0dVM1pEWmpOV0kwWV",
     "E9PQ=="},
};

static struct span repeated(struct rig *rig, char byte, size_t count)
{
    return (struct span){memset(arena_alloc(&rig->arena, count + 1, 1), byte, count), count};
}

static void feed_in_pieces(struct rig *rig, struct span text, size_t first, size_t later)
{
    assert_true(rig_start(rig));
    for (size_t size = first; text.len; text = span_skip(text, size), size = later)
        assert_true(rig_feed(rig, span_first(text, size)));
    assert_true(rig_end(rig));
}

static void check_row(void **state)
{
    const struct row *row = *state;
    CLEANUP(rig_free) struct rig rig = rig_new(row->secret);
    /* With long lines the pieces are searched in place, and with short ones in a copy. */
    for (size_t padding = 0; padding <= 700; padding += 700) {
        const char *pad = repeated(&rig, '.', padding).ptr, *stars = repeated(&rig, '*', strlen(row->spelled)).ptr;
        struct span text = arena_printf(&rig.arena, "%s%s%s%s%s", pad, row->before, row->spelled, row->after, pad);
        struct span masked = arena_printf(&rig.arena, "%s%s%s%s%s", pad, row->before, stars, row->after, pad);
        for (size_t cut = 0; cut <= text.len; cut++) {
            feed_in_pieces(&rig, text, cut, cut == 1 ? 1 : text.len);
            assert_span_equal(buffer_view(&rig.out), masked.ptr);
            assert_int_equal(rig_hits(&rig, 0), 1);
        }
    }
}

static void the_rest_is_masked_after_a_flush(UNUSED void **state)
{
    CLEANUP(rig_free) struct rig rig = rig_new(KEY);
    for (size_t cut = 1; cut < strlen(KEY); cut++) {
        assert_true(rig_start(&rig) && rig_feed(&rig, span_first(SPAN(KEY), cut)));
        assert_int_equal(buffer_size(&rig.out), 0);
        rig_flush(&rig);
        assert_false(response_filter_is_holding(rig.filter));
        assert_true(rig_feed(&rig, span_skip(SPAN(KEY "\n"), cut)));
        assert_span_equal(buffer_view(&rig.out), arena_printf(&rig.arena, "%.*s%s\n", (int)cut, KEY, &STARS[cut]).ptr);
        assert_int_equal(rig_hits(&rig, 0), 1);
    }
}

static void a_good_guess_is_held_as_long_as_a_bad_one(UNUSED void **state)
{
    CLEANUP(rig_free) struct rig rig = rig_new(KEY);
    CLEANUP(rig_free) struct rig other = rig_new("abcdefghijklmnopqrstuvwxyz012345678");
    for (size_t cut = 0; cut <= strlen(KEY); cut++) {
        struct span guess = arena_printf(&rig.arena, "%s%.*s", repeated(&rig, '.', 1000).ptr, (int)cut, KEY);
        assert_true(rig_start(&rig) && rig_feed(&rig, guess) && rig_start(&other) && rig_feed(&other, guess));
        assert_in_range(buffer_size(&rig.out), 1, 1000);
        assert_int_equal(buffer_size(&rig.out), buffer_size(&other.out));
    }
}

static void a_finished_line_is_not_delayed(UNUSED void **state)
{
    CLEANUP(rig_free) struct rig rig = rig_new(KEY);
    assert_true(rig_start(&rig) && rig_feed(&rig, SPAN("data: 1\n\ndata: ")));
    assert_span_equal(buffer_view(&rig.out), "data: 1\n\n");
    assert_true(rig_feed(&rig, SPAN(KEY "\r\n")));
    assert_span_equal(buffer_view(&rig.out), "data: 1\n\ndata: " STARS "\r\n");
}

static void a_clean_sized_body_passes_whole_and_in_place(UNUSED void **state)
{
    CLEANUP(rig_free) struct rig rig = rig_new(KEY);
    const struct span body = repeated(&rig, 'a', 1024);
    rig.head = (struct http_head){.status = 200, .body = HTTP_BODY_SIZED, .body_bytes = body.len};
    struct span input = body;
    struct filter_output output = {0};
    assert_true(rig_start(&rig) && response_filter_step(rig.filter, &input, &output, &rig.error));
    assert_ptr_equal(output.second.ptr, body.ptr);
    assert_int_equal(output.second.len, body.len);
}

static void a_finished_grpc_message_is_not_delayed(UNUSED void **state)
{
    CLEANUP(rig_free) struct rig rig = rig_new(KEY);
    rig_add_field(&rig, "content-type", "application/grpc+proto");
    const struct span messages = SPAN("\0\0\0\0\0\0\0\0\0\x23" KEY);
    for (size_t cut = 0; cut < messages.len; cut++) {
        assert_true(rig_start(&rig) && rig_feed(&rig, span_first(messages, cut)));
        assert_true(rig_feed(&rig, span_skip(messages, cut)));
        assert_true(span_equal(buffer_view(&rig.out), SPAN("\0\0\0\0\0\0\0\0\0\x23" STARS)));
    }
    assert_false(rig_feed(&rig, SPAN("\1\0\0\0\1z")));
}

static void heads_and_trailers_are_masked(UNUSED void **state)
{
    CLEANUP(rig_free) struct rig rig = rig_new(KEY);
    rig.head.phrase = SPAN("Bad " KEY);
    rig_add_field(&rig, "X-" KEY, "Bearer " KEY KEY);
    assert_true(rig_start(&rig));
    assert_span_equal(rig.head.phrase, "Bad " STARS);
    assert_span_equal(http_fields_value(&rig.head.fields, SPAN("X-" STARS)), "Bearer " STARS STARS);

    struct http_fields trailers = {0};
    http_fields_add(&trailers, &rig.arena, SPAN("grpc-message"), SPAN(KEY));
    response_filter_trailers(rig.filter, &trailers, &rig.arena);
    assert_span_equal(trailers.items[0].value, STARS);
    assert_int_equal(rig_hits(&rig, 0), 5);
}

static void a_secret_added_in_mid_stream_is_masked(UNUSED void **state)
{
    CLEANUP(rig_free) struct rig rig = rig_new(KEY);
    assert_true(rig_start(&rig) && rig_feed(&rig, SPAN("token: rot")));
    rig_add_secret(&rig, 63, "rotated");
    assert_true(rig_feed(&rig, SPAN("ated\n")));
    assert_span_equal(buffer_view(&rig.out), "token: *******\n");
    assert_int_equal(rig_hits(&rig, 63), 1);
}

static size_t random_below(uint64_t *seed, size_t limit)
{
    *seed = *seed * 6364136223846793005 + 1442695040888963407;
    return (*seed >> 33) % limit;
}

static void append_escaped_at_random(struct buffer *out, struct span secret, uint64_t *seed)
{
    size_t style = random_below(seed, 3), odds = 1 + random_below(seed, 20);
    for (size_t i = 0; i < secret.len; i++) {
        if (style == 0 || random_below(seed, odds))
            buffer_append_byte(out, secret.ptr[i]);
        else
            buffer_printf(out, style == 1 ? "%%%02x" : "\\u%04X", secret.ptr[i]);
    }
}

static void many_secrets_in_random_text_are_masked_exactly(UNUSED void **state)
{
    static const struct span noises[] = {SPAN_INIT("0123456789abcdef"), SPAN_INIT("0123456789abcdefu%\\/\" \n"),
                                         SPAN_INIT("\\nnnn"), SPAN_INIT("\x80\xff%\\a")};
    uint64_t seed = 1;
    CLEANUP(rig_free) struct rig rig = rig_new(KEY);
    struct span secrets[50];
    for (size_t i = 0; i < COUNT(secrets); i++) {
        secrets[i] = arena_printf(&rig.arena, "sk-%zu/%0*zu", i, 12 + (int)i, random_below(&seed, 1000000000));
        rig_add_secret(&rig, 0, secrets[i].ptr);
    }
    for (int round = 0; round < 300; round++) {
        CLEANUP(buffer_free) struct buffer text = {0};
        CLEANUP(buffer_free) struct buffer masked = {0};
        struct span noise = noises[round % COUNT(noises)];
        for (int planted = 0; planted < 10; planted++) {
            for (size_t i = random_below(&seed, 2000); i > 0; i--)
                buffer_append_byte(&text, noise.ptr[random_below(&seed, noise.len)]);
            buffer_append_byte(&text, ' ');
            buffer_append(&masked, span_skip(buffer_view(&text), buffer_size(&masked)));
            append_escaped_at_random(&text, secrets[random_below(&seed, COUNT(secrets))], &seed);
            buffer_append(&masked, repeated(&rig, '*', buffer_size(&text) - buffer_size(&masked)));
        }
        feed_in_pieces(&rig, buffer_view(&text), random_below(&seed, 5000), 1 + random_below(&seed, 5000));
        assert_span_equal(buffer_view(&rig.out), buffer_view_string(&masked));
        assert_int_equal(rig_hits(&rig, 0), 10);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_rest_is_masked_after_a_flush),
        cmocka_unit_test(a_good_guess_is_held_as_long_as_a_bad_one),
        cmocka_unit_test(a_finished_line_is_not_delayed),
        cmocka_unit_test(a_clean_sized_body_passes_whole_and_in_place),
        cmocka_unit_test(a_finished_grpc_message_is_not_delayed),
        cmocka_unit_test(heads_and_trailers_are_masked),
        cmocka_unit_test(a_secret_added_in_mid_stream_is_masked),
        cmocka_unit_test(many_secrets_in_random_text_are_masked_exactly),
    };
    return RUN_ROWS(rows, check_row) + cmocka_run_group_tests(tests, NULL, NULL);
}
