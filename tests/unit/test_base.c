/* Quoting, encodings, the hash table and parcels. */
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/encoding.h"
#include "base/file.h"
#include "base/map.h"
#include "base/parcel.h"
#include "base/text.h"

static const struct row {
    const char *behaviour;
    void (*append)(struct buffer *out, struct span text);
    struct span text;
    const char *expected;
} rows[] = {
    {"printable_keeps_utf8", text_append_printable, SPAN_INIT("caf\xc3\xa9"), "caf\xc3\xa9"},
    {"printable_escapes_controls", text_append_printable, SPAN_INIT("\x1b[2J\n\0"), "\\x1b[2J\\x0a\\x00"},
    {"printable_escapes_c1_controls", text_append_printable, SPAN_INIT("\xc2\x9b"), "\\xc2\\x9b"},
    {"printable_escapes_overlong_forms", text_append_printable, SPAN_INIT("\xc0\xaf"), "\\xc0\\xaf"},
    {"printable_escapes_a_cut_character", text_append_printable, SPAN_INIT("\xe2\x82"), "\\xe2\\x82"},
    {"json_escapes_its_own_syntax", text_append_json, SPAN_INIT("a\"\\\n\x7f"), "\"a\\\"\\\\\\n\\u007f\""},
    {"json_escapes_line_separators", text_append_json, SPAN_INIT("\xe2\x80\xa8"), "\"\\u2028\""},
    {"json_spells_out_stray_bytes", text_append_json, SPAN_INIT("\xff"), "\"\\\\xff\""},
    {"a_plain_word_needs_no_quotes", text_append_shell_word, SPAN_INIT("tcp://a.b:1"), "tcp://a.b:1"},
    {"a_quote_cannot_end_a_word", text_append_shell_word, SPAN_INIT("a'; rm '"), "'a'\\''; rm '\\'''"},
    {"base64_is_padded", base64_encode, SPAN_INIT("\xfb\xff"), "+/8="},
    {"base64url_is_not", base64url_encode, SPAN_INIT("\xfb\xff"), "-_8"},
    {"percent_encodes_reserved_bytes", percent_encode, SPAN_INIT("a+&~\xff"), "a%2B%26~%FF"},
    {"a_broken_percent_stands_for_itself", percent_decode, SPAN_INIT("%41%zz%4"), "A%zz%4"},
};

static void check_row(void **state)
{
    const struct row *row = *state;
    CLEANUP(buffer_free) struct buffer out = {0};
    row->append(&out, row->text);
    assert_span_equal(buffer_view(&out), row->expected);
}

static void a_map_agrees_with_an_array(UNUSED void **state)
{
    enum { KEYS = 300 };
    uint16_t keys[KEYS];
    bool present[KEYS] = {0};
    CLEANUP(map_free) struct map map = {0};
    uint32_t seed = 1;
    for (int step = 0; step < 20000; step++) {
        seed = seed * 1664525 + 1013904223;
        uint16_t index = (seed >> 8) % KEYS;
        keys[index] = index;
        struct span key = {(const char *)&keys[index], sizeof keys[index]};
        assert_ptr_equal(map_get(&map, key), present[index] ? &keys[index] : NULL);
        present[index] = seed >> 31;
        present[index] ? map_put(&map, key, &keys[index]) : map_remove(&map, key);
    }
}

static void large_maps_place_the_same_keys_differently(UNUSED void **state)
{
    enum { KEYS = 100 };
    uint8_t keys[KEYS];
    CLEANUP(map_free) struct map first = {0}, second = {0};
    for (size_t i = 0; i < KEYS; i++) {
        keys[i] = i;
        map_put(&first, (struct span){(const char *)&keys[i], 1}, &keys[i]);
        map_put(&second, (struct span){(const char *)&keys[i], 1}, &keys[i]);
    }
    size_t alike = 0;
    for (size_t i = 0, in_first = 0, in_second = 0; i < KEYS; i++)
        alike += map_next(&first, &in_first) == map_next(&second, &in_second);
    assert_in_range(alike, 0, KEYS - 1);
}

static void send_sample(int socket)
{
    CLEANUP(parcel_free) struct parcel parcel = {.type = 7};
    parcel_add_number(&parcel, UINT64_MAX);
    parcel_add_bytes(&parcel, SPAN("a\0b"));
    parcel_add_fd(&parcel, STDERR_FILENO);
    assert_true(parcel_send(socket, &parcel, &(struct error){0}));
}

static void a_parcel_is_read_only_as_it_was_written(UNUSED void **state)
{
    int pair[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
    CLEANUP(parcel_free) struct parcel parcel = {0};
    assert_int_equal(parcel_poll(pair[1], 100, &parcel), PARCEL_PENDING);
    for (int i = 0; i < 3; i++)
        send_sample(pair[0]);

    assert_int_equal(parcel_receive(pair[1], 100, &parcel), PARCEL_READY);
    assert_int_equal(parcel.type, 7);
    assert_true(parcel_number(&parcel) == UINT64_MAX);
    assert_true(span_equal(parcel_bytes(&parcel), SPAN("a\0b")));
    assert_false(parcel_read_whole(&parcel));
    CLEANUP(fd_close) int fd = parcel_take_fd(&parcel);
    assert_int_equal(fcntl(fd, F_GETFD), FD_CLOEXEC);
    assert_true(parcel_read_whole(&parcel));
    parcel_free(&parcel);

    assert_int_equal(parcel_receive(pair[1], 100, &parcel), PARCEL_READY);
    assert_int_equal(parcel_count(&parcel), 0);
    assert_false(parcel_read_whole(&parcel));
    parcel_free(&parcel);

    assert_int_equal(parcel_receive(pair[1], 10, &parcel), PARCEL_CLOSED);
    close(pair[0]);
    close(pair[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_map_agrees_with_an_array),
                                       cmocka_unit_test(large_maps_place_the_same_keys_differently),
                                       cmocka_unit_test(a_parcel_is_read_only_as_it_was_written)};
    return RUN_ROWS(rows, check_row) + cmocka_run_group_tests(tests, NULL, NULL);
}
