#include "rules/decide.h"

#include "rules/index.h"
#include "rules/method.h"
#include "rules/query.h"
#include "rules/readings.h"

enum { SHORT_PATH_BYTES = 2048 };

/* The doors that lead to one host and port: of each site, the port's own and that for every port. */
struct door_list {
    const struct door *items[2 * COUNT((struct site_list){0}.items)];
    size_t count;
    uint64_t credentials;
    bool has_terms;
};

/* For each credential, the ways of reading the path under which one of its rules matches. */
struct coverage {
    uint64_t ways[POLICY_MAX_CREDENTIALS]; /* set only for those in `seen` */
    uint64_t seen, complete;
};

/* What the rules say of a request under one method. */
struct match {
    enum scheme scheme;
    struct span target;
    uint32_t method;
    uint64_t ways; /* of the reading that is being searched */
    uint64_t allowed_ways;
    const struct rule *allowing, *denying, *asking;
    struct coverage *scope, *foreign;
};

static void find_doors(const struct policy *policy, const struct host *host, uint16_t port, struct door_list *out)
{
    struct host_set hosts = host_set_view(host);
    struct site_list sites;
    rule_index_find_sites(policy->index, &hosts, &sites);
    out->count = out->credentials = 0;
    out->has_terms = false;
    for (size_t i = 0; i < 2 * sites.count; i++) {
        const struct door *door = rule_index_find_door(policy->index, sites.items[i / 2], i % 2 ? 0 : port);
        out->credentials |= sites.items[i / 2]->credentials | (door ? door->credentials : 0);
        out->has_terms |= door && door->has_terms;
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

static bool denies_query(const struct rule *rule, struct span target)
{
    CLEANUP(arena_free) struct arena scratch = {0};
    struct parameters query = query_read(target, &scratch);
    return query_could_meet(&query, &rule->terms->query);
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
        const struct rule **found = rule->asks ? &match->asking : &match->denying;
        if (!rule->terms || denies_query(rule, match->target))
            *found = rule_more_specific(*found, rule);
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

static struct span path_of(struct span target)
{
    return span_first(target, span_find_byte(target, '?'));
}

static uint32_t methods_of(const struct rule_request *request)
{
    return methods_of_request(request->method, request->overrides, request->override_count, request->is_websocket);
}

/* Every method under every reading must be allowed, and none denied. */
static struct verdict judge_path(const struct policy *policy, const struct door_list *doors, enum scheme scheme,
                                 uint32_t methods, struct span target)
{
    struct span path = path_of(target);
    CLEANUP(arena_free) struct arena scratch = {0};
    char short_room[SHORT_PATH_BYTES],
        *room = path.len <= sizeof short_room ? short_room : arena_alloc(&scratch, path.len, 1);
    struct readings readings;
    readings_list(path, &scratch, &readings);

    struct coverage scope, foreign;
    struct match match = {.scheme = scheme, .target = target, .scope = &scope, .foreign = &foreign};
    bool is_allowed = !(methods & METHODS_NEVER_FORWARDED);
    /* Where only an ask rule leads, a second method or reading could slip something else past the person. Observing
     * would let such a request through with nobody asked. */
    bool may_be_held = is_allowed && (policy->is_observing || (readings.count == 1 && !(methods & (methods - 1))));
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
    if (match.asking && !match.denying && (is_allowed || may_be_held))
        verdict = (struct verdict){
            .reason = REASON_NOT_APPROVED, .rule = match.asking->text, .is_quiet = match.asking->is_quiet};
    verdict.in_scope = in_scope;
    verdict.foreign_exempt = foreign_exempt;
    return verdict;
}

/* By the rules that need no request to be seen. */
static struct verdict judge_scheme(const struct door_list *doors, enum scheme scheme)
{
    const struct rule *allowing = NULL, *denying = NULL, *asking = NULL;
    for (size_t i = 0; i < doors->count; i++) {
        const struct door *door = doors->items[i];
        asking = rule_more_specific(asking, door->asking_all);
        allowing = rule_more_specific(allowing, door->allowing[scheme]);
        denying = rule_more_specific(denying, rule_more_specific(door->closing[scheme], door->closing[SCHEME_ANY]));
        /* Whoever denies https:// does not mean to let the same TLS through unopened. */
        if (scheme == SCHEME_PASSTHROUGH)
            denying = rule_more_specific(denying, door->closing[SCHEME_HTTPS]);
    }
    /* Relayed bytes cannot be put before a person, so they are refused. */
    if (asking && allowing && !denying && scheme_is_relayed(scheme))
        return (struct verdict){.reason = REASON_NOT_APPROVED, .rule = asking->text};
    return verdict_from(allowing, denying);
}

struct verdict decide_request(const struct policy *policy, const struct rule_request *request)
{
    struct door_list doors;
    find_doors(policy, request->host, request->port, &doors);
    if (scheme_is_relayed(request->scheme))
        return judge_scheme(&doors, request->scheme);

    /* CONNECT names a host where other methods have a path. */
    struct span target = span_equal(request->method, SPAN("CONNECT")) ? SPAN("/") : request->target;
    struct verdict verdict = {.reason = REASON_MALFORMED};
    if ((span_starts_with(target, SPAN("/")) || span_equal(target, SPAN("*"))) && !span_has_byte(target, '#'))
        verdict = judge_path(policy, &doors, request->scheme, methods_of(request), target);
    verdict.on_host = doors.credentials;
    verdict.may_have_terms = doors.has_terms;
    return verdict;
}

struct terms_search {
    struct rule_matches *matches;
    struct arena *arena;
    enum scheme scheme;
    uint64_t ways; /* of the reading that is being searched */
    bool is_wide;
};

static void collect_entry(void *context, const struct path_entry *entry)
{
    struct terms_search *search = context;
    const struct rule *rule = entry->rule;
    uint64_t ways = entry->ways & search->ways;
    if (ways && rule->methods & search->matches->methods && rule->scheme == search->scheme)
        matches_add(search->matches, (struct rule_match){rule, search->is_wide ? 0 : ways, ways}, search->arena);
}

struct rule_matches decide_matches(const struct policy *policy, const struct rule_request *request, struct arena *arena)
{
    bool is_relayed = scheme_is_relayed(request->scheme);
    struct span path = is_relayed ? SPAN("/") : path_of(request->target);
    char *room = arena_alloc(arena, path.len, 1);
    struct door_list doors;
    struct readings readings;
    find_doors(policy, request->host, request->port, &doors);
    readings_list(path, arena, &readings);

    struct rule_matches matches = {.methods = is_relayed ? METHOD_OTHER : methods_of(request)};
    struct terms_search found = {&matches, arena, .scheme = request->scheme};
    struct path_search search = {.tree = &policy->index->tree, .found = collect_entry, .context = &found};
    for (const struct reading *reading = readings.items; reading < readings.items + readings.count; reading++) {
        found.ways = reading->ways;
        for (size_t i = 0; i < doors.count; i++) {
            found.is_wide = false;
            path_trie_search(&search, &doors.items[i]->termed_paths, reading->path);
            found.is_wide = true;
            path_trie_search(&search, &doors.items[i]->widely_termed_paths, reading_widen(reading->path, room));
        }
    }
    return matches;
}

bool decide_terms(const struct policy *policy, const struct rule_request *request, struct arena *arena,
                  struct verdict *verdict, struct rule_matches *matches, struct error *error)
{
    *matches = (struct rule_matches){0};
    if (verdict->reason || !verdict->may_have_terms)
        return true;
    *matches = decide_matches(policy, request, arena);
    const struct rule *unmet = matches_check_head(matches, request->target, arena, error);
    if (unmet) {
        verdict->reason = REASON_NOT_ALLOWED;
        verdict->rule = unmet->text;
    }
    return !unmet;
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
    for (size_t i = 0; denial.reason == REASON_NOT_ALLOWED && i < doors.count; i++) {
        if (doors.items[i]->asking) {
            *verdict = verdict_from(doors.items[i]->asking, NULL);
            return TREATMENT_OPEN;
        }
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

bool decide_is_observed(const struct policy *policy, const struct host *host, uint16_t port)
{
    return policy->is_observing && ((!host->is_address && !host_is_localhost(host)) ||
                                    decide_connection(policy, host, port, &(struct verdict){0}) == TREATMENT_OPEN);
}

bool decide_is_spelled(const struct policy *policy, const struct host *host)
{
    if (host->is_address)
        return decide_name(policy, host).reason == REASON_NONE;
    struct host_set hosts = host_set_view(host);
    const struct site *site = rule_index_find_site(policy->index, &hosts);
    return site && site->allowing;
}
