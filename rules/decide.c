#include "rules/decide.h"

#include "rules/index.h"
#include "rules/method.h"
#include "rules/readings.h"

enum { SHORT_PATH_BYTES = 2048 };

/* The doors that lead to one host and port: of each site, the port's own and that for every port. */
struct door_list {
    const struct door *items[2 * COUNT((struct site_list){0}.items)];
    size_t count;
    uint64_t credentials;
};

/* For each credential, the ways of reading the path under which one of its rules matches. */
struct coverage {
    uint64_t ways[POLICY_MAX_CREDENTIALS]; /* set only for those in `seen` */
    uint64_t seen, complete;
};

/* What the rules say of a request under one method. */
struct match {
    enum scheme scheme;
    uint32_t method;
    uint64_t ways; /* of the reading that is being searched */
    uint64_t allowed_ways;
    const struct rule *allowing, *denying;
    struct coverage *scope, *foreign;
};

static void find_doors(const struct policy *policy, const struct host *host, uint16_t port, struct door_list *out)
{
    struct host_set hosts = host_set_view(host);
    struct site_list sites;
    rule_index_find_sites(policy->index, &hosts, &sites);
    out->count = out->credentials = 0;
    for (size_t i = 0; i < 2 * sites.count; i++) {
        const struct door *door = rule_index_find_door(policy->index, sites.items[i / 2], i % 2 ? 0 : port);
        out->credentials |= sites.items[i / 2]->credentials | (door ? door->credentials : 0);
        if (door)
            out->items[out->count++] = door;
    }
}

static struct verdict verdict_from(const struct rule *allowing, const struct rule *denying)
{
    if (denying)
        return (struct verdict){.reason = REASON_DENY_RULE, .rule = denying->text, .is_quiet = denying->is_quiet};
    return allowing ? (struct verdict){.rule = allowing->text} : (struct verdict){.reason = REASON_NOT_ALLOWED};
}

static void cover(struct coverage *coverage, size_t credential, uint64_t ways)
{
    uint64_t bit = UINT64_C(1) << credential;
    coverage->ways[credential] = coverage->seen & bit ? coverage->ways[credential] | ways : ways;
    coverage->seen |= bit;
    if (coverage->ways[credential] == READING_ALL_WAYS)
        coverage->complete |= bit;
}

static void count_entry(void *context, const struct path_entry *entry)
{
    struct match *match = context;
    const struct rule *rule = entry->rule;
    uint64_t ways = entry->ways & match->ways;
    if (!ways || !(rule->methods & match->method) || (rule->scheme != match->scheme && rule->scheme != SCHEME_ANY))
        return;
    if (rule->role == RULE_SCOPE || rule->role == RULE_FOREIGN)
        cover(rule->role == RULE_SCOPE ? match->scope : match->foreign, entry->credential, ways);
    if (rule->role == RULE_DENY) {
        match->denying = rule_more_specific(match->denying, rule);
    } else if (rule->role != RULE_FOREIGN) {
        match->allowed_ways |= ways;
        match->allowing = rule_more_specific(match->allowing, rule);
    }
}

static void search_doors(const struct policy *policy, const struct door_list *doors, struct span path, char *room,
                         struct match *match)
{
    struct path_search narrow = {.tree = &policy->index->tree, .found = count_entry, .context = match}, wide = narrow;
    wide.star_matches_nothing = true;
    for (size_t i = 0; i < doors->count; i++) {
        path_trie_search(&narrow, &doors->items[i]->narrow_paths, path);
        if (doors->items[i]->has_denials)
            path_trie_search(&wide, &doors->items[i]->denied_paths, reading_widen(path, room));
    }
}

/* Every method under every reading must be allowed, and none denied. */
static struct verdict judge_path(const struct policy *policy, const struct door_list *doors, enum scheme scheme,
                                 uint32_t methods, struct span path)
{
    CLEANUP(arena_free) struct arena scratch = {0};
    char short_room[SHORT_PATH_BYTES],
        *room = path.len <= sizeof short_room ? short_room : arena_alloc(&scratch, path.len, 1);
    struct readings readings;
    readings_list(path, &scratch, &readings);

    struct coverage scope, foreign;
    struct match match = {.scheme = scheme, .scope = &scope, .foreign = &foreign};
    bool is_allowed = !(methods & METHODS_NEVER_FORWARDED);
    uint64_t in_scope = UINT64_MAX, foreign_exempt = UINT64_MAX;
    for (; methods; methods &= methods - 1) {
        match.method = methods & -methods;
        match.allowed_ways = scope.seen = scope.complete = foreign.seen = foreign.complete = 0;
        for (size_t i = 0; i < readings.count; i++) {
            match.ways = readings.items[i].ways;
            search_doors(policy, doors, readings.items[i].path, room, &match);
        }
        is_allowed &= match.allowed_ways == READING_ALL_WAYS;
        in_scope &= scope.complete;
        foreign_exempt &= foreign.complete;
    }
    struct verdict verdict = verdict_from(is_allowed ? match.allowing : NULL, match.denying);
    verdict.in_scope = in_scope;
    verdict.foreign_exempt = foreign_exempt;
    return verdict;
}

