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

static bool has_same_keys(const struct node *credential, const struct node *other, const char *const *free_keys)
{
    for (size_t i = 0; credential->kind == NODE_MAP && i < credential->count; i += 2) {
        const char *key = credential->items[i]->text.ptr;
        if (!is_among(key, free_keys) && !is_same(credential->items[i + 1], member(other, key)))
            return false;
    }
    return true;
}

/* A new scope may be meant for a new secret, and must not get the old one. */
static bool has_same_credentials(const struct node *credentials, const struct node *others)
{
    for (size_t i = 0; credentials->kind == NODE_MAP && i < credentials->count; i += 2)
        if (!has_same_keys(credentials->items[i + 1], member(others, credentials->items[i]->text.ptr),
                           live_credential_keys))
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

/* A list of one may be written without its brackets. */
static size_t item_count(const struct node *list)
{
    return list->kind == NODE_LIST ? list->count : list->kind != NODE_EMPTY;
}

static const struct node *item_at(const struct node *list, size_t index)
{
    return list->kind == NODE_LIST ? list->items[index] : list;
}

/* The search goes on from where the last ended, since lists can be long and mostly keep their order. */
static bool has_items(const struct node *list, const struct node *wanted, bool skips_texts)
{
    size_t count = item_count(list);
    for (size_t i = 0, at = 0; i < item_count(wanted); i++) {
        if (skips_texts && item_at(wanted, i)->kind == NODE_TEXT)
            continue;
        size_t left = count;
        for (; left && !is_same(item_at(wanted, i), item_at(list, at)); left--)
            at = (at + 1) % count;
        if (!left)
            return false;
    }
    return true;
}

static bool has_grown(const struct node *before, const struct node *after)
{
    return has_items(after, before, false);
}

static bool has_shrunk(const struct node *before, const struct node *after)
{
    return has_items(before, after, false);
}

/* A rule in the long form can put a condition or a limit on what another allows. */
static bool has_gained_only_plain_rules(const struct node *before, const struct node *after)
{
    return has_grown(before, after) && has_items(before, after, true);
}

static bool has_grown_within(const struct node *before, const struct node *after)
{
    for (size_t i = 0; before->kind == NODE_MAP && i < before->count; i += 2) {
        const struct node *value = before->items[i + 1], *other = member(after, before->items[i]->text.ptr);
        if (!(value->kind == NODE_MAP ? has_grown_within : has_grown)(value, other))
            return false;
    }
    return true;
}

/* The keys that bear on what gets through, each with the changes that stop nothing. */
static const struct {
    const char *key;
    bool (*is_harmless)(const struct node *before, const struct node *after);
} leeways[] = {
    {"use", has_grown},
    {"allow", has_gained_only_plain_rules},
    {"upstream", has_grown_within},
    {"mode", is_same},
    {"deny", has_shrunk},
    {"ask", has_shrunk},
    {"guards", has_shrunk},
    {"stop-on", has_shrunk},
};

static bool has_credential(const struct policy *policy, const char *name)
{
    for (size_t i = 0; i < policy->credential_count; i++)
        if (strcmp(policy->credentials[i].name, name) == 0)
            return true;
    return false;
}

bool succession_takes_away(const struct policy *first, struct span first_text, const struct policy *next,
                           struct span next_text)
{
    static const char *const source_key[] = {"secret", NULL};
    CLEANUP(arena_free) struct arena arena = {0};
    const struct node *before, *after;
    struct error error;
    if (!document_parse("", first_text, &arena, &before, &error) ||
        !document_parse("", next_text, &arena, &after, &error))
        return true;
    for (size_t i = 0; i < COUNT(leeways); i++)
        if (!leeways[i].is_harmless(member(before, leeways[i].key), member(after, leeways[i].key)))
            return true;
    for (size_t i = 0; i < first->credential_count; i++) {
        const char *name = first->credentials[i].name;
        const struct node *one = member(member(before, "credentials"), name);
        const struct node *other = member(member(after, "credentials"), name);
        if (!has_credential(next, name) || !has_same_keys(one, other, source_key) ||
            !has_same_keys(other, one, source_key))
            return true;
    }
    return false;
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
