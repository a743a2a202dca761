/* Runs a target's seeds as unit tests: each under many splits, and then damaged in seeded ways. */
#include <stdlib.h>

#include "tests/fuzz/fuzz.h"
#include "tests/unit/unit.h"

enum { SPLITS = 16, DAMAGES = 48, MOST_CUT_BYTES = 4 };

static bool run(struct span input, unsigned chance)
{
    CLEANUP(fuzz_copy_free) struct span copy = fuzz_copy(input);
    return fuzz_one(copy, chance);
}

/* Puts a few of the input's own bytes, which its format gives meaning to, in the place of a few others. */
static void run_damaged(struct span input, unsigned chance)
{
    CLEANUP(buffer_free) struct buffer damaged = {0};
    size_t place = (size_t)rand_r(&chance) % input.len, source = (size_t)rand_r(&chance) % input.len;
    buffer_append(&damaged, span_first(input, place));
    buffer_append(&damaged, span_first(span_skip(input, source), (size_t)rand_r(&chance) % MOST_CUT_BYTES));
    buffer_append(&damaged, span_skip(input, place + (size_t)rand_r(&chance) % MOST_CUT_BYTES));
    run(buffer_view(&damaged), chance);
}

static void check_seed(void **state)
{
    const struct seed *seed = *state;
    for (unsigned chance = 0; chance < SPLITS; chance++)
        assert_int_equal(run(seed->input, chance), !seed->is_refused);
    for (unsigned chance = 0; chance < DAMAGES; chance++)
        run_damaged(seed->input, chance);
}

int main(void)
{
    return run_rows("seeds", fuzz_seeds, fuzz_seed_count, sizeof *fuzz_seeds, check_seed);
}
