#include "gateway/keeper/workspace/workspace.h"

#include "base/map.h"
#include "gateway/keeper/guard/git_files.h"
#include "gateway/keeper/workspace/environment.h"
#include "gateway/keeper/workspace/git_remotes.h"

bool workspace_open(const struct task_order *order, struct workspace *out, struct error *error)
{
    for (size_t i = 0; i < order->tools->link_count; i++)
        *ARENA_PUSH(order->view->arena, out->seeds, out->seed_count) = order->tools->links[i];
    const char *name = order->policy->sandbox.home;
    return !name || home_open(order->view, name, &out->home, error) || error_wrap(error, "home \"%s\"", name);
}

/* NULL if a credential that it names is absent. */
static const char *fill_in(const struct policy_file *file, const struct span *placeholders, struct arena *arena)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    for (const struct file_piece *piece = file->pieces; piece < file->pieces + file->piece_count; piece++) {
        if (piece->credential && !placeholders[piece->index].len)
            return NULL;
        buffer_append(&text, piece->text);
        buffer_append(&text, piece->credential ? placeholders[piece->index] : SPAN(""));
    }
    return arena_copy(arena, buffer_view(&text)).ptr;
}

static void add_file(struct workspace *workspace, const struct view *view, const char *path, const char *text,
                     bool is_once)
{
    if (route_is_within(path, view->home) && strcmp(path, view->home) != 0 && !view_find_topmost(view, path))
        *ARENA_PUSH(view->arena, workspace->seeds, workspace->seed_count) =
            (struct sandbox_seed){path, text, is_once ? SANDBOX_SEED_FILE_ONCE : SANDBOX_SEED_FILE};
    else
        *ARENA_PUSH(view->arena, workspace->files, workspace->file_count) =
            (struct sandbox_file){path, span_view_string(text)};
}

static void make_files(struct workspace *workspace, const struct task_order *order, const struct span *placeholders)
{
    const struct view *view = order->view;
    CLEANUP(map_free) struct map made = {0};
    for (size_t i = order->policy->sandbox.file_count; i--;) {
        const struct policy_file *file = &order->policy->sandbox.files[i];
        bool is_in_home = file->path[0] == '~';
        struct span path = arena_printf(view->arena, "%s%s", is_in_home ? view->home : "", file->path + is_in_home);
        const char *text = map_get(&made, path) ? NULL : fill_in(file, placeholders, view->arena);
        if (!text)
            continue;
        map_put(&made, path, workspace);
        add_file(workspace, view, path.ptr, text, file->is_once);
    }
}

void workspace_fill(struct workspace *workspace, const struct task_order *order, const struct span *placeholders,
                    struct string_list *environment)
{
    make_files(workspace, order, placeholders);
    workspace->git_settings = git_remotes_configure(order->policy, placeholders, order->view->arena);
    workspace->git_exclusions =
        git_exclusions_find(order->guard, (struct sandbox_files){workspace->files, workspace->file_count});
    if (workspace->git_exclusions.changes_status)
        environment_extend_path(environment, GIT_WRAPPER_FOLDER, true, order->view->arena);
}

void workspace_add_files(const struct workspace *workspace, const struct guard *guard, struct sandbox_files *files,
                         struct arena *arena)
{
    git_files_add(guard, &workspace->git_exclusions, workspace->git_settings, files, arena);
    struct sandbox_file *items = arena_alloc(arena, files->count + workspace->file_count, sizeof *items);
    for (size_t i = 0; i < files->count + workspace->file_count; i++)
        items[i] = i < files->count ? files->items[i] : workspace->files[i - files->count];
    *files = (struct sandbox_files){items, files->count + workspace->file_count};
}

void workspace_close(struct workspace *workspace)
{
    home_close(&workspace->home);
}