/* By the rules that need no request to be seen. */
static struct verdict judge_scheme(const struct door_list *doors, enum scheme scheme)
{
    const struct rule *allowing = NULL, *denying = NULL;
    for (size_t i = 0; i < doors->count; i++) {
        const struct door *door = doors->items[i];
        allowing = rule_more_specific(allowing, door->allowing[scheme]);
        denying = rule_more_specific(denying, rule_more_specific(door->closing[scheme], door->closing[SCHEME_ANY]));
        /* Whoever denies https:// does not mean to let the same TLS through unopened. */
        if (scheme == SCHEME_PASSTHROUGH)
            denying = rule_more_specific(denying, door->closing[SCHEME_HTTPS]);
    }
    return verdict_from(allowing, denying);
}

struct verdict decide_request(const struct policy *policy, const struct rule_request *request)
{
    struct door_list doors;
    find_doors(policy, request->host, request->port, &doors);
    if (scheme_is_relayed(request->scheme))
        return judge_scheme(&doors, request->scheme);

    struct span target = request->target;
    struct verdict verdict = {.reason = REASON_MALFORMED};
    if ((span_starts_with(target, SPAN("/")) || span_equal(target, SPAN("*"))) && !span_has_byte(target, '#')) {
        uint32_t methods =
            methods_of_request(request->method, request->overrides, request->override_count, request->is_websocket);
        verdict = judge_path(policy, &doors, request->scheme, methods, span_first(target, span_find_byte(target, '?')));
    }
    verdict.on_host = doors.credentials;
    return verdict;
}

static bool has_allowing(const struct door_list *doors, enum scheme scheme)
{
    for (size_t i = 0; i < doors->count; i++)
        if (doors->items[i]->allowing[scheme])
            return true;
    return false;
}

enum treatment decide_connection(const struct policy *policy, const struct host *host, uint16_t port,
                                 struct verdict *verdict)
{
    static const enum treatment treatments[SCHEME_ANY] = {
        [SCHEME_HTTPS] = TREATMENT_OPEN,
        [SCHEME_HTTP] = TREATMENT_OPEN,
        [SCHEME_TCP] = TREATMENT_TCP,
        [SCHEME_PASSTHROUGH] = TREATMENT_PASSTHROUGH,
    };
    struct door_list doors;
    find_doors(policy, host, port, &doors);
    /* Where nothing allows the port, all that is known of the bytes is that they are TCP. */
    struct verdict denial = judge_scheme(&doors, SCHEME_TCP);
    for (enum scheme scheme = SCHEME_HTTPS; scheme < SCHEME_ANY; scheme++) {
        if (!has_allowing(&doors, scheme))
            continue;
        *verdict = judge_scheme(&doors, scheme);
        if (verdict->reason == REASON_NONE)
            return treatments[scheme];
        denial = *verdict;
    }
    *verdict = denial;
    return TREATMENT_DENY;
}

struct verdict decide_name(const struct policy *policy, const struct host *host)
{
    struct host_set hosts = host_set_view(host);
    struct site_list sites;
    rule_index_find_sites(policy->index, &hosts, &sites);
    const struct rule *allowing = NULL, *denying = NULL;
    for (size_t i = 0; i < sites.count; i++) {
        const struct door *every_port = rule_index_find_door(policy->index, sites.items[i], 0);
        allowing = rule_more_specific(allowing, sites.items[i]->allowing);
        denying = rule_more_specific(denying, every_port ? every_port->closing[SCHEME_ANY] : NULL);
    }
    return verdict_from(allowing, denying);
}

bool decide_is_spelled(const struct policy *policy, const struct host *host)
{
    if (host->is_address)
        return decide_name(policy, host).reason == REASON_NONE;
    struct host_set hosts = host_set_view(host);
    const struct site *site = rule_index_find_site(policy->index, &hosts);
    return site && site->allowing;
}
