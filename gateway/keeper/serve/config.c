#include "gateway/keeper/serve/config.h"

#include <grp.h>
#include <pwd.h>

#include "base/text.h"
#include "rules/source_keys.h"

#define DEFAULT_SOCKET "gateway.sock"

static bool parse_path(struct loader *loader, const struct node *value, void *field)
{
    struct span path;
    if (!loader_text(loader, value, &path))
        return false;
    *(const char **)field = loader_path(loader, path);
    return true;
}

static bool parse_count(struct loader *loader, const struct node *value, void *field)
{
    struct span text;
    return loader_text(loader, value, &text) &&
           (units_parse_count(text, field, loader->error) || loader_blame(loader, value));
}

static bool add_entrance(struct loader *loader, const struct node *value, void *field)
{
    struct config *config = field;
    struct span text;
    if (!loader_text(loader, value, &text))
        return false;
    uint64_t port;
    bool is_local = (span_has_byte(text, '/') && !span_contains(text, SPAN("://"))) ||
                    !(span_has_byte(text, ':') || span_parse_number(text, UINT64_MAX, &port));
    struct config_entrance *entrance = ARENA_PUSH(loader->arena, config->entrances, config->entrance_count);
    *entrance = (struct config_entrance){is_local ? loader_path(loader, text) : text.ptr, loader_place(loader, value),
                                         .is_local = is_local};
    return is_local || (door_place_parse(text.ptr, NULL, &entrance->tcp, loader->error) && entrance->tcp.port) ||
           loader_fail(loader, value, "write the path of a socket, or an address and a port such as 0.0.0.0:8443",
                       "cannot listen on \"%.200s\"", text.ptr);
}

static const struct key tls_keys[] = {
    {"certificate", parse_path, offsetof(struct config_tls, certificate), .help = "With its issuers, in PEM."},
    {"key", parse_path, offsetof(struct config_tls, key), .help = "Its private key, unless that is in the same file."},
};

static const struct section tls_section = {"under tls:", tls_keys, COUNT(tls_keys)};

static bool parse_tls(struct loader *loader, const struct node *value, void *field)
{
    struct config_tls *tls = field;
    tls->place = loader_place(loader, value);
    if (!section_parse(loader, &tls_section, value, tls))
        return false;
    tls->key = tls->key ? tls->key : tls->certificate;
    return tls->certificate ||
           loader_fail(loader, value, "write tls: {certificate: FILE, key: FILE}", "TLS needs a certificate");
}

static const struct key proxy_keys[] = {
    {"listen", key_parse_string, offsetof(struct config_proxy, listen), .help = "The address of tasks' ports."},
    {"advertise", key_parse_string, offsetof(struct config_proxy, advertise), .help = "The name that clients use."},
    {"tls", parse_tls, offsetof(struct config_proxy, tls), .section = &tls_section, .help = "Speak TLS on them."},
};

static const struct section proxy_section = {"under proxy:", proxy_keys, COUNT(proxy_keys)};

static bool parse_proxy(struct loader *loader, const struct node *value, void *field)
{
    struct config_proxy *proxy = field;
    return section_parse(loader, &proxy_section, value, proxy) &&
           (door_place_parse(proxy->listen, proxy->advertise, &proxy->place, loader->error) ||
            loader_blame(loader, value)) &&
           (!proxy->place.port || loader_fail(loader, node_find(value, "listen"), "write the address alone",
                                              "each task gets a port of its own"));
}

static bool take_id(struct loader *loader, const struct node *value, const uint32_t *known, const char *kind,
                    uint32_t *out)
{
    uint64_t number = known ? *known : 0;
    if (!known && !span_parse_number(span_trim(value->text), UINT32_MAX - 1, &number))
        return loader_fail(loader, value, "create it first, or write its number", "this machine has no %s \"%.100s\"",
                           kind, value->text.ptr);
    *out = (uint32_t)number;
    return true;
}

static bool parse_user(struct loader *loader, const struct node *value, void *field)
{
    struct config_client *client = field;
    if (!key_parse_string(loader, value, &client->user))
        return false;
    const struct passwd *account = getpwnam(client->user);
    return take_id(loader, value, account ? &account->pw_uid : NULL, "user", &client->id);
}

static bool parse_group(struct loader *loader, const struct node *value, void *field)
{
    struct config_client *client = field;
    if (!key_parse_string(loader, value, &client->group))
        return false;
    const struct group *group = getgrnam(client->group);
    return take_id(loader, value, group ? &group->gr_gid : NULL, "group", &client->id);
}

static bool add_policy(struct loader *loader, const struct node *value, void *field)
{
    struct config_client *client = field;
    struct config_policy *policy = ARENA_PUSH(loader->arena, client->policies, client->policy_count);
    policy->place = loader_place(loader, value);
    return key_parse_string(loader, value, &policy->name) &&
           (text_is_name(span_view_string(policy->name)) ||
            loader_fail(loader, value, TEXT_NAME_FIX, "\"%.100s\" cannot name a policy", policy->name));
}

#define CLIENT(member) offsetof(struct config_client, member)

static const struct key client_keys[] = {
    {"user", parse_user, .help = "A local user, by name or number."},
    {"group", parse_group, .help = "Each member of a local group."},
    {"token", key_parse_source, CLIENT(token), .help = "Whoever shows this bearer token."},
    {"name", key_parse_word, CLIENT(name), .help = "What the logs call the holder of a token."},
    {"policies", add_policy, .is_list = true, .help = "The policies that it may name."},
    {"max-tasks", parse_count, CLIENT(max_tasks), .default_text = "1000", .help = "How many it may run at once."},
    {"admin", key_parse_bool, CLIENT(is_admin), .help = "It sees every task, and may grant and approve."},
};

