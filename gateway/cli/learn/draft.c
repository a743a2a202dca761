#include "gateway/cli/learn/draft.h"

#include <stdlib.h>

#include "gateway/cli/learn/choose.h"
#include "gateway/cli/learn/fold.h"
#include "rules/method.h"

enum { MAX_PRESETS = 16 };

const char *const draft_keys[DRAFT_PARTS] = {"use", "allow", "ask", "deny"};

static void add_line(struct draft *draft, enum draft_part part, struct draft_line line, struct arena *arena)
{
    *ARENA_PUSH(arena, draft->parts[part].items, draft->parts[part].count) = line;
}

static bool load(const struct draft *draft, struct policy **out, struct error *error)
{
    CLEANUP(arena_free) struct arena arena = {0};
    struct policy_input input = {0};
    for (enum draft_part part = 0; part < DRAFT_PARTS; part++)
        for (size_t i = 0; i < draft->parts[part].count; i++)
            *ARENA_PUSH(&arena, input.settings, input.setting_count) =
                (struct policy_setting){draft_keys[part], draft->parts[part].items[i].text};
    policy_free(out);
    return policy_load(&input, out, error);
}

static int compare_spans(struct span a, struct span b)
{
    int order = memcmp(a.ptr, b.ptr, a.len < b.len ? a.len : b.len);
    return order ? order : (a.len > b.len) - (a.len < b.len);
}

/* What was denied gets rules of its own, so that a reviewer can strike them out alone. */
static int compare_needs(const void *left, const void *right)
{
    const struct need *a = *(struct need *const *)left, *b = *(struct need *const *)right;
    int order = (a->fate == FATE_NOT_ALLOWED) - (b->fate == FATE_NOT_ALLOWED);
    order = order ? order : compare_spans(a->origin, b->origin);
    return order ? order : compare_spans(a->path, b->path);
}

/* NULL if no rule can spell it. */
static const char *spell_rule(const struct need *need, uint32_t methods, struct arena *arena)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    CLEANUP(arena_free) struct arena scratch = {0};
    if (methods && !(methods & METHOD_OTHER)) {
        methods_append(&text, methods);
        buffer_append_byte(&text, ' ');
    }
    buffer_append(&text, need->origin);
    buffer_append(&text, need->path);
    struct rule rule = {0};
    if (!rule_parse(buffer_view(&text), RULE_ALLOW, &scratch, &rule, &(struct error){0}))
        return NULL;
    /* After an address, a path such as /8:443 reads as a range and a port. */
    bool means_it = need->path.len ? span_equal(rule.path, need->path) : !methods;
    return means_it ? arena_copy(arena, buffer_view(&text)).ptr : NULL;
}

/* Needs with one pattern share a rule. */
static void add_rules(struct draft *draft, struct need_list needs, struct arena *arena)
{
    if (needs.count)
        qsort(needs.items, needs.count, sizeof(struct need *), compare_needs);
    for (size_t first = 0, next = 0; first < needs.count; first = next) {
        struct draft_line line = {0};
        uint32_t methods = 0;
        for (; next < needs.count && compare_needs(&needs.items[first], &needs.items[next]) == 0; next++) {
            const struct need *need = needs.items[next];
            methods |= fold_methods(&need->request);
            line.fate = need->fate > line.fate ? need->fate : line.fate;
            line.credential = line.credential ? line.credential : need->credential;
        }
        line.text = spell_rule(needs.items[first], methods, arena);
        if (line.text)
            add_line(draft, DRAFT_ALLOW, line, arena);
    }
}

enum round { ROUND_PASSED, ROUND_DENIED, ROUND_PASSTHROUGH, ROUND_TCP, ROUNDS };

static enum round round_of(const struct need *need)
{
    if (scheme_is_relayed(need->request.scheme))
        return need->request.scheme == SCHEME_TCP ? ROUND_TCP : ROUND_PASSTHROUGH;
    return need->fate == FATE_NOT_ALLOWED ? ROUND_DENIED : ROUND_PASSED;
}

/* A port cannot be both opened and relayed, and a client that stayed silent on one that is opened needs no rule. */
static struct need_list list_unmet(struct needs *needs, const struct policy *policy, enum round round)
{
    struct need_list unmet = {0};
    for (size_t i = 0; i < needs->list.count; i++) {
        struct need *need = needs->list.items[i];
        if (round_of(need) != round)
            continue;
        need->is_met = round < ROUND_PASSTHROUGH ? !tried_judge(policy, &need->request).reason
                                                 : decide_connection(policy, need->request.host, need->request.port,
                                                                     &(struct verdict){0}) != TREATMENT_DENY;
        if (!need->is_met)
            *ARENA_PUSH(&needs->arena, unmet.items, unmet.count) = need;
    }
    return unmet;
}

static bool denies_a_need(const struct policy *policy, const struct need_list *needs)
{
    for (size_t i = 0; i < needs->count; i++)
        if (tried_judge(policy, &needs->items[i]->request).reason == REASON_DENY_RULE)
            return true;
    return false;
}

/* A pattern or a preset must not open what a deny rule had closed. */
static void add_deny_rules(struct draft *draft, struct needs *needs)
{
    for (size_t i = 0; i < needs->deny_rules.count; i++) {
        struct draft_line line = {needs->deny_rules.items[i], FATE_DENY_RULE, NULL};
        CLEANUP(policy_free) struct policy *policy = NULL;
        if (load(&(struct draft){.parts[DRAFT_DENY] = {&line, 1}}, &policy, &(struct error){0}) &&
            !denies_a_need(policy, &needs->list))
            add_line(draft, DRAFT_DENY, line, &needs->arena);
        else
            needs_leave_out(needs, span_view_string(line.text), SPAN("a deny rule that would also refuse what passed"));
    }
}

bool draft_make(struct needs *needs, struct draft *out, struct error *error)
{
    struct draft_line use = {0};
    while (out->parts[DRAFT_USE].count < MAX_PRESETS &&
           (use.text = choose_preset(&needs->list, &needs->arena, &use.fate)))
        add_line(out, DRAFT_USE, use, &needs->arena);
    CLEANUP(policy_free) struct policy *policy = NULL;
    for (enum round round = 0; round < ROUNDS; round++) {
        if (!load(out, &policy, error))
            return false;
        struct need_list unmet = list_unmet(needs, policy, round);
        fold_crowds(&unmet, &needs->arena);
        add_rules(out, unmet, &needs->arena);
    }
    add_deny_rules(out, needs);
    if (!load(out, &policy, error))
        return false;
    for (size_t i = 0; i < needs->list.count; i++)
        if (tried_judge(policy, &needs->list.items[i]->request).reason)
            needs_leave_out(needs, needs->list.items[i]->subject, SPAN("no narrow rule covers it"));
    /* What a person approved once is not thereby allowed for good. */
    for (size_t i = 0; i < needs->ask_rules.count; i++)
        add_line(out, DRAFT_ASK, (struct draft_line){.text = needs->ask_rules.items[i]}, &needs->arena);
    return load(out, &policy, error);
}
