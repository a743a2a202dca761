/* Sizes, counts and durations as people write them. */
#include "base/units.h"
#include "tests/unit/unit.h"

enum { REFUSED = -1 };

static const struct row {
    const char *behaviour, *text;
    int64_t size, count;
} rows[] = {
    {"a_number_is_itself", " 2_000 ", 2000, 2000},
    {"a_letter_multiplies", "2k", 2048, 2000},
    {"a_fraction_may_have_a_letter", "1.5M", 1572864, 1500000},
    {"only_a_size_has_a_unit", "1 GiB", 1 << 30, REFUSED},
    {"a_fraction_of_one_is_refused", "1.5", REFUSED, REFUSED},
    {"a_sign_is_refused", "-1", REFUSED, REFUSED},
    {"a_letter_alone_is_refused", "M", REFUSED, REFUSED},
    {"a_product_does_not_wrap", "20000000T", REFUSED, REFUSED},
    {"digits_do_not_wrap", "18446744073709551617", REFUSED, REFUSED},
};

static void check_row(void **state)
{
    const struct row *row = *state;
    struct error error;
    uint64_t amount;
    assert_int_equal(units_parse_size(span_view_string(row->text), &amount, &error) ? (int64_t)amount : REFUSED,
                     row->size);
    assert_int_equal(units_parse_count(span_view_string(row->text), &amount, &error) ? (int64_t)amount : REFUSED,
                     row->count);
}

static const struct duration_row {
    const char *behaviour, *text;
    int64_t ms;
} duration_rows[] = {
    {"a_duration_may_have_a_fraction", "1.5h", 5400000},
    {"parts_add_up", "1d2h3m4.5s", 93784500},
    {"a_part_may_be_zero", "1h0m0s", 3600000},
    {"units_may_be_words", " 2 Hours 30 mins ", 9000000},
    {"the_longest_does_not_wrap", "10000000d10000000h10000000m10000000s", 900610000000000},
    {"milliseconds_are_not_minutes", "500ms", REFUSED},
    {"the_last_part_needs_its_unit", "1h30", REFUSED},
    {"a_unit_needs_its_number", "h", REFUSED},
    {"a_unit_is_not_repeated", "1m1min", REFUSED},
    {"the_largest_unit_comes_first", "30m1h", REFUSED},
    {"a_part_has_no_sign", "1h-30m", REFUSED},
    {"zero_is_refused", "0h0m", REFUSED},
    {"nothing_is_refused", "", REFUSED},
};

static void check_duration(void **state)
{
    const struct duration_row *row = *state;
    uint64_t us;
    bool is_valid = units_parse_duration(span_view_string(row->text), &us, &(struct error){0});
    assert_int_equal(is_valid ? (int64_t)(us / 1000) : REFUSED, row->ms);
}

int main(void)
{
    return RUN_ROWS(rows, check_row) + RUN_ROWS(duration_rows, check_duration);
}
