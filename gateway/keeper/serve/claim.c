#include "gateway/keeper/serve/claim.h"

#include <openssl/crypto.h>
#include <pwd.h>
#include <sys/socket.h>

#include "gateway/audit/digest.h"
#include "gateway/keeper/control/unix_socket.h"

static const char *find_holder(const struct edition *edition, struct span authorization)
{
    struct span scheme, token;
    span_split(authorization, ' ', &scheme, &token);
    char hash[CHAIN_HASH_BYTES];
    audit_digest(span_trim(token), hash);
    for (size_t i = 0; span_equal_nocase(scheme, SPAN("Bearer")) && i < edition->config.client_count; i++)
        if (edition->config.clients[i].kind == CLIENT_TOKEN &&
            CRYPTO_memcmp(hash, edition->token_hashes[i], sizeof hash) == 0)
            return edition->config.clients[i].name;
    return NULL;
}

/* The kernel gives them as they were when the peer connected. */
static bool read_peer(int fd, struct arena *arena, struct claim *out)
{
    struct ucred peer;
    if (!unix_socket_read_peer(fd, &peer))
        return false;
    socklen_t size = 0;
    getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, NULL, &size);
    size_t count = size / sizeof(gid_t) + 1;
    *out = (struct claim){arena_printf(arena, "uid %u", peer.uid).ptr, NULL, peer.uid,
                          arena_alloc(arena, count, sizeof(gid_t)), count};
    out->groups[0] = peer.gid;
    return getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, out->groups + 1, &size) == 0;
}

enum status claim_read(const struct edition *edition, int local, struct span authorization, struct arena *arena,
                       struct claim *out, struct error *error)
{
    if (authorization.len || local < 0) {
        const char *holder = find_holder(edition, authorization);
        error_set(error, "send Authorization: Bearer TOKEN, with a token from the gateway's config", "%s",
                  authorization.len ? "that token is no client's" : "the request has no token");
        if (!holder)
            return STATUS_UNAUTHORIZED;
        *out = (struct claim){arena_printf(arena, "token %s", holder).ptr,
                              .holder = arena_printf(arena, "%s", holder).ptr};
        return STATUS_OK;
    }
    *out = (struct claim){.key = "your user"};
    if (read_peer(local, arena, out) && claim_resolve(edition, out, &(struct api_client){0}))
        return STATUS_OK;
    error_set(error, "ask its operator to add you under `clients:`", "%s is not a client of this gateway", out->key);
    return STATUS_FORBIDDEN;
}

static bool matches(const struct config_client *client, const struct claim *claim)
{
    if (claim->holder || client->kind == CLIENT_TOKEN)
        return claim->holder && client->kind == CLIENT_TOKEN && strcmp(claim->holder, client->name) == 0;
    for (size_t i = 0; client->kind == CLIENT_GROUP && i < claim->group_count; i++)
        if (claim->groups[i] == client->id)
            return true;
    return client->kind == CLIENT_USER && claim->uid == client->id;
}

bool claim_resolve(const struct edition *edition, const struct claim *claim, struct api_client *out)
{
    const struct config *config = &edition->config;
    *out = (struct api_client){.key = claim->key};
    bool is_client = false;
    for (const struct config_client *client = config->clients; client < config->clients + config->client_count;
         client++) {
        if (!matches(client, claim))
            continue;
        is_client = true;
        out->is_admin |= client->is_admin;
        out->has_policies |= client->policy_count > 0;
        /* An entry that only makes an admin would otherwise lift a cap by its default. */
        if (client->policy_count && client->max_tasks > out->max_tasks)
            out->max_tasks = client->max_tasks;
    }
    return is_client;
}

struct served_policy *claim_find_policy(const struct edition *edition, const struct claim *claim, const char *name,
                                        struct error *error)
{
    const struct config *config = &edition->config;
    CLEANUP(buffer_free) struct buffer names = {0};
    for (const struct config_client *client = config->clients; client < config->clients + config->client_count;
         client++)
        for (size_t i = 0; i < client->policy_count && matches(client, claim); i++) {
            if (strcmp(client->policies[i].name, name) == 0)
                return edition_find(edition, name);
            buffer_printf(&names, "%s%s", buffer_size(&names) ? ", " : "", client->policies[i].name);
        }
    /* One that does not exist gets the same answer, so nobody learns of others' policies. */
    error_set(error, "ask the gateway's operator for one", "the gateway gives you no policy \"%.100s\"", name);
    if (buffer_size(&names))
        error_set_fix(error, "name one of yours: %s", buffer_view_string(&names));
    return NULL;
}

const char *claim_name(const struct claim *claim, struct arena *arena)
{
    if (claim->holder)
        return claim->holder;
    const struct passwd *account = getpwuid(claim->uid);
    return (account ? arena_printf(arena, "%s", account->pw_name) : arena_printf(arena, "u%u", claim->uid)).ptr;
}
