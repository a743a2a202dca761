#include "gateway/keeper/serve/edition.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "gateway/audit/digest.h"
#include "gateway/keeper/serve/inventory.h"
#include "gateway/net/tls_context.h"

enum { OPEN_FOLDER_MODE = 0755 };

/* Every local user must be able to reach a socket in it, whatever the umask. */
static bool make_way_to(const char *path, struct arena *arena, struct error *error)
{
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        const char *folder = arena_copy(arena, (struct span){path, slash - path}).ptr;
        if (access(folder, F_OK) < 0 && (mkdir(folder, OPEN_FOLDER_MODE) < 0 || chmod(folder, OPEN_FOLDER_MODE) < 0))
            return error_set_errno(error, "make it, and give it to the gateway's user", "cannot make %s", folder);
    }
    return true;
}

static void settle_path(const char **path, const struct view *view)
{
    *path = route_tidy("/", caller_expand(view->caller, *path, view->arena), view->arena);
}

static bool make_folders(struct config *config, const struct view *view, struct error *error)
{
    for (struct config_entrance *entrance = config->entrances; entrance < config->entrances + config->entrance_count;
         entrance++) {
        if (!entrance->is_local)
            continue;
        settle_path(&entrance->text, view);
        if (!make_way_to(entrance->text, view->arena, error))
            return error_wrap(error, "%s", entrance->place);
    }
    const char **folders[] = {&config->policies, &config->audit, &config->state};
    for (size_t i = 0; i < COUNT(folders); i++) {
        settle_path(folders[i], view);
        int rights = folders[i] == &config->policies ? X_OK : W_OK | X_OK;
        if (!route_make_folders(*folders[i]) || access(*folders[i], rights) < 0)
            return error_set_errno(error, "give it to the gateway's user, or name another in the config",
                                   "cannot use the folder %s", *folders[i]);
    }
    return true;
}

static bool read_certificate(struct config_tls *tls, const struct view *view, struct door_place *out,
                             struct error *error)
{
    if (!tls->place)
        return true;
    settle_path(&tls->certificate, view);
    settle_path(&tls->key, view);
    return door_place_secure(out, tls->certificate, tls->key, view->arena, error) ||
           error_wrap(error, "%s", tls->place);
}

static bool load_tls(struct edition *edition, const struct view *view, struct error *error)
{
    struct config *config = &edition->config;
    struct door_place own = {0};
    CLEANUP(identity_free) struct identity identity = {0};
    return read_certificate(&config->proxy.tls, view, &config->proxy.place, error) &&
           (door_place_check_name(&config->proxy.place, error) || error_wrap(error, "%s", config->proxy.tls.place)) &&
           read_certificate(&config->tls, view, &own, error) &&
           (!config->tls.place || (identity_load(own.certificates, own.key, &identity, error) &&
                                   tls_listener_context_new(&identity, &edition->tls, error)));
}

static bool load_token(struct edition *edition, size_t index, struct secret_answers *answers, struct view *view,
                       struct error *error)
{
    const struct config_client *clients = edition->config.clients;
    CLEANUP(secret_free) struct secret *token = NULL;
    enum secret_finding finding = secret_source_fetch(&clients[index].token, answers, view, &token, error);
    if (finding == SECRET_ABSENT)
        error_set_fix(error, "put a token there, such as one from `openssl rand -hex 32`");
    if (finding != SECRET_FOUND)
        return error_wrap(error, "%s: a client's token", clients[index].token.place);
    audit_digest(secret_expose(token), edition->token_hashes[index]);
    for (size_t i = 0; i < index; i++)
        if (memcmp(edition->token_hashes[i], edition->token_hashes[index], CHAIN_HASH_BYTES) == 0)
            return error_set(error, "give each client its own", "%s: the client at %s has the same token",
                             clients[index].place, clients[i].place);
    return true;
}

static bool load_policies(struct event_base *events, struct edition *edition, const struct config_client *client,
                          struct secret_answers *answers, struct error *error)
{
    for (const struct config_policy *named = client->policies; named < client->policies + client->policy_count; named++)
        if (!edition_find(edition, named->name) &&
            !served_policy_load(events, edition->config.policies, named->name, answers,
                                ARENA_PUSH(&edition->arena, edition->policies, edition->policy_count), error))
            return edition->policies[edition->policy_count - 1]->input.text.len == 0 &&
                   error_wrap(error, "%s", named->place);
    return true;
}

bool edition_load(struct event_base *events, const char *path, struct secret_answers *answers, struct edition **out,
                  struct error *error)
{
    struct edition *edition = *out = memory_new(sizeof *edition);
    struct arena *arena = &edition->arena;
    struct config *config = &edition->config;
    struct caller caller = caller_find(arena);
    struct view view;
    CLEANUP(buffer_free) struct buffer text = {0};
    if (!file_read(path, POLICY_MAX_BYTES, &text, error) ||
        !config_parse(path, buffer_view(&text), arena, config, error) ||
        !view_plan(NULL, &caller, arena, &view, error) || !make_folders(config, &view, error) ||
        !load_tls(edition, &view, error))
        return false;
    edition->token_hashes = arena_alloc(arena, config->client_count, sizeof *edition->token_hashes);
    for (size_t i = 0; i < config->client_count; i++)
        if ((config->clients[i].kind == CLIENT_TOKEN && !load_token(edition, i, answers, &view, error)) ||
            !load_policies(events, edition, &config->clients[i], answers, error))
            return false;
    inventory_take(edition, path, &view, answers);
    return true;
}

struct served_policy *edition_find(const struct edition *edition, const char *name)
{
    for (size_t i = 0; i < edition->policy_count; i++)
        if (strcmp(edition->policies[i]->name, name) == 0)
            return edition->policies[i];
    return NULL;
}

void edition_free(struct edition **edition)
{
    if (!*edition)
        return;
    for (size_t i = 0; i < (*edition)->policy_count; i++)
        served_policy_free(&(*edition)->policies[i]);
    SSL_CTX_free((*edition)->tls);
    arena_free(&(*edition)->arena);
    memory_free(edition);
}
