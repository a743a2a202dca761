#include "rules/kind_keys.h"

#include "rules/source_keys.h"

#define FIELD(member) offsetof(struct kind_settings, member)
#define SOURCE(part) FIELD(sources[part]), .section = &source_section

static bool add_word(struct loader *loader, const struct node *value, void *field)
{
    struct string_list *list = field;
    return key_parse_word(loader, value, ARENA_PUSH(loader->arena, list->items, list->count));
}

static bool parse_url(struct loader *loader, const struct node *value, void *field)
{
    struct span text;
    return loader_text(loader, value, &text) &&
           (service_url_parse(text, loader->arena, field, loader->error) || loader_blame(loader, value));
}

static bool parse_pairs(struct loader *loader, const struct node *value, void *field)
{
    struct pair_list *list = field;
    if (value->kind != NODE_MAP)
        return loader_fail(loader, value, "write them as {NAME: VALUE, …}", "expected names and values");
    for (size_t i = 0; i < value->count; i += 2) {
        struct string_pair *pair = ARENA_PUSH(loader->arena, list->items, list->count);
        if (!key_parse_word(loader, value->items[i], &pair->name) ||
            !key_parse_string(loader, value->items[i + 1], &pair->value))
            return false;
    }
    return true;
}

static bool require(bool is_given, const char *key, const char *example, struct error *error)
{
    if (is_given)
        return true;
    error_set(error, NULL, "has no %s", key);
    return error_set_fix(error, "add it, as in %s: %s", key, example);
}

static bool has_source(const struct policy_credential *credential, enum secret_part part)
{
    return credential->settings.sources[part].place != NULL;
}

static bool refuse_carriers(const struct policy_credential *credential, struct error *error)
{
    return !(credential->headers.count || credential->query || credential->always || credential->placeholder) ||
           error_set(error, "remove header, query, always and placeholder", "%s decides itself how it is sent",
                     credential_kind_name(credential->kind));
}

/* Where the service's own tools look, and what they expect to find. */
static void suggest_placeholder(struct policy_credential *credential, const char *variable, const char *prefix)
{
    if (!credential->env && !credential->always)
        credential->env = variable;
    if (!credential->placeholder)
        credential->placeholder = prefix;
}

static bool parse_aws_secret(struct loader *loader, const struct node *value, void *field)
{
    struct kind_settings *settings = field;
    struct secret_source *source = &settings->sources[PART_SECRET];
    if (source->place)
        return loader_fail(loader, value, "keep one of them",
                           "credential-process takes the place of secret-access-key");
    return (settings->has_process ? key_parse_document_command : key_parse_source)(loader, value, source);
}

static bool parse_aws_process(struct loader *loader, const struct node *value, void *field)
{
    ((struct kind_settings *)field)->has_process = true;
    return parse_aws_secret(loader, value, field);
}

static const struct key aws_keys[] = {
    {"access-key-id", key_parse_source, SOURCE(PART_IDENTITY), .help = "Where the key's id is kept."},
    {"secret-access-key", parse_aws_secret, .section = &source_section, .help = "Where the key's secret is kept."},
    {"session-token", key_parse_source, SOURCE(PART_TOKEN), .help = "Where a temporary key's token is kept."},
    {"credential-process", parse_aws_process, .help = "A command that prints all three, as AWS's tools expect."},
    {"services", add_word, FIELD(services), .is_list = true, .help = "The services that it may sign for."},
    {"regions", add_word, FIELD(regions), .is_list = true, .help = "The regions that it may sign for."},
};

const struct section aws_section = {"under a credential's aws:", aws_keys, COUNT(aws_keys)};

static bool complete_aws(struct policy_credential *credential, struct arena *arena, struct error *error)
{
    bool has_process = credential->settings.has_process, has_id = has_source(credential, PART_IDENTITY);
    if (has_process && (has_id || has_source(credential, PART_TOKEN)))
        return error_set(error, "remove access-key-id and session-token", "credential-process gives the whole key");
    if (!require(has_id || has_process, "access-key-id", "{env: AWS_ACCESS_KEY_ID}", error) ||
        !require(has_source(credential, PART_SECRET), "secret-access-key", "{env: AWS_SECRET_ACCESS_KEY}", error) ||
        !refuse_carriers(credential, error))
        return false;
    string_list_add(&credential->headers, "Authorization", arena);
    credential->query = AWS_PARAMETER;
    credential->env = credential->env ? credential->env : "AWS_" AWS_KEY_ID_SUFFIX;
    return span_ends_with(span_view_string(credential->env), SPAN(AWS_KEY_ID_SUFFIX)) ||
           error_set(error, "name it like BACKUP_" AWS_KEY_ID_SUFFIX ", and the other two variables follow",
                     "an AWS key's env ends with " AWS_KEY_ID_SUFFIX);
}

static bool parse_client_auth(struct loader *loader, const struct node *value, void *field)
{
    return loader_choose_either(loader, value, "basic", "body", field);
}

static const struct key oauth2_keys[] = {
    {"token-url", parse_url, FIELD(url), .help = "The token endpoint."},
    {"client-id", key_parse_string, FIELD(client_id), .help = "The client's id."},
    {"client-secret", key_parse_source, SOURCE(PART_SECRET), .help = "Where the client's secret is kept."},
    {"refresh-token", key_parse_source, SOURCE(PART_TOKEN), .help = "Where the refresh token is kept."},
    {"scopes", key_add_string, FIELD(scopes), .is_list = true, .help = "The OAuth scopes to ask for."},
    {"parameters", parse_pairs, FIELD(parameters), .help = "More fields for the token request, such as audience."},
    {"client-auth", parse_client_auth, FIELD(sends_secret_in_body), .help = "How the secret is sent: basic or body."},
};

