#include "gateway/keeper/guard/doubts.h"

#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/encoding.h"
#include "base/file.h"
#include "gateway/audit/digest.h"
#include "gateway/keeper/guard/repository.h"

static const char *notes_folder(const struct view *view)
{
    return arena_printf(view->arena, "%s/hidden", view->caller->state_folder).ptr;
}

static const char *note_for(const struct view *view, const char *path)
{
    char digest[CHAIN_HASH_BYTES];
    audit_digest(span_view_string(path), digest);
    CLEANUP(buffer_free) struct buffer name = {0};
    hex_encode(&name, (struct span){digest, sizeof digest});
    return route_tidy(notes_folder(view), buffer_view_string(&name), view->arena);
}

static int lock_state(const struct view *view, int how)
{
    CLEANUP(fd_close) int folder = open(view->caller->state_folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return folder >= 0 && flock(folder, how) == 0 ? fd_take(&folder) : -1;
}

static void look_for_change(void *context, const char *path, const struct git_index *entry)
{
    *(bool *)context |= !repository_file_matches(path, entry->hash);
}

struct work_tree_check {
    const char *top;
    struct arena *arena;
    bool has_change;
};

static void look_for_changed_dotfile(void *context, struct git_index *entry)
{
    struct work_tree_check *check = context;
    if (!span_contains(buffer_view(&entry->path), SPAN("/.")))
        return;
    const char *path = route_tidy(check->top, buffer_view_string(&entry->path), check->arena);
    if (access(path, F_OK) == 0)
        look_for_change(&check->has_change, path, entry);
}

/* The note on a work tree's subfolders goes by the path of its .git. */
static bool are_subfolders_clear(const char *path, struct arena *arena)
{
    struct work_tree_check check = {.top = route_tidy(path, "..", arena), .arena = arena};
    struct repository repository = repository_at(check.top, arena);
    return repository_list(&repository, look_for_changed_dotfile, &check) && !check.has_change;
}

/* It is, once no index names anything there but content that the history has anyway. The nearest repository is not
 * enough, since a task can make an empty one on the way. */
static bool is_needless(const char *note, struct arena *arena)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    if (!file_read(note, PATH_MAX, &text, &(struct error){0}) || !buffer_size(&text))
        return false;
    const char *path = buffer_view_string(&text);
    if (strcmp(basename(path), ".git") == 0)
        return are_subfolders_clear(path, arena);
    bool has_change = false;
    for (struct repository holder = {.top = path}; repository_find_above(holder.top, arena, &holder);)
        if (!repository_list_within(&holder, path, arena, look_for_change, &has_change))
            return false;
    return !has_change;
}

static void sweep(const struct view *view)
{
    const char *folder = notes_folder(view);
    CLEANUP(fd_close) int lock = access(folder, F_OK) == 0 ? lock_state(view, LOCK_EX | LOCK_NB) : -1;
    FTS *notes = lock < 0 ? NULL : fts_open((char *[]){(char *)folder, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    if (!notes)
        return;
    for (const FTSENT *note; (note = fts_read(notes));)
        if (note->fts_info == FTS_DP || (note->fts_info == FTS_F && is_needless(note->fts_path, view->arena)))
            remove(note->fts_path);
    fts_close(notes);
}

void doubts_open(struct doubts *doubts, const struct view *view)
{
    *doubts = (struct doubts){.view = view};
    sweep(view);
}

void doubts_close(struct doubts *doubts)
{
    if (doubts->is_locked)
        close(doubts->lock);
    if (doubts->view)
        sweep(doubts->view);
    *doubts = (struct doubts){0};
}

static bool can_write(const struct view *view)
{
    for (size_t i = 0; i < view->mount_count; i++)
        if (view->mounts[i].access == SANDBOX_READ_WRITE)
            return true;
    return false;
}

static bool has_place(const struct view *view)
{
    return route_make_folders(view->caller->state_folder) && access(view->caller->state_folder, R_OK | W_OK) == 0;
}

void doubts_raise(struct doubts *doubts, const char *path)
{
    const struct view *view = doubts->view;
    if (!can_write(view))
        return;
    bool can_note = has_place(view);
    if (can_note && !doubts->is_locked)
        doubts->is_locked = (doubts->lock = lock_state(view, LOCK_SH)) >= 0;
    if (!doubts->is_locked)
        file_require_resources(view->caller->state_folder);
    if (!can_note)
        return;
    CLEANUP(fd_close) int note = -1;
    if (route_make_folders(notes_folder(view)))
        note = open(note_for(view, path), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (note < 0)
        file_require_resources(notes_folder(view));
    /* The note's name is what counts; without its text it is only never dropped. */
    UNUSED bool is_written = fd_write_all(note, span_view_string(path));
}

bool doubts_cover(const struct doubts *doubts, const char *path)
{
    for (; path[1]; path = route_tidy(path, "..", doubts->view->arena))
        if (access(note_for(doubts->view, path), F_OK) == 0)
            return true;
    return !has_place(doubts->view);
}

void doubts_raise_subfolders(struct doubts *doubts, const char *top)
{
    doubts_raise(doubts, route_tidy(top, ".git", doubts->view->arena));
}

bool doubts_cover_subfolders(const struct doubts *doubts, const char *top)
{
    return doubts_cover(doubts, route_tidy(top, ".git", doubts->view->arena));
}
