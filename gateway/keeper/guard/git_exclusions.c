#include "gateway/keeper/guard/git_exclusions.h"

#include <errno.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include "gateway/keeper/guard/protect.h"

/* Where `mount`, which may be NULL, has on the host what it would show at `inside`; or NULL. */
static const char *find_on_host(const struct view *view, const struct sandbox_mount *mount, const char *inside)
{
    return mount ? view_trace(view, route_move(inside, mount->target, mount->source, view->arena)).end : NULL;
}

/* The paths on the host. */
static struct string_list list_replaced(const struct guard *guard, struct sandbox_files overlays)
{
    const struct view *view = guard->view;
    struct string_list paths = {0};
    for (size_t i = 0; i < view->covered.count; i++)
        string_list_add(&paths, view->covered.items[i], view->arena);
    for (size_t i = 0; i < guard->masked_count; i++)
        string_list_add(&paths, guard->masked[i].path, view->arena);
    for (size_t i = 0; i < overlays.count; i++) {
        const char *inside = overlays.items[i].path;
        const char *path = find_on_host(view, view_find_topmost(view, inside), inside);
        if (path)
            string_list_add(&paths, path, view->arena);
    }
    for (const struct sandbox_mount *mount = view->mounts; mount < view->mounts + view->mount_count; mount++) {
        const char *path = find_on_host(view, view_find_outer(view, mount), mount->target);
        if (path && strcmp(path, mount->source) != 0)
            string_list_add(&paths, path, view->arena);
    }
    return paths;
}

/* A covered folder is empty inside, and so gives git nothing to record. */
static bool is_work_file(const struct repository *repository, const char *path)
{
    struct stat status;
    return route_is_within(path, repository->top) && strcmp(path, repository->top) != 0 &&
           !strstr(path + strlen(repository->top), "/.git/") && lstat(path, &status) == 0 && S_ISREG(status.st_mode);
}

/* Roughly, since the file is excluded either way. A line that starts with "!" also settles the matter. */
static bool is_named(struct span lines, const char *name, struct arena *arena)
{
    for (struct span line; span_next(&lines, '\n', &line);) {
        line = span_trim(line);
        span_drop_prefix(&line, SPAN("!"));
        span_drop_prefix(&line, SPAN("**/"));
        bool is_anchored = span_drop_prefix(&line, SPAN("/")) || span_has_byte(line, '/');
        if (fnmatch(arena_copy(arena, line).ptr, is_anchored ? name : basename(name), FNM_PATHNAME) == 0)
            return true;
    }
    return false;
}

static bool is_in_gitignore(const struct git_exclusion *exclusion)
{
    CLEANUP(arena_free) struct arena arena = {0};
    CLEANUP(buffer_free) struct buffer lines = {0};
    bool has_all = repository_read(route_tidy(exclusion->repository.top, ".gitignore", &arena),
                                   REPOSITORY_CONFIG_MAX_BYTES, &lines);
    for (size_t i = 0; has_all && i < exclusion->names.count; i++)
        has_all = is_named(buffer_view(&lines), exclusion->names.items[i], &arena);
    return has_all;
}

/* Of the folders in the pattern, only those without wildcards are looked for, and anywhere in the name. */
static bool may_match(struct span pattern, const char *name, struct arena *arena)
{
    struct span part;
    while (span_split(pattern, '/', &part, &pattern)) {
        const char *folder = arena_copy(arena, part).ptr;
        if (!strpbrk(folder, "*?[]\\") && !strcasestr(name, folder))
            return false;
    }
    return fnmatch(arena_copy(arena, part).ptr, basename(name), FNM_CASEFOLD) == 0;
}

/* It errs towards yes: a macro or a quoted pattern always counts. */
static bool may_set_filter(const char *folder, const char *file, const char *name)
{
    CLEANUP(arena_free) struct arena arena = {0};
    CLEANUP(buffer_free) struct buffer text = {0};
    if (!repository_read(route_trace(folder, file, &arena).end, REPOSITORY_CONFIG_MAX_BYTES, &text))
        return errno == EFBIG;
    struct span lines = buffer_view(&text);
    span_drop_prefix(&lines, SPAN("\xef\xbb\xbf"));
    for (struct span line; span_next(&lines, '\n', &line);) {
        if (span_find(line, SPAN("filter")) == SPAN_NOT_FOUND)
            continue;
        line = span_trim(line);
        line.len = strcspn(arena_copy(&arena, line).ptr, " \t");
        if (span_starts_with(line, SPAN("[attr]")) || span_starts_with(line, SPAN("\"")) ||
            may_match(line, name, &arena))
            return true;
    }
    return false;
}

static bool is_outranked(const struct repository *repository, const char *path, struct arena *arena)
{
    for (const char *folder = path; strcmp(folder, repository->top) != 0;) {
        folder = route_tidy(folder, "..", arena);
        if (may_set_filter(folder, ".gitattributes", path + strlen(folder)))
            return true;
    }
    return may_set_filter(repository->common, "info/attributes", path + strlen(repository->top));
}

/* Gives NULL if the repository needs none. */
static const struct git_exclusion *add_exclusion(struct git_exclusions *found, struct repository repository,
                                                 const struct git_choices *choices, const struct string_list *paths,
                                                 const struct view *view)
{
    struct git_exclusion exclusion = {
        .repository = repository, .choices = choices, .is_outranked = choices->has_own_attributes_file};
    for (size_t i = 0; i < paths->count && protect_find_root(view, repository.own); i++) {
        if (!is_work_file(&repository, paths->items[i]))
            continue;
        string_list_add(&exclusion.names, route_move(paths->items[i], repository.top, "", view->arena) + 1,
                        view->arena);
        exclusion.is_outranked |=
            repository_has(repository.common, "HEAD") && is_outranked(&repository, paths->items[i], view->arena);
    }
    if (!exclusion.names.count)
        return NULL;
    *ARENA_PUSH(view->arena, found->items, found->count) = exclusion;
    return &found->items[found->count - 1];
}

struct git_exclusions git_exclusions_find(const struct guard *guard, struct sandbox_files overlays)
{
    const struct view *view = guard->view;
    struct string_list paths = list_replaced(guard, overlays);
    struct git_exclusions found = {0};
    for (size_t i = 0; i < guard->repository_count; i++) {
        const struct git_exclusion *exclusion =
            add_exclusion(&found, guard->repositories[i], &guard->choices[i], &paths, view);
        found.changes_status |= exclusion && !is_in_gitignore(exclusion);
    }
    /* The task may run `git init` there. */
    for (const struct sandbox_mount *mount = view->mounts; mount < view->mounts + view->mount_count; mount++) {
        if (mount->access != SANDBOX_READ_WRITE || repository_has(mount->source, ".git"))
            continue;
        const char *git_folder = route_tidy(mount->source, ".git", view->arena);
        add_exclusion(&found, (struct repository){mount->source, git_folder, git_folder}, &guard->users_choices, &paths,
                      view);
    }
    return found;
}

void git_exclusion_append_lines(struct buffer *out, const struct git_exclusion *exclusion, const char *suffix)
{
    for (size_t i = 0; i < exclusion->names.count; i++) {
        buffer_append_byte(out, '/');
        /* The two formats share no way to quote white space, so a wildcard stands for each awkward byte. */
        for (const char *byte = exclusion->names.items[i]; *byte; byte++)
            buffer_append_byte(out, strchr(" \t\r\n*[\\", *byte) ? '?' : *byte);
        buffer_printf(out, "%s\n", suffix);
    }
}
