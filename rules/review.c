#include "rules/review.h"

#include "rules/method.h"

/* Each of them is compared with every rule. */
enum { MAX_COMPARED_RULES = 1000 };

/* Anyone can get a name below these, and read what is sent to it. */
static const char *const shared_domains[] = {
    "amazonaws.com",
    "s3.amazonaws.com",
    "appspot.com",
    "azurewebsites.net",
    "blob.core.windows.net",
    "cloudfront.net",
    "cloudfunctions.net",
    "deno.dev",
    "firebaseapp.com",
    "firebaseio.com",
    "fly.dev",
    "github.io",
    "gitlab.io",
    "herokuapp.com",
    "hf.space",
    "netlify.app",
    "ngrok-free.app",
    "ngrok.io",
    "on.aws",
    "onrender.com",
    "pages.dev",
    "r2.dev",
    "readthedocs.io",
    "run.app",
    "storage.googleapis.com",
    "supabase.co",
    "trycloudflare.com",
    "vercel.app",
    "web.app",
    "workers.dev",
};

/* Many customers share these, and the path says whose data is meant. */
static const char *const shared_hosts[] = {
    "api.bitbucket.org", "api.github.com",         "api.telegram.org",   "bitbucket.org",      "content.dropboxapi.com",
    "discord.com",       "docs.google.com",        "gist.github.com",    "github.com",         "gitlab.com",
    "hooks.slack.com",   "huggingface.co",         "pastebin.com",       "s3.amazonaws.com",   "script.google.com",
    "slack.com",         "storage.googleapis.com", "uploads.github.com", "www.googleapis.com",
};

/* SSH, SMTP, SQL Server, MySQL, PostgreSQL, AMQP, Redis and MongoDB. */
static const uint16_t raw_ports[] = {22, 25, 587, 1433, 3306, 5432, 5672, 6379, 27017};

struct review {
    const struct policy *policy;
    struct arena *arena;
    struct string_list warnings;
    size_t compared_count;
};

static void warn(struct review *review, const struct rule *rule, const char *text)
{
    struct span warning = arena_printf(review->arena, "%s: \"%s\" %s", rule->place, rule->text, text);
    string_list_add(&review->warnings, warning.ptr, review->arena);
}

static bool is_below(struct span name, struct span parent)
{
    return name.len > parent.len && span_ends_with(name, parent) && name.ptr[name.len - parent.len - 1] == '.';
}

static bool hosts_cover(const struct host_set *wide, const struct host_set *narrow)
{
    if (wide->kind == HOST_SET_RANGE || narrow->kind == HOST_SET_RANGE)
        return wide->kind == narrow->kind && wide->range.prefix_bits <= narrow->range.prefix_bits &&
               address_range_contains(&wide->range, &narrow->range.first);
    if (wide->kind == narrow->kind && span_equal(wide->name, narrow->name))
        return true;
    return wide->kind == HOST_SET_BELOW &&
           (wide->name.len ? is_below(narrow->name, wide->name) : !host_set_is_localhost(narrow));
}

/* Says no where it cannot tell, as for a path that servers read in several ways. */
static bool path_covers(struct span wide, struct span narrow)
{
    if (span_equal(wide, narrow) || span_equal(wide, SPAN("/**")))
        return true;
    if (span_has_byte(narrow, '%') || span_contains(narrow, SPAN("/.")) || span_has_byte(narrow, '\\'))
        return false;
    for (bool has_wide = true, has_narrow = true; has_wide || has_narrow;) {
        if (span_equal(wide, SPAN("**")) || has_wide != has_narrow)
            return span_equal(wide, SPAN("**"));
        struct span outer, inner;
        has_wide = span_split(wide, '/', &outer, &wide);
        has_narrow = span_split(narrow, '/', &inner, &narrow);
        bool is_starred = span_equal(outer, SPAN("*")) && inner.len && !span_equal(inner, SPAN("**"));
        if (!is_starred && !span_equal(outer, inner))
            return false;
    }
    return true;
}

static bool covers(const struct rule *wide, const struct rule *narrow)
{
    return !wide->terms && !(narrow->methods & ~wide->methods) && (!wide->port || wide->port == narrow->port) &&
           (wide->scheme == SCHEME_ANY || wide->scheme == narrow->scheme) &&
           hosts_cover(&wide->hosts, &narrow->hosts) && path_covers(wide->path, narrow->path);
}

const struct rule *review_find_denying(const struct policy *policy, const struct rule *rule)
{
    for (size_t i = 0; i < policy->deny.count; i++)
        if (covers(&policy->deny.items[i], rule))
            return &policy->deny.items[i];
    return NULL;
}

