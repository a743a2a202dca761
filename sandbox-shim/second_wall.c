#include "sandbox-shim/second_wall.h"

#include <sys/stat.h>

static const uint64_t read_rights =
    LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR;

/* The right to sockets is needed only for those that were bound outside, so the workload's own work without it. */
static const uint64_t write_rights =
    ~(LANDLOCK_RIGHT_UNIX_SOCKET | LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_BLOCK);

static uint64_t rights_of(const struct step *step)
{
    struct stat status;
    if (step->is_callers && stat(step->target, &status) == 0 && S_ISSOCK(status.st_mode))
        return LANDLOCK_RIGHT_UNIX_SOCKET;
    switch (step->kind) {
    case STEP_TEMPORARY:
    case STEP_PROC:
    case STEP_PTS:
    case STEP_READ_WRITE:
    case STEP_SCRATCH:
    case STEP_DEVICE:
        return write_rights;
    default:
        return 0;
    }
}

bool second_wall_begin(struct sandbox *sandbox, struct error *error)
{
    return landlock_begin(sandbox_landlock_rights(sandbox->spec->allows_nesting),
                          LANDLOCK_SCOPES_ABSTRACT_SOCKETS | LANDLOCK_SCOPES_SIGNALS, &sandbox->second_wall, error);
}

bool second_wall_add_rules(const struct sandbox *sandbox, struct error *error)
{
    for (const struct step *step = sandbox->plan.steps; step < sandbox->plan.steps + sandbox->plan.count; step++)
        if (!landlock_allow(&sandbox->second_wall, step->target, rights_of(step), error))
            return false;
    return landlock_allow(&sandbox->second_wall, "/", read_rights, error);
}
