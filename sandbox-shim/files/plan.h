/* The sandbox's file system as a list of steps. Making it looks at the host's files, and changes nothing. */
#pragma once

#include <sys/types.h>

#include "sandbox-shim/files/survey.h"
#include "sandbox-shim/identity.h"

enum step_kind {
    STEP_LINK,      /* a symbolic link to `source` */
    STEP_FILE,      /* holds `content` */
    STEP_TEMPORARY, /* an empty, writable folder with `mode` */
    STEP_PROC,
    STEP_PTS,
    /* These show the host's `source`. */
    STEP_READ_ONLY,
    STEP_READ_WRITE,
    STEP_SCRATCH,
    STEP_DEVICE,
    /* These guard what an earlier step put at the target. */
    STEP_PIN,   /* against renaming */
    STEP_HOLD,  /* against writing too */
    STEP_COVER, /* against reading too */
};

struct step {
    enum step_kind kind;
    const char *target, *source;
    struct span content;
    mode_t mode;
    bool is_callers;  /* the caller asked for this source, and it is read with the caller's rights */
    bool may_be_gone; /* a guard that has nothing to do if its target is not there */
    int tree;         /* a detached copy of the source's mounts once that is open, and -1 before */
};

/* Later steps lie on top of earlier ones. */
struct plan {
    struct step *steps;
    size_t count;
    struct arena *arena;
};

MUST_USE bool plan_make(const struct sandbox_spec *spec, const struct survey *survey, const struct identity *identity,
                        struct arena *arena, struct plan *out, struct error *error);

/* The result is valid until the next step is added. */
struct step *plan_add(struct plan *plan, enum step_kind kind, const char *target, const char *source);

/* Adds the steps that show one mount, and guard the paths within it that `spec` lists. */
void plan_add_mount(struct plan *plan, const struct sandbox_mount *mount, const struct sandbox_spec *spec);

/* Walks the mount's source, and adds a cover for each socket in it. */
MUST_USE bool plan_cover_sockets(struct plan *plan, const struct sandbox_mount *mount, struct error *error);

/* Adds what every sandbox has: the programs, /etc, /dev, /proc and the temporary folders. */
void plan_add_system(struct plan *plan, const struct sandbox_spec *spec, const struct survey *survey,
                     const struct identity *identity);

/* What follows `folder` in `path`: "" or "/…". NULL if the path lies elsewhere. */
const char *plan_rest_within(const char *path, const char *folder);