/* Of two rules that cover each other, the later is the needless one. */
static bool find_shadow(struct review *review, const struct rule *rule, const struct rule_list *list,
                        const char *effect)
{
    for (size_t i = 0; i < list->count; i++) {
        const struct rule *other = &list->items[i];
        bool is_peer = other->role == rule->role && other->asks == rule->asks;
        bool is_twin = is_peer && other >= rule && covers(rule, other);
        bool changes_quiet = is_peer && other->is_quiet != rule->is_quiet;
        if (other != rule && covers(other, rule) && !is_twin && !changes_quiet) {
            warn(review, rule,
                 arena_printf(review->arena, "is shadowed: \"%s\" (%s) %s", other->text, other->place, effect).ptr);
            return true;
        }
    }
    return false;
}

static void check_shadows(struct review *review, const struct rule *rule)
{
    const struct policy *policy = review->policy;
    if (review->compared_count++ == MAX_COMPARED_RULES)
        warn(review, rule, "and the rules after it are too many to be checked for shadows");
    if (review->compared_count <= MAX_COMPARED_RULES && !find_shadow(review, rule, &policy->deny, "denies all of it") &&
        rule->role == RULE_ALLOW && !rule->terms)
        find_shadow(review, rule, &policy->allow, "allows all of it already");
}

static bool is_shared_hosting(struct span parent)
{
    for (size_t i = 0; i < COUNT(shared_domains); i++)
        if (span_equal(span_view_string(shared_domains[i]), parent) ||
            is_below(span_view_string(shared_domains[i]), parent))
            return true;
    bool is_regional = is_below(parent, SPAN("amazonaws.com")) &&
                       (span_starts_with(parent, SPAN("s3")) || span_starts_with(parent, SPAN("execute-api.")));
    return is_regional || !span_has_byte(parent, '.');
}

static void check_reach(struct review *review, const struct rule *rule)
{
    const struct host_set *hosts = &rule->hosts;
    bool is_whole_host = span_equal(rule->path, SPAN("/**")) && !rule->terms;
    bool is_shared = hosts->kind == HOST_SET_NAME && span_is_among(hosts->name, shared_hosts, COUNT(shared_hosts));
    bool is_every_address =
        hosts->kind == HOST_SET_RANGE && hosts->range.prefix_bits == (address_is_ipv4(&hosts->range.first) ? 96U : 0);
    if (is_every_address || (hosts->kind == HOST_SET_BELOW && !hosts->name.len))
        warn(review, rule,
             "reaches every host, an attacker's too, and even a GET carries data in its URL; name the hosts");
    else if (hosts->kind == HOST_SET_BELOW && is_shared_hosting(hosts->name))
        warn(review, rule, "reaches shared hosting, where anyone can get a name; name your own hosts");
    else if (is_shared && is_whole_host && rule->role == RULE_SCOPE)
        warn(review, rule, "lets the credential act on all of a host that many tenants share; name your own paths");
    else if (is_shared && is_whole_host && rule->methods & ~(METHOD_GET | METHOD_HEAD))
        warn(review, rule, "allows writes to all of a host that many tenants share; name your own paths");
}

static void check_spelling(struct review *review, const struct rule *rule)
{
    struct span text = span_view_string(rule->text);
    if (rule->role == RULE_DENY && span_ends_with(text, SPAN("/")))
        warn(review, rule, "matches that one path, and nothing below it; for all of them, end it with /**");
    for (size_t i = 0; rule->role != RULE_DENY && !scheme_is_relayed(rule->scheme) && i < COUNT(raw_ports); i++)
        if (rule->port == raw_ports[i])
            warn(review, rule, "allows only HTTP, on the usual port of another protocol; for that one, write tcp://");
}

static void check_rules(struct review *review, const struct rule_list *rules)
{
    for (size_t i = 0; i < rules->count; i++) {
        const struct rule *rule = &rules->items[i];
        if (span_starts_with(span_view_string(rule->place), SPAN("preset ")))
            continue;
        if (rule->role != RULE_DENY)
            check_reach(review, rule);
        check_spelling(review, rule);
        check_shadows(review, rule);
    }
}

struct string_list review_policy(const struct policy *policy, struct arena *arena)
{
    struct review review = {.policy = policy, .arena = arena};
    if (policy->is_observing)
        string_list_add(
            &review.warnings,
            "mode: observe lets HTTP through to every public name; use it only with code and input that you trust",
            arena);
    check_rules(&review, &policy->allow);
    for (size_t i = 0; i < policy->credential_count; i++)
        check_rules(&review, &policy->credentials[i].scope);
    check_rules(&review, &policy->ask);
    check_rules(&review, &policy->deny);
    return review.warnings;
}