static const struct section client_section = {"in one of clients", client_keys, COUNT(client_keys)};

/* It has to stay the same when the token is rotated, or when the list is put in another order. */
static const char *name_by_source(const struct secret_source *source, struct arena *arena)
{
    CLEANUP(buffer_free) struct buffer name = {0};
    buffer_append_string(&name, source->env ? source->env : source->file);
    for (size_t i = 0; i < source->command.count; i++)
        buffer_printf(&name, "%s%s", i ? " " : "", source->command.items[i]);
    return arena_printf(arena, "token:%s%s", buffer_view_string(&name), source->json ? source->json : "").ptr;
}

static bool name_holder(struct loader *loader, const struct node *value, struct config *config)
{
    struct config_client *client = &config->clients[config->client_count - 1];
    if (client->token.ttl_us)
        return loader_fail(loader, node_find(value, "token"), "remove it: SIGHUP reads the token again",
                           "a client's token has no ttl");
    if (!client->name)
        client->name = name_by_source(&client->token, loader->arena);
    for (const struct config_client *other = config->clients; other < client; other++)
        if (other->name && strcmp(other->name, client->name) == 0)
            return loader_fail(loader, value, "give each its own `name` and token", "the client at %s is also \"%s\"",
                               other->place, client->name);
    return true;
}

static bool add_client(struct loader *loader, const struct node *value, void *field)
{
    struct config *config = field;
    struct config_client *client = ARENA_PUSH(loader->arena, config->clients, config->client_count);
    client->place = loader_place(loader, value);
    if (!section_set_defaults(loader, &client_section, client) ||
        !section_parse(loader, &client_section, value, client))
        return false;
    if (!!client->user + !!client->group + !!client->token.place != 1)
        return loader_fail(loader, value, "write {user: NAME, policies: [NAME]}, or group: or token: in place of user:",
                           "a client needs exactly one of user, group and token");
    client->kind = client->user ? CLIENT_USER : client->group ? CLIENT_GROUP : CLIENT_TOKEN;
    if (client->kind == CLIENT_TOKEN)
        return name_holder(loader, value, config);
    return !client->name || loader_fail(loader, node_find(value, "name"), "remove it: a user has a name already",
                                        "only a client with a token takes a name");
}

#define FIELD(member) offsetof(struct config, member)

static const struct key keys[] = {
    {"listen", add_entrance, .is_list = true, .help = "Unix sockets and TCP addresses for the control API."},
    {"tls", parse_tls, FIELD(tls), .section = &tls_section, .help = "The control API's certificate, for TCP."},
    {"proxy", parse_proxy, FIELD(proxy), .section = &proxy_section, .help = "Where tasks' proxy ports open."},
    {"policies", parse_path, FIELD(policies), .default_text = "policies", .help = "The folder with NAME.yaml each."},
    {"audit", parse_path, FIELD(audit), .default_text = "audit", .help = "The folder for tasks' logs."},
    {"state", parse_path, FIELD(state), .default_text = "state", .help = "The folder for what outlasts a restart."},
    {"limits", key_parse_store, FIELD(limits), .section = &store_section,
     .help = "The store of limits across gateways."},
    {"clients", add_client, .section = &client_section, .is_list = true, .help = "Who may use the gateway."},
    {"max-ttl", key_parse_duration, FIELD(max_ttl_us), .default_text = "24h", .help = "The longest ttl of a task."},
    {"drain", key_parse_duration, FIELD(drain_us), .default_text = "1m", .help = "How long SIGTERM waits for tasks."},
};

static const struct section config_section = {"at the top level", keys, COUNT(keys)};

static bool check_whole(struct loader *loader, const struct node *root, const struct config *config)
{
    for (size_t i = 0; i < config->entrance_count; i++)
        if (!config->entrances[i].is_local && !config->tls.certificate)
            return error_set(loader->error, "add tls: {certificate: FILE, key: FILE}",
                             "%s: tokens would cross TCP in the clear", config->entrances[i].place);
    return config->client_count || loader_fail(loader, root, "add clients: [{user: NAME, policies: [NAME]}]",
                                               "the config names no client, so nobody could use the gateway");
}

bool config_parse(const char *path, struct span text, struct arena *arena, struct config *out, struct error *error)
{
    const char *last_slash = strrchr(path, '/');
    struct loader loader = {.arena = arena,
                            .source = path,
                            .folder = {path, last_slash ? last_slash + 1 - path : 0},
                            .error = error,
                            .top = &config_section};
    CLEANUP(arena_free) struct arena nodes = {0};
    const struct node *root;
    return door_place_parse(NULL, NULL, &out->proxy.place, error) && document_parse(path, text, &nodes, &root, error) &&
           section_set_defaults(&loader, &config_section, out) && section_parse(&loader, &config_section, root, out) &&
           (out->entrance_count ||
            add_entrance(&loader, &(struct node){NODE_TEXT, .text = SPAN(DEFAULT_SOCKET)}, out)) &&
           check_whole(&loader, root, out);
}

bool config_check_succession(const struct config *config, const struct config *next, struct error *error)
{
    bool listens_alike = config->entrance_count == next->entrance_count;
    for (size_t i = 0; listens_alike && i < config->entrance_count; i++)
        listens_alike = strcmp(config->entrances[i].text, next->entrances[i].text) == 0;
    const char *changed = !listens_alike                                          ? "listen"
                          : strcmp(config->state, next->state) != 0               ? "state"
                          : !store_settings_agree(&config->limits, &next->limits) ? "limits"
                                                                                  : NULL;
    return !changed || error_set(error, "undo that change, or restart the gateway",
                                 "a running gateway cannot take a change to \"%s\"", changed);
}
