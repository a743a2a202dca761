#include "gateway/keeper/workspace/git_remotes.h"

#include "base/map.h"
#include "base/text.h"
#include "gateway/keeper/guard/git_config.h"
#include "rules/decide.h"
#include "rules/method.h"

/* GitHub's apps need this one. For other tokens any will do. */
#define USER_NAME "x-access-token"

enum { SSH_PORT = 22 };

static const struct {
    const char *before, *after;
} ssh_spellings[] = {{"git@", ":"}, {"git@", ":/"}, {"ssh://git@", "/"}, {"ssh://git@", ":22/"}, {"ssh://", "/"}};

struct remotes {
    const struct policy *policy;
    struct arena *arena;
    struct buffer text;
    struct map done;
};

static void remotes_free(struct remotes *remotes)
{
    buffer_free(&remotes->text);
    map_free(&remotes->done);
}

static bool is_new(struct remotes *remotes, struct span key)
{
    bool is_known = map_get(&remotes->done, key);
    map_put(&remotes->done, key, remotes);
    return !is_known;
}

/* Every fetch and push begins with a GET of REPOSITORY/info/refs. Gives the whole segments that all such paths in the
 * rule start with. */
static bool find_repositories(const struct rule *rule, struct span *prefix)
{
    bool is_discovery = span_ends_with(rule->path, SPAN("/info/refs"));
    *prefix = span_first(rule->path, rule->path.len - (is_discovery ? strlen("info/refs") : 0));
    *prefix = span_first(*prefix, span_find_byte(*prefix, '*'));
    while (prefix->len && prefix->ptr[--prefix->len] != '/')
        continue;
    return rule->hosts.kind == HOST_SET_NAME && rule->methods & METHOD_GET &&
           (is_discovery || span_ends_with(rule->path, SPAN("/**")));
}

/* Unless the policy lets SSH through, which then is what the user wants. */
static void replace_ssh(struct remotes *remotes, struct span name, const char *origin)
{
    struct host host;
    if (!is_new(remotes, name) || !host_parse(name, &host, &(struct error){0}) ||
        decide_connection(remotes->policy, &host, SSH_PORT, &(struct verdict){0}) == TREATMENT_TCP)
        return;
    for (size_t i = 0; i < COUNT(ssh_spellings); i++)
        git_config_append_setting(
            &remotes->text, "url", arena_printf(remotes->arena, "%s/", origin).ptr, "insteadOf",
            arena_printf(remotes->arena, "%s%s%s", ssh_spellings[i].before, host.text, ssh_spellings[i].after).ptr);
}

/* For the scope's paths alone, since a placeholder that strays from them raises an alert. */
static void add_helper(struct remotes *remotes, struct span url, struct span placeholder)
{
    if (!is_new(remotes, url))
        return;
    CLEANUP(buffer_free) struct buffer helper = {0};
    buffer_append_string(&helper, "!printf 'username=" USER_NAME "\\npassword=%s\\n' ");
    text_append_shell_word(&helper, placeholder);
    /* git adds a word for what it wants, and reads the answer only to "get". */
    buffer_append_string(&helper, "; :");
    git_config_append_setting(&remotes->text, "credential", url.ptr, "helper", buffer_view_string(&helper));
}

static bool can_be_a_password(const struct policy_credential *credential)
{
    for (size_t i = 0; i < credential->headers.count && credential->kind != CREDENTIAL_AWS; i++)
        if (span_equal_nocase(span_view_string(credential->headers.items[i]), SPAN("Authorization")))
            return true;
    return false;
}

static const char *spell_origin(const struct rule *rule, struct arena *arena)
{
    const char *port =
        rule->port == scheme_default_port(rule->scheme) ? "" : arena_printf(arena, ":%u", rule->port).ptr;
    return arena_printf(arena, "%s://%.*s%s", scheme_name(rule->scheme), SPAN_ARG(rule->hosts.name), port).ptr;
}

struct span git_remotes_configure(const struct policy *policy, const struct span *placeholders, struct arena *arena)
{
    CLEANUP(remotes_free) struct remotes remotes = {.policy = policy, .arena = arena};
    for (size_t i = 0; i < policy->credential_count; i++) {
        const struct policy_credential *credential = &policy->credentials[i];
        for (size_t k = 0; k < credential->scope.count && can_be_a_password(credential); k++) {
            struct span prefix;
            if (!find_repositories(&credential->scope.items[k], &prefix))
                continue;
            const char *origin = spell_origin(&credential->scope.items[k], arena);
            replace_ssh(&remotes, credential->scope.items[k].hosts.name, origin);
            if (placeholders[i].len && !credential->always)
                add_helper(&remotes, arena_printf(arena, "%s%.*s", origin, SPAN_ARG(prefix)), placeholders[i]);
        }
    }
    return arena_copy(arena, buffer_view(&remotes.text));
}
