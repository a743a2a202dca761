#include "gateway/keeper/serve/inventory.h"

static void add_copies(struct string_list *list, const struct string_list *more, struct arena *arena)
{
    for (size_t i = 0; i < more->count; i++)
        string_list_add(list, arena_printf(arena, "%s", more->items[i]).ptr, arena);
}

static struct gateway_files list_folders(const struct config *config, const char *config_path, struct arena *arena)
{
    struct gateway_files files = {0};
    add_copies(&files.hidden, &(struct string_list){(const char *[]){config->audit, config->state}, 2}, arena);
    add_copies(&files.held, &(struct string_list){(const char *[]){config_path, config->policies}, 2}, arena);
    return files;
}

/* Also those of the list that have not been read. */
static void add_sources(struct gateway_files *files, const struct secret_source *source, const struct view *view)
{
    for (; source; source = source->next) {
        if (source->file)
            string_list_add(
                &files->hidden,
                route_tidy(view->current_folder, caller_expand(view->caller, source->file, view->arena), view->arena),
                view->arena);
        add_copies(&files->words, &source->command, view->arena);
    }
}

static void add_policy(struct gateway_files *files, const struct served_policy *served, const struct view *view)
{
    add_copies(&files->hidden, &served->view.covered, view->arena);
    add_copies(&files->held, &served->view.read_only, view->arena);
    add_copies(&files->held, &(struct string_list){(const char *[]){served->input.path}, 1}, view->arena);
    for (size_t i = 0; i < served->policy->credential_count; i++)
        for (size_t part = 0; part < PART_COUNT; part++)
            add_sources(files, &served->policy->credentials[i].settings.sources[part], view);
    for (size_t i = 0; i < served->secrets.sinks.count; i++)
        add_copies(&files->words, &served->secrets.sinks.items[i].command, view->arena);
}

static void add_tls(struct gateway_files *files, const struct config_tls *tls, struct arena *arena)
{
    if (!tls->place)
        return;
    string_list_add(&files->hidden, tls->key, arena);
    string_list_add(&files->held, tls->certificate, arena);
}

void inventory_take(struct edition *edition, const char *config_path, const struct view *view,
                    const struct secret_answers *answers)
{
    const struct config *config = &edition->config;
    struct gateway_files *files = &edition->files;
    edition->shown_files = list_folders(config, config_path, view->arena);
    *files = list_folders(config, config_path, view->arena);
    add_tls(files, &config->tls, view->arena);
    add_tls(files, &config->proxy.tls, view->arena);
    add_sources(files, &config->limits.password, view);
    for (size_t i = 0; i < config->client_count; i++)
        add_sources(files, &config->clients[i].token, view);
    for (size_t i = 0; i < edition->policy_count; i++)
        add_policy(files, edition->policies[i], view);
    const struct string_list *command;
    for (size_t i = 0; (command = secret_answers_command_at(answers, i)); i++)
        add_copies(&files->words, command, view->arena);
}

struct gateway_files inventory_copy(const struct gateway_files *files, struct arena *arena)
{
    struct gateway_files copy = {0};
    add_copies(&copy.hidden, &files->hidden, arena);
    add_copies(&copy.held, &files->held, arena);
    add_copies(&copy.words, &files->words, arena);
    return copy;
}
