#include "sandbox-shim/limits/watch.h"

#include <signal.h>

#include "base/clock.h"
#include "base/sandbox_events.h"
#include "sandbox-shim/limits/enforcers.h"

enum {
    FIRST_PAUSE_MS = 20,
    LONGEST_PAUSE_MS = 250,
    GRACE_MS = 5000,
    /* Looking takes at most one part in this many of pid 1's time, unless the longest pause has passed. */
    REST_PER_LOOK = 4,
};

struct watch watch_start(const struct limit_set *set, int stage, int proxy)
{
    uint64_t now_us = clock_steady_us();
    return (struct watch){set, stage, proxy, .started_us = now_us, .next_us = now_us + FIRST_PAUSE_MS * 1000ULL};
}

int watch_fd(const struct watch *watch)
{
    /* In v1 the kernel kills only one process, and the rest must not run on. */
    const struct limit *memory = &watch->set->of[LIMIT_MEMORY];
    return memory->enforcer == ENFORCER_CGROUP_V1 && !(watch->hits.kinds >> LIMIT_MEMORY & 1) ? memory->gauge : -1;
}

int watch_timeout_ms(const struct watch *watch)
{
    uint64_t now_us = clock_steady_us();
    uint64_t due_us = watch->kill_us && watch->kill_us < watch->next_us ? watch->kill_us : watch->next_us;
    return due_us > now_us ? (int)((due_us - now_us + 999) / 1000) : 0;
}

bool watch_hit(struct watch *watch, enum limit_kind kind, struct error *error)
{
    if (!limit_hits_add(&watch->hits, kind))
        return true;
    if (kind == LIMIT_TIMEOUT) {
        kill(-1, SIGTERM);
        kill(-1, SIGCONT);
        watch->kill_us = clock_steady_us() + GRACE_MS * 1000ULL;
    } else if (limit_traits[kind].exit_status) {
        kill(-1, SIGKILL);
    }
    CLEANUP(parcel_free) struct parcel parcel = {0};
    sandbox_limit_pack(kind, &watch->set->of[kind], &parcel);
    return parcel_send(watch->proxy, &parcel, error);
}

static bool look_at(struct watch *watch, unsigned kinds, struct error *error)
{
    uint64_t began_us = clock_steady_us();
    struct inspection inspection = {watch->stage, (began_us - watch->started_us) / 1000, LONGEST_PAUSE_MS};
    for (size_t kind = 0; kind < LIMIT_COUNT; kind++)
        if ((kinds & ~watch->hits.kinds) >> kind & 1 && enforcers_is_hit(watch->set, kind, &inspection) &&
            !watch_hit(watch, kind, error))
            return false;
    uint64_t now_us = clock_steady_us(), rest_ms = (now_us - began_us) * REST_PER_LOOK / 1000;
    rest_ms = rest_ms < LONGEST_PAUSE_MS ? rest_ms : LONGEST_PAUSE_MS;
    watch->next_us = now_us + 1000 * (rest_ms > inspection.next_in_ms ? rest_ms : inspection.next_in_ms);
    return true;
}

bool watch_look(struct watch *watch, struct error *error)
{
    if (watch->kill_us && clock_steady_us() >= watch->kill_us) {
        kill(-1, SIGKILL);
        watch->kill_us = 0;
    }
    return look_at(watch, ~0U, error);
}

bool watch_before_exec(struct watch *watch, struct error *error)
{
    return !enforcers_is_hit(watch->set, LIMIT_DISK, &(struct inspection){.stage = watch->stage}) ||
           watch_hit(watch, LIMIT_DISK, error);
}

bool watch_last_look(struct watch *watch, struct error *error)
{
    if (watch->has_seen_the_end)
        return true;
    watch->has_seen_the_end = true;
    /* A task that has ended by itself was in time. */
    return look_at(watch, ~(1U << LIMIT_TIMEOUT), error);
}

bool watch_is_in_grace(const struct watch *watch)
{
    return watch->kill_us && kill(-1, 0) == 0;
}
