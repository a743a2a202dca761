/* Sizes and counts as people write them. */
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

int main(void)
{
    return RUN_ROWS(rows, check_row);
}
