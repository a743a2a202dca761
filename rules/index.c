#include "rules/index.h"

#include "rules/readings.h"

enum { RANGE_LABEL_BYTES = sizeof(struct address) + 1 };

/* A range's label is its prefix and the prefix's length. */
static struct span label_of(const struct host_set *hosts, char room[static RANGE_LABEL_BYTES])
{
    if (hosts->kind != HOST_SET_RANGE)
        return hosts->name;
    unsigned bits = hosts->range.prefix_bits, bytes = (bits + 7) / 8;
    room[0] = (char)bits;
    memcpy(room + 1, hosts->range.first.bytes, bytes);
    if (bits % 8)
        room[bytes] = (char)(room[bytes] & 0xff00 >> bits % 8);
    return (struct span){room, 1 + bytes};
}

static struct span port_label(const uint16_t *port)
{
    return (struct span){(const char *)port, sizeof *port};
}

static void add_paths(struct tree *tree, struct door *door, const struct rule *rule, size_t credential)
{
    struct readings readings;
    readings_list(rule->path, &tree->arena, &readings);
    for (size_t i = 0; i < readings.count; i++) {
        char room[RULE_MAX_BYTES];
        struct span path = readings.items[i].path;
        struct path_entry entry = {.rule = rule, .ways = readings.items[i].ways, .credential = credential};
        if (rule->role == RULE_DENY) {
            path_trie_add(tree, &door->denied_paths, reading_widen(path, room), entry);
            continue;
        }
        if (rule->role != RULE_GUARD)
            path_trie_add(tree, &door->narrow_paths, path, entry);
        if (rule->terms) {
            path_trie_add(tree, &door->termed_paths, path, entry);
            path_trie_add(tree, &door->widely_termed_paths, reading_widen(path, room), entry);
            door->has_terms = true;
        }
    }
}

void rule_index_add(struct rule_index *index, const struct rule *rule, size_t credential)
{
    char room[RANGE_LABEL_BYTES];
    struct tree *tree = &index->tree;
    struct site *site = tree_grow(tree, &index->roots[rule->hosts.kind], label_of(&rule->hosts, room), sizeof *site);
    struct door *door = tree_grow(tree, site, port_label(&rule->port), sizeof *door);
    if (rule->hosts.kind == HOST_SET_RANGE)
        index->has_prefix_bits[rule->hosts.range.prefix_bits] = true;
    if (!scheme_is_relayed(rule->scheme) || rule->terms)
        add_paths(tree, door, rule, credential);

    if (rule->role == RULE_ALLOW || rule->role == RULE_SCOPE) {
        site->allowing = rule_more_specific(site->allowing, rule);
        door->allowing[rule->scheme] = rule_more_specific(door->allowing[rule->scheme], rule);
    }
    if (rule->role == RULE_SCOPE)
        *(host_set_is_loopback(&rule->hosts) ? &door->credentials : &site->credentials) |= UINT64_C(1) << credential;
    door->has_denials |= rule->role == RULE_DENY;
    if (rule->asks) {
        site->allowing = rule_more_specific(site->allowing, rule);
        door->asking = rule_more_specific(door->asking, rule);
    } else if (rule->role == RULE_DENY && rule_is_whole_host(rule)) {
        door->closing[rule->scheme] = rule_more_specific(door->closing[rule->scheme], rule);
    }
    if (rule->asks && rule_is_whole_host(rule) && rule->scheme != SCHEME_HTTP)
        door->asking_all = rule;
}

const struct site *rule_index_find_site(const struct rule_index *index, const struct host_set *hosts)
{
    char room[RANGE_LABEL_BYTES];
    return tree_find(&index->tree, &index->roots[hosts->kind], label_of(hosts, room));
}

static void list_site(const struct rule_index *index, const struct host_set *hosts, struct site_list *list)
{
    const struct site *site = rule_index_find_site(index, hosts);
    if (site)
        list->items[list->count++] = site;
}

void rule_index_find_sites(const struct rule_index *index, const struct host_set *hosts, struct site_list *out)
{
    struct host_set wider = *hosts;
    out->count = 0;
    list_site(index, hosts, out);
    if (hosts->kind == HOST_SET_RANGE) {
        while (wider.range.prefix_bits--)
            if (index->has_prefix_bits[wider.range.prefix_bits])
                list_site(index, &wider, out);
    } else if (!host_set_is_localhost(hosts)) {
        wider.kind = HOST_SET_BELOW;
        for (struct span label; span_next(&wider.name, '.', &label);)
            list_site(index, &wider, out);
    }
}

const struct door *rule_index_find_door(const struct rule_index *index, const struct site *site, uint16_t port)
{
    return tree_find(&index->tree, site, port_label(&port));
}

static const struct rule *find_opposite(const struct door *door, const struct rule *rule)
{
    if (scheme_is_relayed(rule->scheme))
        return rule_more_specific(door->allowing[SCHEME_HTTPS], door->allowing[SCHEME_HTTP]);
    return rule_more_specific(door->allowing[SCHEME_TCP], door->allowing[SCHEME_PASSTHROUGH]);
}

bool rule_index_check_relays(const struct rule_index *index, const struct rule *rule, struct error *error)
{
    if (rule->role == RULE_FOREIGN || (rule->role == RULE_DENY && rule_is_whole_host(rule)))
        return true;
    uint16_t port = rule->port ? rule->port : scheme_default_port(rule->scheme);
    struct site_list sites;
    rule_index_find_sites(index, &rule->hosts, &sites);
    for (size_t i = 0; i < sites.count; i++) {
        const struct door *door = rule_index_find_door(index, sites.items[i], port);
        const struct rule *other = door ? find_opposite(door, rule) : NULL;
        if (other)
            return error_set(error, "remove or narrow one of the two: no method, path or key is seen in relayed bytes",
                             "%s: \"%s\" and \"%s\" (%s) would have one host and port both opened and relayed unopened",
                             rule->place, rule->text, other->text, other->place);
    }
    return true;
}
