/* The file of `lychgate serve --config`, as plain structs. Its paths have been joined to its folder. */
#pragma once

#include "gateway/keeper/fronts/door_place.h"
#include "rules/store_keys.h"

struct config_entrance {
    const char *text, *place; /* the path of a Unix socket, or ADDRESS:PORT */
    bool is_local;
    struct door_place tcp;
};

struct config_tls {
    const char *certificate, *key, *place; /* all NULL for none */
};

struct config_proxy {
    const char *listen, *advertise;
    struct config_tls tls;
    struct door_place place;
};

enum client_kind { CLIENT_USER, CLIENT_GROUP, CLIENT_TOKEN };

struct config_client {
    const char *place;
    enum client_kind kind;
    const char *user, *group;
    uint32_t id; /* of that user or group */
    struct secret_source token;
    const char *name; /* of a client with a token */
    struct config_policy {
        const char *name, *place;
    } *policies;
    size_t policy_count;
    uint64_t max_tasks;
    bool is_admin;
};

struct config {
    struct config_entrance *entrances;
    size_t entrance_count;
    struct config_tls tls;
    struct config_proxy proxy;
    const char *policies, *audit, *state;
    struct store_settings limits;
    struct config_client *clients;
    size_t client_count;
    uint64_t max_ttl_us, drain_us;
};

/* Looks up users and groups, and reads no other file. `out` starts as all zeros, and lives in `arena`. An error's cause
 * starts with its place. */
MUST_USE bool config_parse(const char *path, struct span text, struct arena *arena, struct config *out,
                           struct error *error);

/* Fails if `next` changes what only a restart can. */
MUST_USE bool config_check_succession(const struct config *config, const struct config *next, struct error *error);