const struct section oauth2_section = {"under a credential's oauth2:", oauth2_keys, COUNT(oauth2_keys)};

static bool complete_oauth2(struct policy_credential *credential, UNUSED struct arena *arena, struct error *error)
{
    return require(credential->settings.url.text, "token-url", "https://login.example.com/oauth/token", error) &&
           require(credential->settings.client_id, "client-id", "my-client", error) &&
           require(has_source(credential, PART_SECRET) || has_source(credential, PART_TOKEN), "client-secret",
                   "{env: CLIENT_SECRET}, or add refresh-token", error);
}

static bool add_repository(struct loader *loader, const struct node *value, void *field)
{
    if (span_has_byte(value->text, '/'))
        return loader_fail(loader, value, "write app for acme/app: the installation decides the owner",
                           "a repository is named without its owner here");
    return key_add_string(loader, value, field);
}

static const struct key github_app_keys[] = {
    {"app-id", key_parse_word, FIELD(client_id), .help = "The app's id, or its client id."},
    {"installation-id", key_parse_word, FIELD(installation_id), .help = "The number of the app's installation."},
    {"private-key", key_parse_document_source, SOURCE(PART_SECRET), .help = "Where the app's private key is kept."},
    {"repositories", add_repository, FIELD(repositories), .is_list = true, .help = "The token's repositories."},
    {"permissions", parse_pairs, FIELD(parameters), .help = "The token's permissions."},
    {"api-url", parse_url, FIELD(url), .help = "The root of the API, for GitHub Enterprise."},
};

const struct section github_app_section = {"under a credential's github-app:", github_app_keys, COUNT(github_app_keys)};

/* With no repository or no permission named, GitHub gives all that the installation has. */
static bool complete_github_app(struct policy_credential *credential, struct arena *arena, struct error *error)
{
    struct kind_settings *settings = &credential->settings;
    suggest_placeholder(credential, "GITHUB_TOKEN", "ghs_");
    return require(settings->client_id, "app-id", "123456", error) &&
           require(settings->installation_id, "installation-id", "7654321", error) &&
           require(has_source(credential, PART_SECRET), "private-key", "{file: app.pem}", error) &&
           require(settings->repositories.count, "repositories", "[app]", error) &&
           require(settings->parameters.count, "permissions", "{contents: read}", error) &&
           (settings->url.text || service_url_parse(SPAN("https://api.github.com"), arena, &settings->url, error));
}

static const struct key google_keys[] = {
    {"key", key_parse_document_source, SOURCE(PART_SECRET), .help = "Where the service account's JSON key is kept."},
    {"scopes", key_add_string, FIELD(scopes), .is_list = true, .help = "The OAuth scopes to ask for."},
    {"subject", key_parse_string, FIELD(subject), .help = "The user to act for, by domain-wide delegation."},
};

const struct section google_section = {"under a credential's google:", google_keys, COUNT(google_keys)};

static bool complete_google(struct policy_credential *credential, struct arena *arena, struct error *error)
{
    struct string_list *scopes = &credential->settings.scopes;
    if (!scopes->count)
        string_list_add(scopes, "https://www.googleapis.com/auth/cloud-platform", arena);
    suggest_placeholder(credential, "CLOUDSDK_AUTH_ACCESS_TOKEN", "ya29.");
    return require(has_source(credential, PART_SECRET), "key", "{file: service-account.json}", error);
}

static const struct key client_cert_keys[] = {
    {"cert", key_parse_document_source, SOURCE(PART_IDENTITY), .help = "Where the certificate and its chain are kept."},
    {"key", key_parse_document_source, SOURCE(PART_SECRET), .help = "Where its private key is kept, if elsewhere."},
};

const struct section client_cert_section = {"under a credential's client-cert:", client_cert_keys,
                                            COUNT(client_cert_keys)};

static bool complete_client_cert(struct policy_credential *credential, UNUSED struct arena *arena, struct error *error)
{
    struct secret_source *sources = credential->settings.sources;
    if (!has_source(credential, PART_SECRET))
        sources[PART_SECRET] = sources[PART_IDENTITY];
    for (size_t i = 0; i < credential->scope.count; i++)
        if (credential->scope.items[i].scheme != SCHEME_HTTPS)
            return error_set(error, "use https://", "scope \"%s\" has no TLS in which to show a certificate",
                             credential->scope.items[i].text);
    if (credential->env)
        return error_set(error, "remove env", "a certificate has no placeholder");
    return require(has_source(credential, PART_IDENTITY), "cert", "{file: client.pem}", error) &&
           refuse_carriers(credential, error);
}

const struct kind_row kind_rows[] = {
    [CREDENTIAL_SECRET] = {"secret", NULL},
    [CREDENTIAL_AWS] = {"aws", complete_aws},
    [CREDENTIAL_OAUTH2] = {"oauth2", complete_oauth2},
    [CREDENTIAL_GITHUB_APP] = {"github-app", complete_github_app},
    [CREDENTIAL_GOOGLE] = {"google", complete_google},
    [CREDENTIAL_CLIENT_CERT] = {"client-cert", complete_client_cert},
};

const size_t kind_row_count = COUNT(kind_rows);

const char *credential_kind_name(enum credential_kind kind)
{
    return kind_rows[kind].key;
}
