/* What every unit test includes: cmocka, and a way to run each row of a table as a test under its own name. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/span.h"

#define assert_span_equal(actual, expected) check_span(actual, span_view_string(expected), __FILE__, __LINE__)

static inline void check_span(struct span actual, struct span expected, const char *file, int line)
{
    if (span_equal(actual, expected))
        return;
    print_error("\"%.*s\" != \"%.*s\"\n", SPAN_ARG(actual), SPAN_ARG(expected));
    _fail(file, line);
}

/* One of an array's items, for tests with seeded random input. */
#define PICK(seed, items) ((items)[rand_r(seed) % COUNT(items)])

/* Each row starts with its name. `check` finds its row in `*state`. Gives the number of failures. */
#define RUN_ROWS(rows, check) run_rows(#rows, rows, COUNT(rows), sizeof((rows)[0]), check)

static inline int run_rows(const char *group, const void *rows, size_t count, size_t row_size, CMUnitTestFunction check)
{
    struct CMUnitTest *tests = test_calloc(count, sizeof *tests);
    for (size_t i = 0; i < count; i++) {
        void *row = (char *)rows + i * row_size;
        tests[i] = (struct CMUnitTest){.name = *(const char **)row, .test_func = check, .initial_state = row};
    }
    int failures = _cmocka_run_group_tests(group, tests, count, NULL, NULL);
    test_free(tests);
    return failures;
}
