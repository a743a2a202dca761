/* Declares the keys of a credential. */
#include "rules/counter.h"
#include "rules/kind_keys.h"
#include "rules/source_keys.h"

/* Headers that route or frame a request, which a secret must not be able to rewrite. */
static const char *const reserved_headers[] = {"Host", "Content-Length", "Transfer-Encoding",  "Connection", "Upgrade",
                                               "TE",   "Keep-Alive",     "Proxy-Authorization"};

static bool add_header(struct loader *loader, const struct node *value, void *field)
{
    struct string_list *headers = field;
    for (size_t i = 0; i < COUNT(reserved_headers); i++)
        if (span_equal_nocase(span_trim(value->text), span_view_string(reserved_headers[i])))
            return loader_fail(loader, value, "name the header in which the service expects its key",
                               "%s cannot carry a credential", reserved_headers[i]);
    if (span_ends_with(span_trim(value->text), SPAN(".")))
        return loader_fail(loader, value, "remove the dot", "a header's name does not end with a dot");
    return key_parse_word(loader, value, ARENA_PUSH(loader->arena, headers->items, headers->count));
}

static bool parse_template(struct loader *loader, const struct node *value, void *field)
{
    static const char fix[] = "write \"Bearer {secret}\" or \"Basic {basic:USER}\", with the quotes";
    struct span before, inside, after, text = span_trim(value->text);
    for (size_t i = 0; i < text.len; i++)
        if (text.ptr[i] < ' ' || text.ptr[i] > '~')
            return loader_fail(loader, value, fix, "a header's value must be printable ASCII");
    span_split(text, '{', &before, &inside);
    bool is_closed = span_split(inside, '}', &inside, &after), is_basic = span_drop_prefix(&inside, SPAN("basic:"));
    if (!is_closed || span_has_byte(after, '{') ||
        (is_basic ? span_has_byte(inside, ':') : !span_equal(inside, SPAN("secret"))))
        return loader_fail(loader, value, fix, "the value needs exactly one {secret} or {basic:USER}");
    if (span_ends_with(before, SPAN("$")))
        return loader_fail(loader, value, fix, "the $ would be sent as part of the key");

    struct secret_template *template = arena_alloc(loader->arena, 1, sizeof *template);
    template->before = arena_copy(loader->arena, before).ptr;
    template->after = arena_copy(loader->arena, after).ptr;
    template->basic_user = is_basic ? arena_copy(loader->arena, inside).ptr : NULL;
    *(const struct secret_template **)field = template;
    return true;
}

static bool add_scope(struct loader *loader, const struct node *value, void *field)
{
    struct rule_list *scope = field;
    if (!key_add_rule(loader, value, RULE_SCOPE, scope))
        return false;
    const struct rule *rule = &scope->items[scope->count - 1];
    return rule->scheme == SCHEME_HTTPS || (rule->scheme == SCHEME_HTTP && host_set_is_loopback(&rule->hosts)) ||
           loader_fail(loader, value, "use https://, or http:// with localhost or a loopback address",
                       "scope \"%s\": a secret is sent only over TLS that lychgate has verified", rule->text);
}

static bool add_foreign(struct loader *loader, const struct node *value, void *field)
{
    return key_add_rule(loader, value, RULE_FOREIGN, field);
}

static bool parse_principal(struct loader *loader, const struct node *value, void *field)
{
    struct policy_credential *credential = field, *all = loader->policy->credentials;
    for (struct policy_credential *earlier = all; earlier < credential; earlier++)
        if (span_equal(span_trim(value->text), span_view_string(earlier->name))) {
            credential->stands_in_for = earlier->name;
            earlier->has_stand_in = true;
            return true;
        }
    return loader_fail(loader, value, "name a credential that is written above this one, or a preset's",
                       "no such credential to stand in for");
}

#define FIELD(member) offsetof(struct policy_credential, member)

