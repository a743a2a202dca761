#include "gateway/keeper/guard/hide.h"

#include <errno.h>
#include <fnmatch.h>
#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

enum { MAX_TOLD = 8 };

/* What venv, virtualenv, uv and pip put at the top of a virtual environment. The first marks one. */
static const char *const pythons_parts[] = {"pyvenv.cfg", "bin", "lib", "lib64",      "include", "share",
                                            "etc",        "man", "src", ".gitignore", ".lock",   "CACHEDIR.TAG"};

static int on_unlisted(const char *folder, int number)
{
    errno = number;
    file_require_resources(folder);
    return 0;
}

static void expand(const char *folder, const char *pattern, glob_t *out)
{
    CLEANUP(buffer_free) struct buffer whole = {0};
    route_append_escaped(&whole, folder);
    buffer_printf(&whole, "/%s", pattern);
    glob(buffer_view_string(&whole), GLOB_PERIOD, on_unlisted, out);
}

static bool is_dot_entry(const char *path)
{
    return span_ends_with(span_view_string(path), SPAN("/.")) || span_ends_with(span_view_string(path), SPAN("/.."));
}

/* An earlier task can take the rights from a folder, and the next give them back or ask for a file by name. */
static bool is_closed_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode) && access(path, R_OK | X_OK) != 0 && errno == EACCES;
}

void hide_closed_above(struct view *view, const char *path)
{
    for (; path[1]; path = route_tidy(path, "..", view->arena))
        if (view_find_showing(view, &(struct route){.end = path}) && is_closed_folder(path) &&
            !view_is_covered(view, path))
            view_cover(view, path);
}

/* One path that a pattern matches, and what at or below it stays in sight. */
struct match {
    struct view *view;
    struct doubts *doubts;
    const char *top; /* that the pattern starts from */
    struct repository repository;
    struct string_list kept;
    bool hides_some;
};

static void keep(struct match *match, const char *path)
{
    string_list_add(&match->kept, path, match->view->arena);
}

/* A changed file may hold what the history lacks. It is shown, or a commit would empty it, unless git leaves its
 * changes out anyway or its name may be a task's work. A task that adds a hidden file adds it empty. */
static bool may_show_changes(const struct match *match, const char *path, const struct git_index *entry)
{
    struct stat status;
    bool is_from_top = strcmp(match->top, match->repository.top) == 0;
    return lstat(path, &status) == 0 && S_ISREG(status.st_mode) && !entry->ignores_changes &&
           !repository_is_blob(entry->hash, SPAN("")) && !doubts_cover(match->doubts, path) &&
           (is_from_top || !doubts_cover_subfolders(match->doubts, match->repository.top));
}

static void keep_if_tracked(void *context, const char *path, const struct git_index *entry)
{
    if (repository_file_matches(path, entry->hash) || may_show_changes(context, path, entry))
        keep(context, path);
}

/* ".env" is also a usual name for one. A task can forge the mark, so no more than the environment's parts is kept. */
static void keep_virtual_environment(struct match *match, const char *folder)
{
    for (size_t i = 0; i < COUNT(pythons_parts) && repository_has(folder, pythons_parts[0]); i++)
        keep(match, route_tidy(folder, pythons_parts[i], match->view->arena));
}

static void hide_whole(struct match *match, const char *path)
{
    match->hides_some = true;
    doubts_raise(match->doubts, path);
    if (view_find_showing(match->view, &(struct route){.end = path}) && !view_is_covered(match->view, path))
        view_cover(match->view, arena_printf(match->view->arena, "%s", path).ptr);
}

