/* Covers the host's Unix sockets within a mount, for when Landlock cannot close them. Read-only is no bar to connect.
 */
#include <errno.h>
#include <fts.h>
#include <sys/stat.h>

#include "sandbox-shim/plan.h"

bool plan_cover_sockets(struct plan *plan, const struct sandbox_mount *mount, struct error *error)
{
    FTS *walk = fts_open((char *[]){(char *)mount->source, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    if (!walk)
        return error_set_errno(error, NULL, "cannot look for sockets in %s", mount->source);
    for (const FTSENT *entry; (entry = fts_read(walk));) {
        /* A mount that names the socket itself is the way to hand one over. */
        if (entry->fts_info == FTS_DEFAULT && entry->fts_level > 0 && S_ISSOCK(entry->fts_statp->st_mode)) {
            struct span target =
                arena_printf(plan->arena, "%s%s", mount->target, entry->fts_path + strlen(mount->source));
            plan_add(plan, STEP_COVER, target.ptr, NULL)->may_be_gone = true;
        }
    }
    bool is_whole = errno == 0 || error_set_errno(error, NULL, "cannot look for sockets in %s", mount->source);
    fts_close(walk);
    return is_whole;
}
