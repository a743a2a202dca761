#include "gateway/proxy/amendments.h"

#include "base/clock.h"
#include "base/encoding.h"
#include "base/memory.h"
#include "gateway/audit/digest.h"
#include "gateway/proxy/proxy.h"
#include "rules/review.h"
#include "rules/succession.h"

/* The loop's timers stand still while the machine sleeps, and a grant's time does not. */
enum { MAX_AMENDMENTS = 512, LONGEST_WAIT_MS = 1000, US_PER_SECOND = 1000 * 1000 };

struct standing {
    bool is_granted;
    bool is_revoked;   /* which holds whenever it is not granted */
    uint64_t until_us; /* of a grant; 0 for no end */
};

struct amendment {
    const char *rule;
    struct standing standing;
};

struct amendments {
    struct policy_input first;
    struct buffer text; /* of the file, once it has been reloaded */
    struct amendment *items;
    size_t count;
    struct event *expiry;
    struct arena arena;
};

static struct span text_in_force(const struct amendments *all)
{
    return buffer_size(&all->text) ? buffer_view(&all->text) : all->first.text;
}

static bool load(const struct proxy *proxy, struct span text, struct policy **out, struct error *error)
{
    const struct amendments *all = proxy->amendments;
    CLEANUP(arena_free) struct arena arena = {0};
    struct policy_input input = {.path = all->first.path, .text = text};
    for (size_t i = 0; i < all->first.setting_count; i++)
        *ARENA_PUSH(&arena, input.settings, input.setting_count) = all->first.settings[i];
    for (size_t i = 0; i < all->count; i++) {
        const struct standing *standing = &all->items[i].standing;
        if (standing->is_granted || standing->is_revoked)
            *ARENA_PUSH(&arena, input.settings, input.setting_count) =
                (struct policy_setting){standing->is_granted ? "allow" : "deny", all->items[i].rule};
    }
    return policy_load(&input, out, error) && succession_check(proxy->first_policy, *out, error);
}

/* Ends the `policy` record that has been begun, so that it comes before those of what is cut. */
static void enact(struct proxy *proxy, struct policy **policy)
{
    journal_end(&proxy->journal);
    passages_replace_policy(proxy, *policy);
    *policy = NULL;
}

static bool is_same_rule(struct span one, const char *other)
{
    CLEANUP(arena_free) struct arena arena = {0};
    struct rule a = {0}, b = {0};
    struct error error;
    if (span_equal(one, span_view_string(other)))
        return true;
    return rule_parse(one, RULE_ALLOW, &arena, &a, &error) &&
           rule_parse(span_view_string(other), RULE_ALLOW, &arena, &b, &error) && a.methods == b.methods &&
           a.scheme == b.scheme && a.port == b.port && span_equal(a.path, b.path) && a.hosts.kind == b.hosts.kind &&
           span_equal(a.hosts.name, b.hosts.name) && memcmp(&a.hosts.range, &b.hosts.range, sizeof a.hosts.range) == 0;
}

static struct amendment *find_or_add(struct amendments *all, struct span text, enum rule_role role, struct error *error)
{
    CLEANUP(arena_free) struct arena arena = {0};
    text = span_trim(text);
    if (!rule_parse(text, role, &arena, &(struct rule){0}, error))
        return NULL;
    for (size_t i = 0; i < all->count; i++)
        if (is_same_rule(text, all->items[i].rule))
            return &all->items[i];
    if (all->count == MAX_AMENDMENTS) {
        error_set(error, "put the rule in the policy file, and send the task SIGHUP",
                  "a task takes grants and revocations of at most %d rules", MAX_AMENDMENTS);
        return NULL;
    }
    struct amendment *added = ARENA_PUSH(&all->arena, all->items, all->count);
    added->rule = arena_copy(&all->arena, text).ptr;
    return added;
}

static const char *find_denying(const struct policy *policy, const struct rule *rule)
{
    struct host host;
    struct verdict verdict;
    if (rule->hosts.kind == HOST_SET_NAME && host_parse(rule->hosts.name, &host, &(struct error){0}) &&
        decide_connection(policy, &host, rule->port, &verdict) == TREATMENT_DENY && verdict.reason == REASON_DENY_RULE)
        return verdict.rule;
    const struct rule *denying = review_find_denying(policy, rule);
    return denying ? denying->text : NULL;
}

/* A grant of what is denied as a whole would seem to work, and do nothing. */
static bool check_effect(const struct policy *policy, const struct amendment *amendment, struct error *error)
{
    CLEANUP(arena_free) struct arena arena = {0};
    struct rule rule = {0};
    bool is_grant = amendment->standing.is_granted &&
                    rule_parse(span_view_string(amendment->rule), RULE_ALLOW, &arena, &rule, error);
    const char *denying = is_grant ? find_denying(policy, &rule) : NULL;
    return !denying ||
           error_set(error, "if that rule was revoked, grant it as it stands; if it is the policy's, edit that",
                     "\"%s\" is denied, which beats a grant", denying);
}

static void emit_amendment(struct buffer *out, const struct amendment *amendment, uint64_t now_us)
{
    const struct standing *standing = &amendment->standing;
    emit_string(out, "rule", amendment->rule);
    emit_string(out, "state", standing->is_granted ? "granted" : standing->is_revoked ? "denied" : "withdrawn");
    if (standing->is_granted && standing->until_us > now_us)
        emit_number(out, "seconds", (standing->until_us - now_us + US_PER_SECOND - 1) / US_PER_SECOND);
}

