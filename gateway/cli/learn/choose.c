#include "gateway/cli/learn/choose.h"

#include "rules/presets.h"

enum { MAX_CANDIDATES = 64 };

/* What in a path gives a preset's parameter away: that is all that comes before it. */
static const struct sign {
    const char *preset, *text, *ending;
    const char *host; /* NULL for a registry, whose parameter starts with its host */
} signs[] = {
    {"npm", "/-/npm/v1/", "", NULL},
    {"apt", "/dists/", "Release", NULL},
    {"github", "/git-receive-pack", "", "github.com"},
    {"github", "/info/refs", "", "github.com"},
};

static void offer(struct string_list *candidates, struct span use, struct arena *arena)
{
    if (candidates->count < MAX_CANDIDATES && !span_is_among(use, candidates->items, candidates->count))
        string_list_add(candidates, arena_copy(arena, use).ptr, arena);
}

static struct span drop_segment(struct span path)
{
    const char *slash = path.len ? memrchr(path.ptr, '/', path.len) : NULL;
    return span_first(path, slash ? (size_t)(slash - path.ptr) : 0);
}

static void offer_registry(struct string_list *candidates, const char *preset, const struct need *need,
                           struct span path, struct arena *arena)
{
    CLEANUP(buffer_free) struct buffer use = {0};
    buffer_printf(&use, "%s=%.*s%.*s", preset, SPAN_ARG(need->origin), SPAN_ARG(path));
    offer(candidates, buffer_view(&use), arena);
}

static void offer_by_signs(struct string_list *candidates, const struct need *need, struct arena *arena)
{
    struct span path = need->request.target;
    for (const struct sign *sign = signs; sign < signs + COUNT(signs); sign++) {
        struct span before = span_first(path, span_find(path, span_view_string(sign->text)));
        if (before.len == path.len || !span_ends_with(path, span_view_string(sign->ending)))
            continue;
        if (!sign->host)
            offer_registry(candidates, sign->preset, need, before, arena);
        else if (span_equal(need->origin, span_view_string(sign->host)))
            offer(candidates, arena_printf(arena, "%s=%.*s", sign->preset, SPAN_ARG(span_skip(before, 1))), arena);
    }
    struct span rest = path, owner, name;
    if (span_equal(need->origin, SPAN("api.github.com")) && span_drop_prefix(&rest, SPAN("/repos/")) &&
        span_next(&rest, '/', &owner) && span_next(&rest, '/', &name))
        offer(candidates, arena_printf(arena, "github=%.*s/%.*s", SPAN_ARG(owner), SPAN_ARG(name)), arena);
    /* npm's tarballs lie in /NAME/-/ or /@SCOPE/NAME/-/, and a conda channel's indexes in /PLATFORM/. */
    if (span_ends_with(path, SPAN(".tgz")) && span_contains(path, SPAN("/-/"))) {
        struct span scope = drop_segment(span_first(path, span_find(path, SPAN("/-/")))), root = drop_segment(scope);
        offer_registry(candidates, "npm", need, span_starts_with(span_skip(scope, root.len), SPAN("/@")) ? root : scope,
                       arena);
    } else if (span_contains(path, SPAN("/repodata"))) {
        offer_registry(candidates, "conda", need, drop_segment(drop_segment(path)), arena);
    }
}

static bool has_used(const struct policy *policy, const struct need *need, uint64_t credentials)
{
    for (struct span rest = span_view_string(need->credential), name; span_next(&rest, ',', &name);)
        for (size_t i = 0; i < policy->credential_count; i++)
            if (credentials >> i & 1 && span_equal(name, span_view_string(policy->credentials[i].name)))
                return true;
    return false;
}

static size_t weigh(const struct policy *policy)
{
    size_t weight = policy->allow.count + policy->use_count + policy->sandbox.tool_count;
    for (size_t i = 0; i < policy->credential_count; i++)
        weight += policy->credentials[i].scope.count;
    return weight;
}

struct merit {
    size_t met_count;  /* of the unmet needs */
    size_t same_count; /* of those, with a credential and by the very rule that the log names */
    size_t weight;     /* of all that it brings */
};

/* It meets none if it would deny a need, or bring in a secret. */
static struct merit assess(const struct policy *policy, const struct need_list *needs)
{
    struct merit merit = {.weight = weigh(policy)};
    bool may_be_used = !policy->credential_count;
    for (size_t i = 0; i < needs->count; i++) {
        const struct need *need = needs->items[i];
        struct verdict verdict = tried_judge(policy, &need->request);
        if (verdict.reason == REASON_DENY_RULE)
            return (struct merit){0};
        bool is_met = !verdict.reason && !need->is_met;
        merit.met_count += is_met;
        merit.same_count += is_met && need->rule.len && span_equal(need->rule, span_view_string(verdict.rule));
        may_be_used |= has_used(policy, need, verdict.in_scope);
    }
    return may_be_used ? merit : (struct merit){0};
}

/* Of two that meet as many needs, the one that the task had, or its secret could get a wider scope. */
static bool is_better(struct merit one, struct merit other)
{
    if (one.met_count != other.met_count)
        return one.met_count > other.met_count;
    return one.same_count != other.same_count ? one.same_count > other.same_count : one.weight < other.weight;
}

static struct policy *load(const char *use)
{
    struct policy *policy = NULL;
    struct policy_input input = {.settings = &(struct policy_setting){"use", use}, .setting_count = 1};
    return policy_load(&input, &policy, &(struct error){0}) ? policy : NULL;
}

static const char *find_best(const struct string_list *candidates, const struct need_list *needs)
{
    const char *best = NULL;
    struct merit best_merit = {0};
    for (size_t i = 0; i < candidates->count; i++) {
        CLEANUP(policy_free) struct policy *policy = load(candidates->items[i]);
        struct merit merit = policy ? assess(policy, needs) : (struct merit){0};
        if (merit.met_count && is_better(merit, best_merit)) {
            best = candidates->items[i];
            best_merit = merit;
        }
    }
    return best;
}

const char *choose_preset(const struct need_list *needs, struct arena *arena, enum fate *fate)
{
    struct string_list candidates = {0};
    for (size_t i = 0; i < preset_count; i++)
        offer(&candidates, span_view_string(presets[i].name), arena);
    for (size_t i = 0; i < needs->count; i++)
        if (!needs->items[i]->is_met)
            offer_by_signs(&candidates, needs->items[i], arena);
    const char *best = find_best(&candidates, needs);
    CLEANUP(policy_free) struct policy *policy = best ? load(best) : NULL;
    *fate = FATE_ALLOWED;
    for (size_t i = 0; policy && i < needs->count; i++) {
        struct need *need = needs->items[i];
        if (need->is_met || tried_judge(policy, &need->request).reason)
            continue;
        need->is_met = true;
        *fate = need->fate > *fate ? need->fate : *fate;
    }
    return best;
}