static const struct key keys[] = {
    {"secret", key_parse_source, FIELD(settings.sources[PART_SECRET]), .section = &source_section,
     .help = "Where the secret is kept."},
    {"aws", .offset = FIELD(settings), .section = &aws_section, .help = "An AWS key, to sign requests with."},
    {"oauth2", .offset = FIELD(settings), .section = &oauth2_section, .help = "An OAuth 2.0 client."},
    {"github-app", .offset = FIELD(settings), .section = &github_app_section, .help = "A GitHub App's installation."},
    {"google", .offset = FIELD(settings), .section = &google_section, .help = "A Google service account."},
    {"client-cert", .offset = FIELD(settings), .section = &client_cert_section, .help = "A TLS client certificate."},
    {"env", key_parse_variable, FIELD(env), .help = "The variable that holds the placeholder inside the sandbox."},
    {"header", add_header, FIELD(headers), .is_list = true, .help = "The headers in which the placeholder is swapped."},
    {"query", key_parse_word, FIELD(query), .help = "The query parameter in which the placeholder is swapped."},
    {"always", parse_template, FIELD(always), .help = "The header's value on every request in scope."},
    {"scope", add_scope, FIELD(scope), .section = &allow_section, .is_list = true,
     .help = "The requests that may carry the secret."},
    {"foreign", add_foreign, FIELD(foreign), .is_list = true,
     .help = "The requests that may carry someone else's key."},
    {"rate", key_parse_rate, FIELD(rate), .help = "How often the secret may be used."},
    {"budget", NULL, FIELD(budget), .section = &budget_section, .help = "How much it may be used in all."},
    {"shared-rate", key_parse_rate, FIELD(shared.rate), .help = "How often all tasks together may use it."},
    {"shared-budget", NULL, FIELD(shared), .section = &shared_budget_section,
     .help = "How much all tasks together may use it."},
    {"shared-name", key_parse_word, FIELD(shared_name),
     .help = "The counter of those two; other policies that give this name share it."},
    {"optional", key_parse_bool, FIELD(is_optional), .help = "Leave the credential out if its secret is absent."},
    {"stands-in-for", parse_principal, 0,
     .help = "An earlier credential; this one is used only if that one's secret is absent."},
    {"placeholder", key_parse_word, FIELD(placeholder), .help = "The placeholder's prefix, or jwt."},
};

const struct section credential_section = {"under a credential's name", keys, COUNT(keys)};

/* A kind takes the place of the one that a preset gave, with all its settings. */
static bool parse_keys(struct loader *loader, const struct node *map, struct policy_credential *credential, bool is_new)
{
    const struct node *found = NULL;
    for (size_t kind = 0; kind < kind_row_count; kind++) {
        const struct node *value = node_find(map, kind_rows[kind].key);
        if (value && found)
            return loader_fail(loader, value, "make two credentials of it", "credential \"%s\" has both %s and %s",
                               credential->name, credential_kind_name(credential->kind), kind_rows[kind].key);
        if (value) {
            found = value;
            credential->kind = kind;
            credential->settings = (struct kind_settings){0};
        }
    }
    return section_parse(loader, &credential_section, map, credential) &&
           (found || !is_new ||
            loader_fail(loader, map, "add one, such as secret: {env: NAME}",
                        "credential \"%s\" needs exactly one secret", credential->name));
}

/* A name that a preset has used goes on with that credential. */
static bool parse_credential(struct loader *loader, const struct node *name_node, const struct node *map)
{
    struct policy *policy = loader->policy;
    const char *name = "";
    if (!key_parse_word(loader, name_node, &name))
        return false;
    size_t index = 0;
    while (index < policy->credential_count && strcmp(policy->credentials[index].name, name) != 0)
        index++;
    if (index == POLICY_MAX_CREDENTIALS)
        return loader_fail(loader, name_node, "split the task", "more than %d credentials", POLICY_MAX_CREDENTIALS);
    bool is_new = index == policy->credential_count;
    if (is_new)
        ARENA_PUSH(loader->arena, policy->credentials, policy->credential_count)->name = name;

    struct policy_credential *credential = &policy->credentials[index];
    credential->place = loader_place(loader, name_node);
    if (node_find(map, "header"))
        credential->headers.count = 0;
    /* Presets add up, while the policy's own scope is all that its author wants. */
    if (node_find(map, "scope") && !loader->is_preset)
        credential->scope.count = 0;
    struct secret_source *source = &credential->settings.sources[PART_SECRET], earlier = *source;
    if (!parse_keys(loader, map, credential, is_new))
        return false;
    if (loader->is_preset)
        secret_source_append(source, &earlier, loader->arena);
    return true;
}

