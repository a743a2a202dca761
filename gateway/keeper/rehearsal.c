#include "gateway/keeper/rehearsal.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "gateway/keeper/process/child.h"

bool rehearse_feature(enum sandbox_feature feature, struct error *error)
{
    struct child shim;
    if (!child_start_shim(&shim, error))
        return false;
    CLEANUP(parcel_free) struct parcel question = {.type = SANDBOX_TRY};
    CLEANUP(parcel_free) struct parcel answer = {0};
    parcel_add_number(&question, feature);
    bool is_answered = parcel_send(shim.channel, &question, error) &&
                       parcel_receive(shim.channel, SANDBOX_ANSWER_MAX_BYTES, &answer) == PARCEL_READY;
    fd_close(&shim.channel);
    child_reap(shim.pid);
    if (!is_answered)
        return error_set(error, "start lychgate outside any seccomp filter that kills", "lychgate-shim died trying");
    if (answer.type != SANDBOX_WORKS)
        parcel_error(&answer, error);
    return answer.type == SANDBOX_WORKS;
}

/* The files of one task. */
struct stage {
    const char *mounted, *log, *result;
};

static bool explain_ending(const struct stage *stage, int wait_status, struct error *error)
{
    json_auto_t *result = json_load_file(stage->result, 0, NULL);
    const char *cause = json_string_value(json_object_get(result, "error"));
    if (!cause)
        return error_set(error, "see what `lychgate run -- true` prints", "the task %s",
                         child_describe(wait_status).text);
    return error_set(error, json_string_value(json_object_get(result, "fix")), "%s", cause);
}

static bool run_true(const struct stage *stage, const char *mount, json_t **start, struct error *error)
{
    char path[PATH_MAX];
    if (!child_find_own_program(path, error))
        return false;
    const char *argv[] = {path,       "run",      "--no-workdir", "--cpus=0.5", "--mount",   mount, "--audit",
                          stage->log, "--result", stage->result,  "--",         "/bin/true", NULL};
    struct child_program program = {.path = path,
                                    .argv = argv,
                                    .environment = (const char *const *)environ,
                                    .output = -1,
                                    .channel = -1,
                                    .is_quiet = true};
    pid_t pid;
    if (!child_start(&program, &pid, error))
        return false;
    int wait_status = child_reap(pid);
    if (wait_status != 0)
        return explain_ending(stage, wait_status, error);
    *start = json_load_file(stage->log, JSON_DISABLE_EOF_CHECK, NULL);
    return *start || error_set(error, NULL, "the task left no record in %s", stage->log);
}

bool rehearse_task(const char *mode, json_t **start, struct error *error)
{
    /* This one is on a disk, as projects are. */
    char folder[] = "/var/tmp/lychgate-doctor-XXXXXX";
    if (!mkdtemp(folder))
        return error_set_errno(error, "make /var/tmp writable", "cannot make a temporary folder");
    CLEANUP(arena_free) struct arena arena = {0};
    struct stage stage = {.mounted = arena_printf(&arena, "%s/project", folder).ptr,
                          .log = arena_printf(&arena, "%s/log", folder).ptr,
                          .result = arena_printf(&arena, "%s/result", folder).ptr};
    const char *mount = arena_printf(&arena, "%s:%s", stage.mounted, mode).ptr;
    bool has_run = mkdir(stage.mounted, 0700) == 0 ? run_true(&stage, mount, start, error)
                                                   : error_set_errno(error, NULL, "cannot make %s", stage.mounted);
    unlink(stage.log);
    unlink(stage.result);
    rmdir(stage.mounted);
    rmdir(folder);
    return has_run;
}
