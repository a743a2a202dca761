#include "gateway/keeper/paths/route.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/memory.h"

/* The kernel's own limit. Past it a link is kept as a plain name, and opening the result fails. */
enum { MAX_LINKS = 40 };

static void drop_last_name(struct buffer *walked)
{
    while (buffer_size(walked) && walked->data[--walked->end] != '/')
        continue;
}

static struct route walk(const char *from, const char *path, size_t max_links, struct arena *arena)
{
    struct route route = {0};
    CLEANUP(buffer_free) struct buffer walked = {0};
    if (path[0] != '/' && from[1])
        buffer_append_string(&walked, from);
    for (struct span rest = span_view_string(path), name; span_next(&rest, '/', &name);) {
        if (span_equal(name, SPAN("..")))
            drop_last_name(&walked);
        if (name.len == 0 || span_equal(name, SPAN(".")) || span_equal(name, SPAN("..")))
            continue;
        buffer_append_byte(&walked, '/');
        buffer_append(&walked, name);
        char target[PATH_MAX];
        ssize_t length = route.link_count < max_links ? readlink(buffer_view_string(&walked), target, PATH_MAX) : -1;
        if (length <= 0)
            continue;
        *ARENA_PUSH(arena, route.links, route.link_count) = arena_copy(arena, buffer_view(&walked)).ptr;
        if (target[0] == '/')
            buffer_clear(&walked);
        drop_last_name(&walked);
        rest = arena_printf(arena, "%.*s/%.*s", (int)length, target, SPAN_ARG(rest));
    }
    route.end = buffer_size(&walked) ? arena_copy(arena, buffer_view(&walked)).ptr : "/";
    return route;
}

struct route route_trace(const char *from, const char *path, struct arena *arena)
{
    return walk(from, path, MAX_LINKS, arena);
}

const char *route_tidy(const char *from, const char *path, struct arena *arena)
{
    return walk(from, path, 0, arena).end;
}

bool route_is_same_file(const char *one, const char *other)
{
    CLEANUP(arena_free) struct arena arena = {0};
    CLEANUP(memory_free) char *current = getcwd(NULL, 0);
    const char *from = current ? current : "/";
    struct stat status;
    return strcmp(route_trace(from, one, &arena).end, route_trace(from, other, &arena).end) == 0 &&
           (stat(one, &status) != 0 || S_ISREG(status.st_mode));
}

bool route_is_within(const char *path, const char *folder)
{
    size_t length = folder[1] ? strlen(folder) : 0;
    return strncmp(path, folder, length) == 0 && (path[length] == '/' || path[length] == '\0');
}

bool route_is_within_any(const char *path, const char *const *folders, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (route_is_within(path, folders[i]))
            return true;
    return false;
}

const char *route_move(const char *path, const char *from, const char *to, struct arena *arena)
{
    return arena_printf(arena, "%s%s", to, path + (strcmp(from, "/") == 0 ? 0 : strlen(from))).ptr;
}

bool route_make_folders(const char *path)
{
    if (mkdir(path, 0700) == 0 || errno == EEXIST)
        return true;
    if (errno != ENOENT)
        return false;
    CLEANUP(memory_free) char *copy = memory_require(strdup(path));
    return route_make_folders(dirname(copy)) && (mkdir(path, 0700) == 0 || errno == EEXIST);
}

void route_append_escaped(struct buffer *out, const char *path)
{
    for (; *path; path++)
        buffer_printf(out, "%s%c", strchr("*?[\\", *path) ? "\\" : "", *path);
}