bool key_parse_credentials(struct loader *loader, const struct node *value, UNUSED void *field)
{
    if (value->kind != NODE_MAP && value->kind != NODE_EMPTY)
        return loader_fail(loader, value, "write \"NAME:\" with no dash, and the credential's keys below it",
                           "expected the names of credentials");
    for (size_t i = 0; i < value->count; i += 2)
        if (!parse_credential(loader, value->items[i], value->items[i + 1]))
            return false;
    return true;
}

static const struct policy_credential *find_by_variable(const struct policy *policy, const char *variable,
                                                        const struct policy_credential *except)
{
    for (const struct policy_credential *other = policy->credentials;
         other < policy->credentials + policy->credential_count; other++)
        if (variable && other != except && other->env && strcmp(other->env, variable) == 0)
            return other;
    return NULL;
}

static const char *variable_of_secret(const struct policy_credential *credential)
{
    return credential->kind == CREDENTIAL_SECRET ? credential->settings.sources[PART_SECRET].env : NULL;
}

static bool check_shared(const struct policy_credential *credential, struct error *error)
{
    const struct shared_limits *shared = &credential->shared;
    for (enum budget_kind kind = 0; kind < SHARED_KINDS; kind++)
        if (shared->budget.most[kind] > SHARED_MAX_AMOUNT)
            return error_set(error, "write at most 2048T, or leave it out", "the shared budget of %s is too large",
                             budget_kind_name(kind));
    if (shared->period && !counter_is_needed(&(struct rate){0}, &shared->budget))
        return error_set(error, "add one, as in {requests: 1000, per: day}",
                         "shared-budget has a period and no amount");
    return !credential->shared_name || counter_is_needed(&shared->rate, &shared->budget) ||
           error_set(error, "add shared-rate or shared-budget", "has a shared-name and no limit to share");
}

static bool complete(struct policy *policy, struct policy_credential *credential, struct error *error)
{
    const struct kind_row *kind = &kind_rows[credential->kind];
    if (kind->complete && !kind->complete(credential, &policy->arena, error))
        return false;
    bool is_in_requests = credential->kind != CREDENTIAL_CLIENT_CERT;
    if (is_in_requests && !credential->headers.count && !credential->query)
        string_list_add(&credential->headers, "Authorization", &policy->arena);
    /* One that needs no placeholder leaves the variable to one that does, and claims none of a list's. */
    if (!credential->env && !credential->settings.sources[PART_SECRET].next &&
        !find_by_variable(policy, variable_of_secret(credential), credential))
        credential->env = variable_of_secret(credential);

    if (!credential->scope.count)
        return error_set(error, "list the requests that may carry it, as in scope: [POST api.example.com/v1/**]",
                         "has no scope");
    if (credential->always && !credential->headers.count)
        return error_set(error, "add header: NAME", "\"always\" sets a header, and none is named");
    if (is_in_requests && !credential->env && !credential->always && !credential->is_in_a_file)
        return error_set(error, "add env: NAME, or always: \"Bearer {secret}\"", "has no variable for its placeholder");
    const struct policy_credential *rival = find_by_variable(policy, credential->env, credential);
    if (rival)
        return error_set(error, "give one of them another env, or use a preset's name to adjust its credential",
                         "%s also holds the placeholder of \"%s\" (%s)", credential->env, rival->name, rival->place);
    return check_shared(credential, error);
}

bool credentials_complete(struct policy *policy, struct error *error)
{
    for (size_t i = 0; i < policy->credential_count; i++)
        if (!policy->credentials[i].env && !policy->credentials[i].always)
            policy->credentials[i].env = variable_of_secret(&policy->credentials[i]);
    /* From the last, so that a clash is blamed on the policy rather than on a preset. */
    for (size_t i = policy->credential_count; i--;)
        if (!complete(policy, &policy->credentials[i], error))
            return error_wrap(error, "%s: credential \"%s\"", policy->credentials[i].place,
                              policy->credentials[i].name);
    return true;
}
