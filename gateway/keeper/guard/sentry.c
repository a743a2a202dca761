#include "gateway/keeper/guard/sentry.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/random.h"

enum {
    WATCHED = IN_CREATE | IN_MOVED_TO | IN_ONLYDIR | IN_DONT_FOLLOW,
    EVENTS_BYTES = 16 << 10,
    KEPT_NAME_BYTES = 200
};

/* Closing an inotify instance that has watches takes the kernel about 10 ms, which the shortest tasks are spared. */
static const struct timeval first_round_after = {.tv_usec = 20000};
static const struct timeval polling_period = {.tv_usec = 100000};

struct sentry {
    struct guard *guard;
    struct findings *findings;
    struct outbox *proxy; /* NULL during the last round */
    int inotify;          /* -1 then */
    struct event *readable, *timer;
    struct map names; /* each part of each path; no other name is worth a round */
};

static void report(struct sentry *sentry, const char *path, const char *moved_to)
{
    const struct proxy_file *file = findings_add_file(sentry->findings, path, moved_to);
    if (!file || !sentry->proxy)
        return;
    CLEANUP(parcel_free) struct parcel parcel = {.type = PROXY_FILE};
    proxy_file_pack(&parcel, file);
    /* What the proxy does not get to, the keeper records at the end. */
    outbox_send(sentry->proxy, &parcel);
}

/* After a call has failed: if the task has taken the owner's rights from the folder, gives them back for a retry. */
static bool unlock(int folder)
{
    char path[sizeof "/proc/self/fd/2147483647"];
    snprintf(path, sizeof path, "/proc/self/fd/%d", folder);
    struct stat status;
    return errno == EACCES && fstat(folder, &status) == 0 && chmod(path, (status.st_mode & ALLPERMS) | S_IRWXU) == 0;
}

/* These three set errno. */

static bool move_aside(struct sentry *sentry, int folder, const char *folder_path, const char *name)
{
    uint32_t number;
    random_fill(&number, sizeof number);
    CLEANUP(arena_free) struct arena arena = {0};
    const char *aside = arena_printf(&arena, "%.*s.lychgate-%08" PRIx32, KEPT_NAME_BYTES, name, number).ptr;
    if (renameat(folder, name, folder, aside) != 0 && !(unlock(folder) && renameat(folder, name, folder, aside) == 0))
        return errno == ENOENT;
    report(sentry, route_tidy(folder_path, name, &arena), route_tidy(folder_path, aside, &arena));
    return true;
}

/* A folder that the task has swapped meanwhile is no matter: that is an event in its parent, and brings a new round. */
static bool watch(const struct sentry *sentry, int folder, const char *path)
{
    return !sentry->proxy || inotify_add_watch(sentry->inotify, path, WATCHED) >= 0 ||
           (unlock(folder) && inotify_add_watch(sentry->inotify, path, WATCHED) >= 0);
}

/* Goes down by descriptors, so that no link can lead us out of the mount. The path had none at the start, so a link on
 * the way is the task's and goes aside too. Each folder is watched before it is looked into. */
static bool check_vacancy(struct sentry *sentry, const struct vacancy *vacancy)
{
    CLEANUP(arena_free) struct arena arena = {0};
    CLEANUP(fd_close) int folder = open(vacancy->root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct span rest = span_view_string(vacancy->path + strlen(vacancy->root) + 1), part;
    bool is_watched = true;
    while (folder >= 0 && span_next(&rest, '/', &part)) {
        const char *path = arena_copy(&arena, (struct span){vacancy->path, part.ptr - 1 - vacancy->path}).ptr;
        const char *name = arena_copy(&arena, part).ptr;
        is_watched &= watch(sentry, folder, path);
        struct stat status;
        if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0 &&
            !(unlock(folder) && fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0))
            break;
        if (!rest.len || S_ISLNK(status.st_mode))
            return move_aside(sentry, folder, path, name);
        CLEANUP(fd_close) int parent = folder;
        folder = openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    }
    return is_watched && (errno == ENOENT || errno == ENOTDIR);
}

/* When the host renames over a file or removes it, the kernel drops the mounts on it in every other namespace. */
static void check_file(struct sentry *sentry, struct guarded_file *file)
{
    struct stat status;
    if (file->is_lost || (lstat(file->path, &status) == 0 ? status.st_ino == file->inode : errno == EACCES))
        return;
    file->is_lost = true;
    report(sentry, file->path, NULL);
}

static bool make_round(struct sentry *sentry, struct error *error)
{
    struct guard *guard = sentry->guard;
    bool is_clear = true;
    for (size_t i = 0; i < guard->vacancy_count; i++)
        if (!check_vacancy(sentry, &guard->vacancies[i]))
            is_clear = error_set_errno(error, "look at that path before you use an editor or git there",
                                       "cannot keep the protected name %s free", guard->vacancies[i].path);
    for (size_t i = 0; i < guard->file_count; i++)
        check_file(sentry, &guard->files[i]);
    return is_clear;
}

/* Polls for as long as anything fails, as when the user's inotify instances or watches are used up. */
static void on_round_due(UNUSED int fd, UNUSED short what, void *context)
{
    struct sentry *sentry = context;
    if (!make_round(sentry, &(struct error){0}))
        event_add(sentry->timer, &polling_period);
}

static void on_readable(int fd, short what, void *context)
{
    struct sentry *sentry = context;
    _Alignas(struct inotify_event) char events[EVENTS_BYTES];
    ssize_t size = read(fd, events, sizeof events);
    bool is_worth_a_round = false;
    for (ssize_t at = 0; at < size;) {
        const struct inotify_event *event = (const struct inotify_event *)(events + at);
        at += (ssize_t)(sizeof *event + event->len);
        /* An overflow has no name. */
        is_worth_a_round |= !event->len || map_get(&sentry->names, span_view_string(event->name));
    }
    if (is_worth_a_round)
        on_round_due(fd, what, sentry);
}

struct sentry *sentry_start(struct event_base *events, struct guard *guard, struct findings *findings,
                            struct outbox *proxy)
{
    struct sentry *sentry = memory_new(sizeof *sentry);
    *sentry = (struct sentry){.guard = guard, .findings = findings, .proxy = proxy, .inotify = -1};
    if (!guard->vacancy_count)
        return sentry;
    for (size_t i = 0; i < guard->vacancy_count; i++)
        for (struct span rest = span_view_string(guard->vacancies[i].path + 1), part; span_next(&rest, '/', &part);)
            map_put(&sentry->names, part, sentry);
    for (size_t i = 0; i < guard->file_count; i++)
        map_put(&sentry->names, span_view_string(strrchr(guard->files[i].path, '/') + 1), sentry);

    sentry->inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    sentry->readable = memory_require(event_new(events, sentry->inotify, EV_READ | EV_PERSIST, on_readable, sentry));
    if (sentry->inotify >= 0 && event_add(sentry->readable, NULL) < 0)
        fd_close(&sentry->inotify);
    sentry->timer = memory_require(evtimer_new(events, on_round_due, sentry));
    event_add(sentry->timer, &first_round_after);
    return sentry;
}

bool sentry_finish(struct sentry **pointer, struct error *error)
{
    struct sentry *sentry = *pointer;
    if (!sentry)
        return true;
    if (sentry->timer) {
        event_free(sentry->readable);
        event_free(sentry->timer);
    }
    fd_close(&sentry->inotify);
    sentry->proxy = NULL;
    bool is_clear = make_round(sentry, error);
    guard_find_new_repositories(sentry->guard, sentry->findings);
    map_free(&sentry->names);
    memory_free(pointer);
    return is_clear;
}
