#include "rules/masks.h"

#include "rules/decide.h"
#include "rules/index.h"
#include "rules/method.h"

void masks_add(struct policy *policy, const struct rule *rule)
{
    if (!policy->masks)
        policy->masks = arena_alloc(&policy->arena, 1, sizeof *policy->masks);
    struct rule *mask = arena_alloc(&policy->arena, 1, sizeof *mask);
    *mask = (struct rule){.text = arena_copy(&policy->arena, rule->path).ptr,
                          .role = RULE_DENY,
                          .methods = METHODS_ALL,
                          .scheme = SCHEME_ANY,
                          .hosts = rule->hosts,
                          .path = rule->path};
    rule_index_add(policy->masks, mask, 0);
}

const char *masks_find(const struct policy *policy, struct span host, struct span path)
{
    struct host parsed;
    if (!policy->masks || !path.len || !host_parse(host, &parsed, &(struct error){0}))
        return NULL;
    struct rule_request request = {SCHEME_HTTPS, &parsed, .method = SPAN("GET"), .target = path};
    struct verdict verdict = decide_request(&(struct policy){.index = policy->masks}, &request);
    /* There is no telling what a path that cannot be read would have matched. */
    return verdict.reason == REASON_MALFORMED ? "/**" : verdict.rule;
}
