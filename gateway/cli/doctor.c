/* `lychgate doctor`: tries what tasks need of this machine, and gives the fix for what is missing. */

#include <signal.h>
#include <stdlib.h>
#include <sys/utsname.h>

#include "base/landlock.h"
#include "gateway/cli/command.h"
#include "gateway/cli/outline.h"
#include "gateway/keeper/rehearsal.h"

struct check {
    const char *name;
    /* Says what it found in `finding`, with a fix if it returns false. */
    bool (*run)(const struct check *check, json_t **start, struct error *finding);
    bool is_required;      /* otherwise tasks run without it */
    bool needs_all_before; /* of the required ones; it is not tried without them */
    enum sandbox_feature feature;
    const char *subject; /* a mount's mode */
    const char *success;
};

static bool check_kernel(UNUSED const struct check *check, UNUSED json_t **start, struct error *finding)
{
    struct utsname machine = {0};
    uname(&machine);
    /* Only a warning, since distributions add features to old kernels. */
    bool is_recent = strverscmp(machine.release, "5.19") >= 0;
    error_set(finding, is_recent ? NULL : "use Linux 5.19 or later", "Linux %s", machine.release);
    return is_recent;
}

static bool check_feature(const struct check *check, UNUSED json_t **start, struct error *finding)
{
    return rehearse_feature(check->feature, finding);
}

static bool check_task(const struct check *check, json_t **start, struct error *finding)
{
    json_auto_t *record = NULL;
    if (!rehearse_task(check->subject, &record, finding))
        return false;
    if (!*start)
        *start = json_incref(record);
    return true;
}

static bool check_landlock(UNUSED const struct check *check, UNUSED json_t **start, struct error *finding)
{
    uint64_t rights = landlock_known_rights();
    if (!rights)
        return error_set(finding,
                         "add landlock to lsm= on the kernel's command line; /sys/kernel/security/lsm lists the others",
                         "absent, so namespaces and seccomp stand without a second wall");
    if (!(rights & LANDLOCK_RIGHT_UNIX_SOCKET))
        error_set(finding, NULL, "guards files; the host's sockets in a mount are covered at the start instead");
    return true;
}

static const struct check checks[] = {
    {"kernel", check_kernel, .is_required = false},
    {"namespaces", check_feature, true, .feature = FEATURE_NAMESPACES, .success = "can be made and used"},
    {"mounts", check_feature, true, .feature = FEATURE_MOUNTS, .success = "a root with its own /proc and terminals"},
    {"network", check_feature, true, .feature = FEATURE_NETWORK, .success = "nftables, with tproxy and a packet queue"},
    {"seccomp", check_feature, true, .feature = FEATURE_SECCOMP, .success = "a filter that reports each exec"},
    {"task", check_task, true, true, .subject = "ro", .success = "ran from start to end"},
    {"rw mounts", check_task, false, true, .subject = "rw", .success = "can be made"},
    {"scratch mounts", check_task, false, true, .subject = "scratch", .success = "can be made"},
    {"landlock", check_landlock, false, true, .success = "guards files and the host's sockets"},
};

struct examination {
    json_t *start; /* the first record of a task that ran */
    bool has_failed, lacks_namespaces;
};

static json_t *examine(const struct check *check, struct examination *so_far)
{
    struct error finding;
    error_set(&finding, NULL, "%s", check->success ? check->success : "");
    const char *status = "ok";
    if (so_far->lacks_namespaces || (so_far->has_failed && check->needs_all_before)) {
        status = "skipped";
        error_set(&finding, NULL, "needs what failed above");
    } else if (!check->run(check, &so_far->start, &finding)) {
        status = check->is_required ? "failed" : "warning";
        so_far->has_failed |= check->is_required;
        so_far->lacks_namespaces = check->run == check_feature && check->feature == FEATURE_NAMESPACES;
    }
    return json_pack("{s:s, s:s, s:o, s:o}", "name", check->name, "status", status, "detail",
                     outline_string(finding.cause), "fix", outline_string(finding.fix[0] ? finding.fix : NULL));
}

static void append_row(struct buffer *out, const json_t *row)
{
    const char *fix = json_string_value(json_object_get(row, "fix"));
    buffer_printf(out, "%-8s %-15s %s\n", json_string_value(json_object_get(row, "status")),
                  json_string_value(json_object_get(row, "name")), json_string_value(json_object_get(row, "detail")));
    if (fix)
        buffer_printf(out, "%-8s fix: %s\n", "", fix);
}

static bool run_doctor(struct options *options, int *status, struct error *error)
{
    /* If the caller ignored it, every task would seem to have ended well. */
    signal(SIGCHLD, SIG_DFL);
    struct examination examination = {0};
    json_auto_t *rows = json_array();
    for (size_t i = 0; i < COUNT(checks); i++)
        json_array_append_new(rows, examine(&checks[i], &examination));
    json_decref(examination.start);
    *status = examination.has_failed ? EXIT_FAILURE : EXIT_SUCCESS;

    CLEANUP(buffer_free) struct buffer text = {0};
    if (options->wants_json) {
        outline_append(&text, json_pack("{s:b, s:O}", "ready", !examination.has_failed, "checks", rows), true);
        return command_print(&text, error);
    }
    for (size_t i = 0; i < json_array_size(rows); i++)
        append_row(&text, json_array_get(rows, i));
    buffer_printf(&text, "\nThis machine %s run tasks.\n", examination.has_failed ? "cannot yet" : "can");
    return command_print(&text, error);
}

const struct command doctor_command = {
    .name = "doctor",
    .usage = "[--json]",
    .summary = "Try what tasks need of this machine, and give the fix for what is missing.",
    .groups = OPTIONS_JSON,
    .run = run_doctor,
};
