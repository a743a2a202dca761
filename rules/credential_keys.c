/* Declares the keys of a credential, and of the source of its secret. */
#include "rules/keys.h"

static const char source_fix[] = "write one of {env: NAME}, {file: PATH} and {command: [PROGRAM, ARGUMENT…]}";

/* Headers that route or frame a request, which a secret must not be able to rewrite. */
static const char *const reserved_headers[] = {"Host", "Content-Length", "Transfer-Encoding",  "Connection", "Upgrade",
                                               "TE",   "Keep-Alive",     "Proxy-Authorization"};

static bool has_only(struct span text, struct span punctuation)
{
    for (size_t i = 0; i < text.len; i++)
        if (!ascii_is_letter(text.ptr[i]) && !ascii_is_digit(text.ptr[i]) && !span_has_byte(punctuation, text.ptr[i]))
            return false;
    return true;
}

static bool parse_variable(struct loader *loader, const struct node *value, void *field)
{
    return key_parse_string(loader, value, field) && loader_check_variable(loader, value, span_trim(value->text));
}

/* For a name that goes into requests or records as it stands. */
static bool parse_word(struct loader *loader, const struct node *value, void *field)
{
    enum { WORD_MAX_BYTES = 64 };
    struct span text = span_trim(value->text);
    if (text.len > WORD_MAX_BYTES || !has_only(text, SPAN("-_.")))
        return loader_fail(loader, value, "use letters, digits, '-', '_' and '.'",
                           "expected one word of at most %d bytes", WORD_MAX_BYTES);
    return key_parse_string(loader, value, field);
}

static bool parse_file(struct loader *loader, const struct node *value, void *field)
{
    struct span path;
    if (!loader_text(loader, value, &path))
        return false;
    *(const char **)field = loader_path(loader, path);
    return true;
}

static bool parse_command(struct loader *loader, const struct node *value, void *field)
{
    struct string_list *command = field;
    if (value->kind != NODE_LIST || !value->count)
        return loader_fail(loader, value, "write it as [gh, auth, token]; no shell is involved",
                           "a command is a list of its words");
    *command = (struct string_list){arena_alloc(loader->arena, value->count + 1, sizeof(char *)), value->count};
    for (size_t i = 0; i < value->count; i++) {
        const struct node *word = value->items[i];
        if (i && word->kind == NODE_TEXT)
            command->items[i] = arena_copy(loader->arena, word->text).ptr;
        else if (!(span_has_byte(word->text, '/') ? parse_file : key_parse_string)(loader, word, &command->items[i]))
            return false;
    }
    return true;
}

static bool parse_pointer(struct loader *loader, const struct node *value, void *field)
{
    return key_parse_string(loader, value, field) &&
           (span_starts_with(span_trim(value->text), SPAN("/")) ||
            loader_fail(loader, value, "write it as /auth/token", "a JSON pointer starts with /"));
}

#define SOURCE_FIELD(member) offsetof(struct secret_source, member)

static const struct key source_keys[] = {
    {"env", parse_variable, SOURCE_FIELD(env), .help = "The host's variable that holds the secret."},
    {"file", parse_file, SOURCE_FIELD(file), .help = "The file that holds the secret."},
    {"command", parse_command, SOURCE_FIELD(command), .help = "The command that prints the secret."},
    {"json", parse_pointer, SOURCE_FIELD(json), .help = "A JSON pointer to the field that holds the secret."},
};

static const struct section source_section = {"under a credential's secret:", source_keys, COUNT(source_keys)};

static bool parse_source(struct loader *loader, const struct node *value, void *field)
{
    struct secret_source *source = field;
    if (value->kind != NODE_MAP)
        return loader_fail(loader, value, source_fix, "a policy says where a secret is kept, and never holds it");
    *source = (struct secret_source){.place = loader_place(loader, value)};
    if (!section_parse(loader, &source_section, value, source))
        return false;
    source->kind = source->env ? SECRET_FROM_ENV : source->file ? SECRET_FROM_FILE : SECRET_FROM_COMMAND;
    return !!source->env + !!source->file + !!source->command.count == 1 ||
           loader_fail(loader, value, source_fix, "a secret needs exactly one source");
}

