/* What the event loop does when it has nothing to do. */
#include "gateway/net/loop.h"

#include "tests/unit/unit.h"

static void a_quiet_loop_frees_its_work_space_and_then_sleeps(UNUSED void **state)
{
    struct loop loop = {.events = event_base_new()};
    loop_tidy_when_quiet(&loop);
    for (int burst = 0; burst < 2; burst++) {
        buffer_reserve(&loop.received, LOOP_READ_BYTES);
        buffer_reserve(&loop.decrypted, LOOP_READ_BYTES);
        if (burst)
            loop_before_output(&loop);
        assert_int_equal(event_base_dispatch(loop.events), 1); /* no event is left */
        assert_null(loop.received.data);
        assert_null(loop.decrypted.data);
    }
    event_free(loop.tidy);
    event_base_free(loop.events);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_quiet_loop_frees_its_work_space_and_then_sleeps)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