static bool amend(struct proxy *proxy, struct amendment *amendment, struct standing standing, const char *action,
                  struct error *error)
{
    struct standing before = amendment->standing;
    amendment->standing = standing;
    CLEANUP(policy_free) struct policy *policy = NULL;
    if (!load(proxy, text_in_force(proxy->amendments), &policy, error) || !check_effect(policy, amendment, error)) {
        amendment->standing = before;
        return false;
    }
    emit_amendment(journal_begin_policy(&proxy->journal, span_view_string(action)), amendment, clock_steady_us());
    enact(proxy, &policy);
    return true;
}

static void on_expiry(UNUSED int fd, UNUSED short what, void *context)
{
    struct proxy *proxy = context;
    struct amendments *all = proxy->amendments;
    uint64_t now_us = clock_steady_us(), next_us = UINT64_MAX;
    struct error error;
    for (size_t i = 0; i < all->count; i++) {
        struct standing standing = all->items[i].standing;
        if (standing.until_us > now_us)
            next_us = standing.until_us < next_us ? standing.until_us : next_us;
        else if (standing.until_us &&
                 !amend(proxy, &all->items[i], (struct standing){.is_revoked = standing.is_revoked}, "expire", &error))
            journal_give_up(proxy->journal.keeper, &error);
    }
    uint64_t wait_ms = (next_us - now_us) / 1000 + 1;
    if (next_us != UINT64_MAX)
        loop_run_after(all->expiry, wait_ms < LONGEST_WAIT_MS ? wait_ms : LONGEST_WAIT_MS);
}

struct amendments *amendments_new(struct proxy *proxy, const struct policy_input *input)
{
    struct amendments *all = memory_new(sizeof *all);
    struct arena *arena = &all->arena;
    all->first.path = arena_copy(arena, span_view_string(input->path)).ptr;
    all->first.text = arena_copy(arena, input->text);
    for (size_t i = 0; i < input->setting_count; i++)
        *ARENA_PUSH(arena, all->first.settings, all->first.setting_count) =
            (struct policy_setting){arena_copy(arena, span_view_string(input->settings[i].flag)).ptr,
                                    arena_copy(arena, span_view_string(input->settings[i].value)).ptr};
    all->expiry = loop_timer_new(&proxy->loop, on_expiry, proxy);
    return all;
}

bool amendments_grant(struct proxy *proxy, const struct steering_order *order, struct buffer *out, struct error *error)
{
    struct amendment *amendment = find_or_add(proxy->amendments, order->text, RULE_ALLOW, error);
    if (!amendment)
        return false;
    uint64_t now_us = clock_steady_us();
    struct standing granted = {true, amendment->standing.is_revoked, order->lasts_us ? now_us + order->lasts_us : 0};
    if (!amend(proxy, amendment, granted, "grant", error))
        return false;
    emit_amendment(out, amendment, now_us);
    loop_run_soon(proxy->amendments->expiry);
    return true;
}

static size_t count_allowing(const struct policy *policy, struct span rule)
{
    size_t count = 0;
    for (size_t i = 0; i < policy->allow.count; i++)
        count += is_same_rule(rule, policy->allow.items[i].text);
    return count;
}

bool amendments_revoke(struct proxy *proxy, const struct steering_order *order, struct buffer *out, struct error *error)
{
    struct amendment *amendment = find_or_add(proxy->amendments, order->text, RULE_DENY, error);
    if (!amendment)
        return false;
    /* Removing one of the policy's own rules would not do: a wildcard or a scope may allow the same. */
    bool is_mere_grant = amendment->standing.is_granted && count_allowing(proxy->policy, order->text) == 1;
    struct standing revoked = {.is_revoked = amendment->standing.is_revoked || !is_mere_grant};
    if (!amend(proxy, amendment, revoked, "revoke", error))
        return false;
    emit_amendment(out, amendment, 0);
    return true;
}

bool amendments_reload(struct proxy *proxy, const struct steering_order *order, UNUSED struct buffer *out,
                       struct error *error)
{
    struct amendments *all = proxy->amendments;
    CLEANUP(policy_free) struct policy *policy = NULL;
    if (!load(proxy, order->text, &policy, error) ||
        !succession_check_file(all->first.path, all->first.text, order->text, error)) {
        journal_begin_policy(&proxy->journal, SPAN("reload-failed"));
        journal_end(&proxy->journal);
        return false;
    }
    buffer_clear(&all->text);
    buffer_append(&all->text, order->text);
    char hash[CHAIN_HASH_BYTES];
    audit_digest(order->text, hash);
    CLEANUP(buffer_free) struct buffer digits = {0};
    hex_encode(&digits, (struct span){hash, sizeof hash});
    emit_span(journal_begin_policy(&proxy->journal, SPAN("reload")), "hash", buffer_view(&digits));
    enact(proxy, &policy);
    return true;
}

bool amendments_list(struct proxy *proxy, UNUSED const struct steering_order *order, struct buffer *out,
                     UNUSED struct error *error)
{
    const struct amendments *all = proxy->amendments;
    emit_list(out, "grants");
    for (size_t i = 0; i < all->count; i++) {
        if (!all->items[i].standing.is_granted && !all->items[i].standing.is_revoked)
            continue;
        emit_object(out, NULL);
        emit_amendment(out, &all->items[i], clock_steady_us());
        emit_object_end(out);
    }
    emit_list_end(out);
    return true;
}