static bool add_header(struct loader *loader, const struct node *value, void *field)
{
    struct string_list *headers = field;
    for (size_t i = 0; i < COUNT(reserved_headers); i++)
        if (span_equal_nocase(span_trim(value->text), span_view_string(reserved_headers[i])))
            return loader_fail(loader, value, "name the header in which the service expects its key",
                               "%s cannot carry a credential", reserved_headers[i]);
    if (span_ends_with(span_trim(value->text), SPAN(".")))
        return loader_fail(loader, value, "remove the dot", "a header's name does not end with a dot");
    return parse_word(loader, value, ARENA_PUSH(loader->arena, headers->items, headers->count));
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

#define FIELD(member) offsetof(struct policy_credential, member)

static const struct key keys[] = {
    {"secret", parse_source, FIELD(secret), .section = &source_section, .help = "Where the secret is kept."},
    {"env", parse_variable, FIELD(env), .help = "The variable that holds the placeholder inside the sandbox."},
    {"header", add_header, FIELD(headers), .is_list = true, .help = "The headers in which the placeholder is swapped."},
    {"query", parse_word, FIELD(query), .help = "The query parameter in which the placeholder is swapped."},
    {"always", parse_template, FIELD(always), .help = "The header's value on every request in scope."},
    {"scope", add_scope, FIELD(scope), .section = &allow_section, .is_list = true,
     .help = "The requests that may carry the secret."},
    {"foreign", add_foreign, FIELD(foreign), .is_list = true,
     .help = "The requests that may carry someone else's key."},
    {"rate", key_parse_rate, FIELD(rate), .help = "How often the secret may be used."},
    {"budget", NULL, FIELD(budget), .section = &budget_section, .help = "How much it may be used in all."},
    {"optional", key_parse_bool, FIELD(is_optional), .help = "Leave the credential out if its secret is absent."},
    {"placeholder", parse_word, FIELD(placeholder), .help = "The placeholder's prefix, or jwt."},
};

const struct section credential_section = {"under a credential's name", keys, COUNT(keys)};

/* The key that makes a credential one of each kind. */
static const char *const kind_keys[] = {
    [CREDENTIAL_SECRET] = "secret",
};

static bool set_kind(struct loader *loader, const struct node *map, struct policy_credential *credential, bool is_new)
{
    size_t count = 0;
    for (size_t kind = 0; kind < COUNT(kind_keys); kind++)
        if (node_find(map, kind_keys[kind])) {
            credential->kind = kind;
            count++;
        }
    return count == 1 || (count == 0 && !is_new) ||
           loader_fail(loader, map, "add one, such as secret: {env: NAME}",
                       "credential \"%s\" needs exactly one secret", credential->name);
}

/* A name that a preset has used goes on with that credential. */
static bool parse_credential(struct loader *loader, const struct node *name_node, const struct node *map)
{
    struct policy *policy = loader->policy;
    const char *name = "";
    if (!parse_word(loader, name_node, &name))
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
    return section_parse(loader, &credential_section, map, credential) && set_kind(loader, map, credential, is_new);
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

static bool complete(struct policy *policy, struct policy_credential *credential, struct error *error)
{
    if (!credential->headers.count && !credential->query)
        *ARENA_PUSH(&policy->arena, credential->headers.items, credential->headers.count) = "Authorization";
    /* One that needs no placeholder leaves the variable to one that does. */
    if (!credential->env && !find_by_variable(policy, credential->secret.env, credential))
        credential->env = credential->secret.env;

    if (!credential->scope.count)
        return error_set(error, "list the requests that may carry it, as in scope: [POST api.example.com/v1/**]",
                         "has no scope");
    if (credential->always && !credential->headers.count)
        return error_set(error, "add header: NAME", "\"always\" sets a header, and none is named");
    if (!credential->env && !credential->always)
        return error_set(error, "add env: NAME, or always: \"Bearer {secret}\"", "has no variable for its placeholder");
    const struct policy_credential *rival = find_by_variable(policy, credential->env, credential);
    if (rival)
        return error_set(error, "give one of them another env, or use a preset's name to adjust its credential",
                         "%s also holds the placeholder of \"%s\" (%s)", credential->env, rival->name, rival->place);
    return true;
}

bool credentials_complete(struct policy *policy, struct error *error)
{
    for (size_t i = 0; i < policy->credential_count; i++)
        if (!policy->credentials[i].env && !policy->credentials[i].always)
            policy->credentials[i].env = policy->credentials[i].secret.env;
    /* From the last, so that a clash is blamed on the policy rather than on a preset. */
    for (size_t i = policy->credential_count; i--;)
        if (!complete(policy, &policy->credentials[i], error))
            return error_wrap(error, "%s: credential \"%s\"", policy->credentials[i].place,
                              policy->credentials[i].name);
    return true;
}
