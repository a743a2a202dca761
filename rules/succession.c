#include "rules/succession.h"

#include "rules/document.h"

#define RESTART "undo that change, or start the task again"

static const char *const live_keys[] = {"use", "mode", "allow", "deny", "ask", "guards", "relays", "tests", NULL};
static const char *const live_credential_keys[] = {"scope",       "foreign",       "rate",        "budget",
                                                   "shared-rate", "shared-budget", "shared-name", NULL};
static const struct node absent = {0};

static bool is_among(const char *key, const char *const *keys)
{
    while (keys && *keys && strcmp(*keys, key) != 0)
        keys++;
    return keys && *keys;
}

static const struct node *member(const struct node *map, const char *key)
{
    const struct node *value = node_find(map, key);
    return value ? value : &absent;
}

static bool is_same(const struct node *a, const struct node *b)
{
    bool is_equal = a->kind == b->kind && a->count == b->count && span_equal(a->text, b->text);
    for (size_t i = 0; is_equal && i < a->count; i += a->kind == NODE_MAP ? 2 : 1)
        is_equal = a->kind == NODE_MAP ? is_same(a->items[i + 1], member(b, a->items[i]->text.ptr))
                                       : is_same(a->items[i], b->items[i]);
    return is_equal;
}

static bool has_same_keys(const struct node *credential, const struct node *other)
{
    for (size_t i = 0; credential->kind == NODE_MAP && i < credential->count; i += 2) {
        const char *key = credential->items[i]->text.ptr;
        if (!is_among(key, live_credential_keys) && !is_same(credential->items[i + 1], member(other, key)))
            return false;
    }
    return true;
}

/* A new scope may be meant for a new secret, and must not get the old one. */
static bool has_same_credentials(const struct node *credentials, const struct node *others)
{
    for (size_t i = 0; credentials->kind == NODE_MAP && i < credentials->count; i += 2)
        if (!has_same_keys(credentials->items[i + 1], member(others, credentials->items[i]->text.ptr)))
            return false;
    return true;
}

/* A key of `root` that cannot change, and that `other` lacks or has otherwise. */
static const char *find_change(const struct node *root, const struct node *other)
{
    for (size_t i = 0; root->kind == NODE_MAP && i < root->count; i += 2) {
        const char *key = root->items[i]->text.ptr;
        bool (*agrees)(const struct node *, const struct node *) =
            strcmp(key, "credentials") == 0 ? has_same_credentials : is_same;
        if (!is_among(key, live_keys) && !agrees(root->items[i + 1], member(other, key)))
            return key;
    }
    return NULL;
}

bool succession_check_file(const char *path, struct span first, struct span next, struct error *error)
{
    CLEANUP(arena_free) struct arena arena = {0};
    const struct node *before, *after;
    if (!document_parse(path, first, &arena, &before, error) || !document_parse(path, next, &arena, &after, error))
        return false;
    if (after->kind == NODE_EMPTY)
        return error_set(error, "to allow nothing, write allow: []", "%s is empty", path);
    const char *key = find_change(after, before);
    key = key ? key : find_change(before, after);
    return !key || error_set(error, RESTART, "%s: a running task cannot take that change to \"%.100s\"", path, key);
}

static bool has_localhost_port(const struct policy *policy, uint16_t port)
{
    for (size_t i = 0; i < policy->localhost_port_count; i++)
        if (policy->localhost_ports[i] == port)
            return true;
    return false;
}

bool succession_check(const struct policy *first, const struct policy *next, struct error *error)
{
    bool has_same = first->credential_count == next->credential_count;
    for (size_t i = 0; has_same && i < first->credential_count; i++)
        has_same = strcmp(first->credentials[i].name, next->credentials[i].name) == 0 &&
                   first->credentials[i].kind == next->credentials[i].kind;
    if (!has_same)
        return error_set(error, RESTART, "a running task's credentials cannot be added to, removed or reordered");
    for (size_t i = 0; i < next->localhost_port_count; i++)
        if (!has_localhost_port(first, next->localhost_ports[i]))
            return error_set(error, "start the task again with that rule",
                             "port %u of localhost is the sandbox's own, and stays so", next->localhost_ports[i]);
    return true;
}
