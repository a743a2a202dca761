/* Covers the host's Unix sockets within a mount, where Landlock cannot close them. Read-only is no bar to connect. */
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sandbox-shim/files/plan.h"

/* A mount that names the socket itself is the way to hand one over. */
static bool leads_to_a_program(const FTSENT *entry, enum sandbox_access access)
{
    if (entry->fts_info != FTS_DEFAULT || entry->fts_level == 0)
        return false;
    /* Read-only is no bar to writing into a named pipe. */
    mode_t mode = entry->fts_statp->st_mode;
    return S_ISSOCK(mode) || (S_ISFIFO(mode) && access == SANDBOX_READ_ONLY);
}

/* The workload could still reach a socket in it: by name, or after a chmod that undoes an earlier task's. */
static bool is_closed_folder(const FTSENT *entry)
{
    return entry->fts_info == FTS_D && faccessat(AT_FDCWD, entry->fts_path, R_OK | X_OK, AT_EACCESS) != 0;
}

bool plan_cover_sockets(struct plan *plan, const struct sandbox_mount *mount, struct error *error)
{
    FTS *walk = fts_open((char *[]){(char *)mount->source, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    if (!walk)
        return error_set_errno(error, NULL, "cannot look for sockets in %s", mount->source);
    for (FTSENT *entry; (entry = fts_read(walk));) {
        if (leads_to_a_program(entry, mount->access) || is_closed_folder(entry)) {
            fts_set(walk, entry, FTS_SKIP);
            struct span target =
                arena_printf(plan->arena, "%s%s", mount->target, entry->fts_path + strlen(mount->source));
            plan_add(plan, STEP_COVER, target.ptr, NULL)->may_be_gone = true;
        }
    }
    bool is_whole = errno == 0 || error_set_errno(error, NULL, "cannot look for sockets in %s", mount->source);
    fts_close(walk);
    return is_whole;
}
