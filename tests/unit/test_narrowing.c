/* Narrowing a seeded random policy never lets through a lookup, a connection or a request that it refused before. */
#include <stdlib.h>

#include "tests/unit/policy_text.h"

enum { POLICIES = 150, RULES = 5, QUESTIONS = 40 };

/* A policy's lists, each as the items of a YAML list. */
struct draft {
    const char *mode, *allow, *deny, *ask;
};

/* Ports 22 and 993 are the relayed ones, since a port that is both opened and relayed is an error. */
static const char *make_rule(unsigned *seed, struct arena *arena)
{
    static const char *const methods[] = {"", "", "GET ", "POST,PUT ", "WS "};
    static const char *const schemes[] = {"", "", "http://"};
    static const char *const hosts[] = {"a.com", "x.a.com", "*.a.com", "*", "192.0.2.1"};
    static const char *const paths[] = {"", "", "/a", "/a/**", "/*/b", "/A*"};
    const char *host = PICK(seed, hosts), *method = PICK(seed, methods), *scheme = PICK(seed, schemes);
    if (rand_r(seed) % 4)
        return arena_printf(arena, "'%s%s%s%s'", method, scheme, host, PICK(seed, paths)).ptr;
    bool is_tcp = rand_r(seed) % 2;
    return arena_printf(arena, "'%s://%s:%d'", is_tcp ? "tcp" : "passthrough", host, is_tcp ? 22 : 993).ptr;
}

static const char *make_question(unsigned *seed, struct arena *arena)
{
    static const char *const methods[] = {"GET", "HEAD", "POST", "WS"};
    static const char *const schemes[] = {"https", "http"};
    static const char *const hosts[] = {"a.com", "x.a.com", "b.org", "192.0.2.1"};
    static const char *const ports[] = {"", "", "", ":22", ":993"};
    static const char *const paths[] = {"/", "/a", "/a?q=1", "/A/", "/a/b?q=2", "/a/../c/b", "/c/..%2fa"};
    const char *method = PICK(seed, methods), *scheme = PICK(seed, schemes), *host = PICK(seed, hosts);
    const char *port = PICK(seed, ports);
    return arena_printf(arena, "%s %s://%s%s%s", method, scheme, host, port, PICK(seed, paths)).ptr;
}

static const char *with(const char *list, const char *item, struct arena *arena)
{
    return arena_printf(arena, "%s, %s", item, list).ptr;
}

static struct draft add_a_denial(struct draft draft, unsigned *seed, struct arena *arena)
{
    draft.deny = with(draft.deny, make_rule(seed, arena), arena);
    return draft;
}

static struct draft add_a_denial_of_a_query(struct draft draft, UNUSED unsigned *seed, struct arena *arena)
{
    draft.deny = with(draft.deny, "{rule: '*.com', query: {q: 1}}", arena);
    return draft;
}

static struct draft add_an_approval(struct draft draft, unsigned *seed, struct arena *arena)
{
    static const char *const rules[] = {"'GET *'", "a.com/a/**", "'http://*.a.com'"};
    /* What is asked about needs no allow rule, so it counts as refused here, as it is until a person agrees. */
    draft.ask = with(draft.ask, PICK(seed, rules), arena);
    return draft;
}

static struct draft drop_an_allowance(struct draft draft, UNUSED unsigned *seed, UNUSED struct arena *arena)
{
    draft.allow = strstr(draft.allow, ", ") + 2;
    draft.mode = "enforce";
    return draft;
}

static const struct row {
    const char *behaviour;
    struct draft (*narrow)(struct draft draft, unsigned *seed, struct arena *arena);
    bool may_open_connections;
} rows[] = {
    {"a_deny_rule_never_allows_more", .narrow = add_a_denial},
    {"a_deny_rule_with_a_query_never_allows_more", .narrow = add_a_denial_of_a_query},
    {"an_ask_rule_never_allows_more_unasked", add_an_approval, .may_open_connections = true},
    {"dropping_a_rule_never_allows_more", .narrow = drop_an_allowance},
};

static struct policy *load_draft(struct draft draft, struct arena *arena)
{
    struct span text = arena_printf(arena, "mode: %s\nallow: [%s]\ndeny: [%s]\nask: [%s]\n", draft.mode, draft.allow,
                                    draft.deny, draft.ask);
    return load_text(text.ptr);
}

enum { PASSES_REQUEST = 1, PASSES_NAME = 2, PASSES_CONNECTION = 4, RELAYS_UNSEEN = 8 };

static unsigned find_passes(const struct policy *policy, const struct question *question)
{
    enum treatment treatment = decide_connection(policy, &question->host, question->request.port, &(struct verdict){0});
    return (verdict_on(policy, question).reason ? 0 : PASSES_REQUEST) |
           (decide_name(policy, &question->host).reason ? 0 : PASSES_NAME) |
           (treatment == TREATMENT_DENY ? 0 : PASSES_CONNECTION) |
           (treatment_relays(treatment, SCHEME_HTTPS) ? RELAYS_UNSEEN : 0);
}

static struct draft make_draft(unsigned *seed, struct arena *arena)
{
    struct draft draft = {rand_r(seed) % 4 ? "enforce" : "observe", "", make_rule(seed, arena), "c.net"};
    for (int i = 0; i < RULES; i++)
        draft.allow = with(draft.allow, make_rule(seed, arena), arena);
    return draft;
}

static void check_row(void **state)
{
    const struct row *row = *state;
    unsigned guarded = row->may_open_connections ? PASSES_REQUEST | RELAYS_UNSEEN : ~0U;
    size_t narrowed_count = 0;
    for (unsigned number = 0; number < POLICIES; number++) {
        CLEANUP(arena_free) struct arena arena = {0};
        unsigned seed = number;
        struct draft draft = make_draft(&seed, &arena);
        CLEANUP(policy_free) struct policy *wide = load_draft(draft, &arena);
        CLEANUP(policy_free) struct policy *narrow = load_draft(row->narrow(draft, &seed, &arena), &arena);
        for (int i = 0; i < QUESTIONS; i++) {
            const char *text = make_question(&seed, &arena);
            struct question question;
            assert_true(question_parse(span_view_string(text), &arena, &question, &(struct error){0}));
            unsigned before = find_passes(wide, &question), after = find_passes(narrow, &question);
            if (after & ~before & guarded)
                fail_msg("policy %u: %s went from %u to %u", number, text, before, after);
            narrowed_count += before & ~after & PASSES_REQUEST;
        }
    }
    /* The property would mean little if the narrowing never bit. */
    assert_true(narrowed_count > 30);
}

int main(void)
{
    return RUN_ROWS(rows, check_row);
}
