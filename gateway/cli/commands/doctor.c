/* `lychgate doctor`: tries what tasks need of this machine, and gives the fix for what is missing. */

#include <stdlib.h>
#include <sys/utsname.h>

#include "base/landlock.h"
#include "gateway/audit/member.h"
#include "gateway/cli/command.h"
#include "gateway/cli/outline.h"
#include "gateway/keeper/limits/scope.h"
#include "gateway/keeper/limits/site.h"
#include "gateway/keeper/rehearsal.h"

/* A stage is tried only if none before it has failed. Tasks run without the first and the last. */
enum stage { ADVICE, GROUNDWORK, PART, WHOLE, EXTRA };

struct check {
    const char *name;
    /* Says what it found in `finding`, which starts as `success`, with a fix if it returns false. */
    bool (*run)(const struct check *check, struct error *finding);
    enum stage stage;
    enum sandbox_feature feature;
    const char *mode; /* of a task's mount */
    const char *success;
};

static bool check_kernel(UNUSED const struct check *check, struct error *finding)
{
    struct utsname machine = {0};
    uname(&machine);
    /* Only a warning, since distributions add features to old kernels. */
    bool is_recent = strverscmp(machine.release, "5.19") >= 0;
    error_set(finding, is_recent ? NULL : "use Linux 5.19 or later", "Linux %s", machine.release);
    return is_recent;
}

static bool check_feature(const struct check *check, struct error *finding)
{
    return rehearse_feature(check->feature, finding);
}

static bool check_task(const struct check *check, struct error *finding)
{
    json_auto_t *start = NULL;
    return rehearse_task(check->mode, &start, finding);
}

static bool check_scratch(const struct check *check, struct error *finding)
{
    if (!sandbox_has_whole_overlays())
        error_set(finding, NULL,
                  "are copies, up to %dM; in larger ones, before Linux 6.6, no original folder can be removed",
                  SANDBOX_SCRATCH_COPY_MEBIBYTES);
    return check_task(check, finding);
}

static const char *find_cgroup_fix(bool lacks_only_cpus)
{
    CLEANUP(arena_free) struct arena arena = {0};
    if (!site_has_v2())
        return "boot with systemd.unified_cgroup_hierarchy=1; cgroups v1 are for root alone";
    if (!scope_destination(&arena))
        return "with no systemd to ask, start lychgate one level below a cgroup that you own and that holds no process";
    if (lacks_only_cpus)
        return "run `sudo systemctl edit user@.service`, add `Delegate=cpu memory pids` under [Service], and log in "
               "again";
    return "lychgate needs your systemd user manager: install dbus-user-session, run `loginctl enable-linger`, and "
           "`export XDG_RUNTIME_DIR=/run/user/$(id -u)`. It also stays in a cgroup that has limits of its own";
}

static bool check_limits(UNUSED const struct check *check, struct error *finding)
{
    json_auto_t *start = NULL;
    if (!rehearse_task("ro", &start, finding))
        return false;
    const char *memory, *cpus, *pids;
    if (json_unpack(start, "{s:{s:{s:s}, s:{s:s}, s:{s:s}}}", "limits", "memory", "by", &memory, "cpus", "by", &cpus,
                    "pids", "by", &pids) != 0)
        return error_set(finding, NULL, "the task's log does not say what enforced its limits");
    bool has_cgroup = strstr(memory, "cgroup") && strstr(pids, "cgroup"),
         has_all = has_cgroup && strstr(cpus, "cgroup");
    error_set(finding, has_all ? NULL : find_cgroup_fix(has_cgroup), "memory by %s, cpus by %s, pids by %s", memory,
              cpus, pids);
    return has_all;
}

static bool check_landlock(UNUSED const struct check *check, struct error *finding)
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
    {"kernel", check_kernel, .stage = ADVICE},
    {"namespaces", check_feature, GROUNDWORK, .feature = FEATURE_NAMESPACES, .success = "can be made and used"},
    {"mounts", check_feature, PART, .feature = FEATURE_MOUNTS, .success = "a root with its own /proc and terminals"},
    {"network", check_feature, PART, .feature = FEATURE_NETWORK, .success = "nftables, with tproxy and a packet queue"},
    {"seccomp", check_feature, PART, .feature = FEATURE_SECCOMP, .success = "a filter that reports each exec"},
    {"task", check_task, WHOLE, .mode = "ro", .success = "ran from start to end"},
    {"rw mounts", check_task, EXTRA, .mode = "rw", .success = "can be made"},
    {"scratch mounts", check_scratch, EXTRA, .mode = "scratch", .success = "can be made"},
    {"limits", check_limits, .stage = EXTRA},
    {"landlock", check_landlock, EXTRA, .success = "guards files and the host's sockets"},
};

/* `failed` is the first stage in which a check has failed, or EXTRA. */
static json_t *examine(const struct check *check, enum stage *failed)
{
    struct error finding;
    error_set(&finding, NULL, "%s", check->success ? check->success : "");
    const char *status = "ok";
    if (check->stage > *failed) {
        status = "skipped";
        error_set(&finding, NULL, "needs what failed above");
    } else if (!check->run(check, &finding)) {
        bool is_required = check->stage != ADVICE && check->stage != EXTRA;
        status = is_required ? "failed" : "warning";
        *failed = is_required ? check->stage : *failed;
    }
    return json_pack("{s:s, s:s, s:o, s:o}", "name", check->name, "status", status, "detail",
                     outline_string(finding.cause), "fix", outline_string(finding.fix[0] ? finding.fix : NULL));
}

static void append_row(struct buffer *out, const json_t *row)
{
    const char *fix = json_string_value(json_object_get(row, "fix"));
    buffer_printf(out, "%-8s %-15s %s\n", member_text(row, "status"), member_text(row, "name"),
                  member_text(row, "detail"));
    if (fix)
        buffer_printf(out, "%-8s fix: %s\n", "", fix);
}

static bool run_doctor(struct options *options, int *status, struct error *error)
{
    enum stage failed = EXTRA;
    json_auto_t *rows = json_array();
    for (size_t i = 0; i < COUNT(checks); i++)
        json_array_append_new(rows, examine(&checks[i], &failed));
    bool is_ready = failed == EXTRA;
    *status = is_ready ? EXIT_SUCCESS : EXIT_FAILURE;

    CLEANUP(buffer_free) struct buffer text = {0};
    if (options->wants_json) {
        outline_append(&text, json_pack("{s:b, s:O}", "ready", is_ready, "checks", rows), true);
        return command_print(&text, error);
    }
    for (size_t i = 0; i < json_array_size(rows); i++)
        append_row(&text, json_array_get(rows, i));
    buffer_printf(&text, "\nThis machine %s run tasks.\n", is_ready ? "can" : "cannot yet");
    return command_print(&text, error);
}

const struct command doctor_command = {
    .name = "doctor",
    .usage = "[--json]",
    .summary = "Try what tasks need of this machine, and give the fix for what is missing.",
    .groups = OPTIONS_JSON,
    .run = run_doctor,
};