/* Covers a folder whole unless something in it is kept. */
static void hide_path(struct match *match, const char *path)
{
    bool holds_some = false;
    for (size_t i = 0; i < match->kept.count; i++) {
        if (strcmp(match->kept.items[i], path) == 0)
            return;
        holds_some |= route_is_within(match->kept.items[i], path);
    }
    struct stat status;
    CLEANUP(globfree) glob_t entries = {0};
    if (holds_some && !is_closed_folder(path))
        expand(path, "*", &entries);
    else if (lstat(path, &status) == 0 ? !S_ISLNK(status.st_mode) : errno == EACCES)
        hide_whole(match, path);
    for (size_t i = 0; i < entries.gl_pathc; i++)
        if (!is_dot_entry(entries.gl_pathv[i]))
            hide_path(match, entries.gl_pathv[i]);
}

static void hide_match(struct guard *guard, const char *top, const char *path)
{
    struct view *view = guard->view;
    /* What a link leads to is the secret. If that lies elsewhere, the link dangles inside. */
    struct route route = route_trace("/", path, view->arena);
    if (!route_is_within(route.end, top) && !view_find_showing(view, &route))
        return;
    struct match match = {.view = view, .doubts = &guard->doubts, .top = top};
    if (span_starts_with(span_view_string(basename(path)), SPAN(".env")))
        keep_virtual_environment(&match, route.end);
    for (size_t i = 0; i < view->mount_count; i++)
        keep(&match, view->mounts[i].source);
    if (repository_find_above(route.end, view->arena, &match.repository))
        repository_list_within(&match.repository, route.end, view->arena, keep_if_tracked, &match);
    hide_path(&match, route.end);
    /* Without its link, the next task would find the file under a name that is not hidden. */
    for (size_t i = 0; i < route.link_count && match.hides_some; i++)
        view_hold(view, route.links[i]);
}

static bool is_taken_back(const struct string_list *patterns, size_t first, const char *name)
{
    for (size_t i = first; i < patterns->count; i++)
        if (patterns->items[i][0] == '!' && fnmatch(patterns->items[i] + 1, name, FNM_PATHNAME) == 0)
            return true;
    return false;
}

/* The folders that a pattern spells out. */
static void hide_closed_on_the_way(struct view *view, const char *top, const char *pattern)
{
    const char *slash = memrchr(pattern, '/', strcspn(pattern, "*?["));
    if (!slash)
        return;
    const char *folder = arena_copy(view->arena, (struct span){pattern, slash - pattern}).ptr;
    hide_closed_above(view, route_trace(top, folder, view->arena).end);
}

void hide_top(struct guard *guard, const char *top)
{
    const struct string_list *patterns = &guard->view->sandbox->hide;
    if (patterns->count && is_closed_folder(top))
        view_cover(guard->view, top);
    for (size_t i = 0; i < patterns->count; i++) {
        if (patterns->items[i][0] == '!')
            continue;
        hide_closed_on_the_way(guard->view, top, patterns->items[i]);
        CLEANUP(globfree) glob_t matches = {0};
        expand(top, patterns->items[i], &matches);
        for (char **match = matches.gl_pathv; matches.gl_pathc && *match; match++)
            if (!is_dot_entry(*match) && !is_taken_back(patterns, i, *match + strlen(top) + 1))
                hide_match(guard, top, *match);
    }
}

void hide_tell(struct guard *guard, size_t first)
{
    const struct view *view = guard->view;
    size_t count = view->covered.count - first;
    for (size_t i = 0; i < count && i < MAX_TOLD; i++) {
        struct span path = span_view_string(view->covered.items[first + i]);
        if (route_is_within(path.ptr, view->current_folder) && view->current_folder[1] &&
            path.len > strlen(view->current_folder))
            path = span_skip(path, strlen(view->current_folder) + 1);
        buffer_append_string(&guard->notice, i ? ", " : "lychgate: hidden from the task: ");
        text_append_printable(&guard->notice, path);
        if (is_closed_folder(view->covered.items[first + i]))
            buffer_append_string(&guard->notice, " (a folder that you cannot read)");
    }
    if (count > MAX_TOLD)
        buffer_printf(&guard->notice, " and %zu more", count - MAX_TOLD);
    if (count)
        buffer_append_string(&guard->notice, " (sandbox.hide; --mount FILE shows one)\n");
}
