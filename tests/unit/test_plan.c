/* Which steps guard the paths within a mount. Only paths that exist are guarded, so the rows use some of /proc. */
#include "sandbox-shim/files/plan.h"
#include "tests/unit/unit.h"

#define PATHS(...) {(const char *[]){__VA_ARGS__}, COUNT(((const char *[]){__VA_ARGS__}))}

static const struct row {
    const char *behaviour;
    enum sandbox_access access;
    struct string_list covered, read_only;
    const char *steps;
} rows[] = {
    {"parents_are_pinned_from_the_top",
     SANDBOX_READ_WRITE,
     PATHS("/proc/sys/net/core/somaxconn"),
     {0},
     "rw /m;pin /m/net;pin /m/net/core;cover /m/net/core/somaxconn;"},
    {"a_shared_parent_is_pinned_once_and_first", SANDBOX_READ_WRITE, PATHS("/proc/sys/net/core"),
     PATHS("/proc/sys/net/ipv4"), "rw /m;pin /m/net;hold /m/net/ipv4;cover /m/net/core;"},
    {"a_read_only_mount_needs_only_covers", SANDBOX_READ_ONLY, PATHS("/proc/sys/net/core"), PATHS("/proc/sys/net/ipv4"),
     "ro /m;cover /m/net/core;"},
    {"scratch_is_guarded_too", SANDBOX_SCRATCH, PATHS("/proc/sys/net"), {0}, "scratch /m;cover /m/net;"},
    {"what_is_under_a_cover_is_left_alone", SANDBOX_READ_WRITE, PATHS("/proc/sys/net/core", "/proc/sys/net"),
     PATHS("/proc/sys/net/ipv4"), "rw /m;cover /m/net;"},
    {"an_absent_path_is_passed_over", SANDBOX_READ_WRITE, PATHS("/proc/sys/net/absent"), {0}, "rw /m;"},
    {"a_shared_prefix_is_no_parent", SANDBOX_READ_WRITE, PATHS("/proc/sysvipc", "/proc/sy"), {0}, "rw /m;"},
    {"a_mount_within_a_held_path_is_read_only", SANDBOX_READ_WRITE, {0}, PATHS("/proc"), "ro /m;"},
    {"a_mount_within_a_covered_path_is_covered", SANDBOX_READ_WRITE, PATHS("/proc/sys"), {0}, "ro /m;cover /m;"},
};

static void check_row(void **state)
{
    static const char *const names[] = {[STEP_READ_ONLY] = "ro", [STEP_READ_WRITE] = "rw", [STEP_SCRATCH] = "scratch",
                                        [STEP_PIN] = "pin",      [STEP_HOLD] = "hold",     [STEP_COVER] = "cover"};
    const struct row *row = *state;
    CLEANUP(arena_free) struct arena arena = {0};
    struct plan plan = {.arena = &arena};
    plan_add_mount(&plan, &(struct sandbox_mount){"/proc/sys", "/m", row->access},
                   &(struct sandbox_spec){.covered = row->covered, .read_only = row->read_only});
    CLEANUP(buffer_free) struct buffer text = {0};
    for (size_t i = 0; i < plan.count; i++)
        buffer_printf(&text, "%s %s;", names[plan.steps[i].kind], plan.steps[i].target);
    assert_span_equal(buffer_view(&text), row->steps);
}

int main(void)
{
    return RUN_ROWS(rows, check_row);
}
