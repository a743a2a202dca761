#include "gateway/keeper/guard/git_conditions.h"

#include <fnmatch.h>

#include "gateway/keeper/guard/git_config.h"

/* Unlike in git, a single star also matches slashes in a pattern that has a double one. */
static bool matches(const char *pattern, const char *text, int flags)
{
    return text && fnmatch(pattern, text, flags | (strstr(pattern, "**") ? 0 : FNM_PATHNAME)) == 0;
}

static const char *complete(const char *start, struct span pattern, struct arena *arena)
{
    return arena_printf(arena, "%s%.*s%s", start, SPAN_ARG(pattern), span_ends_with(pattern, SPAN("/")) ? "**" : "")
        .ptr;
}

static const char *complete_folder(const struct view *view, struct span pattern, const char *folder)
{
    if (span_starts_with(pattern, SPAN("~/")) || span_starts_with(pattern, SPAN("./")))
        return complete(pattern.ptr[0] == '~' ? view_trace(view, "~").end : folder, span_skip(pattern, 1), view->arena);
    return complete(span_starts_with(pattern, SPAN("/")) ? "" : "**/", pattern, view->arena);
}

/* git also tries the path by which the user came to the repository, links and all. */
static bool matches_folder(const char *pattern, const char *git_folder, int flags, struct arena *arena)
{
    return matches(pattern, git_folder, flags) ||
           (pattern[0] == '/' && matches(route_trace("/", pattern, arena).end, git_folder, flags));
}

static bool has_remote(const struct repository *repository, const char *pattern, struct arena *arena)
{
    CLEANUP(buffer_wipe) struct buffer text = {0};
    if (!repository_read(route_trace(repository->common, "config", arena).end, REPOSITORY_CONFIG_MAX_BYTES, &text))
        return false;
    CLEANUP(git_config_free) struct git_config config = {.rest = buffer_view(&text)};
    while (git_config_next(&config))
        if (git_config_is(&config, "remote", "url") && matches(pattern, buffer_view_string(&config.value), 0))
            return true;
    return false;
}

bool git_condition_holds(const struct view *view, struct span condition, const char *folder, const char *place)
{
    struct arena *arena = view->arena;
    struct repository repository;
    if (!repository_find(place, arena, &repository))
        return false;
    bool ignores_case = span_drop_prefix(&condition, SPAN("gitdir/i:"));
    if (ignores_case || span_drop_prefix(&condition, SPAN("gitdir:")))
        return matches_folder(complete_folder(view, condition, folder), repository.own, ignores_case ? FNM_CASEFOLD : 0,
                              arena);
    if (span_drop_prefix(&condition, SPAN("onbranch:")))
        return matches(complete("", condition, arena),
                       repository_read_pointer(repository.own, "HEAD", "ref: refs/heads/", arena), 0);
    return span_drop_prefix(&condition, SPAN("hasconfig:remote.*.url:")) &&
           has_remote(&repository, arena_copy(arena, condition).ptr, arena);
}
