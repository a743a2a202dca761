#include "gateway/keeper/secrets/provisions.h"

#include "gateway/audit/digest.h"
#include "gateway/credentials/placeholder.h"

/* A credential's secrets, or else one of a receiver of alerts. */
struct sought {
    const struct supply *supply;
    const char *env; /* that holds its placeholder, or NULL */
    const struct secret *secret;
};

static bool shows_in(const struct sought *sought, struct span text)
{
    return sought->supply ? supply_shows_in(sought->supply, text) : span_contains(text, secret_expose(sought->secret));
}

static const char *find_holder(const struct string_list *texts, const struct sought *sought)
{
    for (size_t i = 0; i < texts->count; i++)
        if (shows_in(sought, span_view_string(texts->items[i])))
            return texts->items[i];
    return NULL;
}

/* The flags count as well as the command, since they reach the log. */
static bool is_on_command_line(const struct task_order *order, const struct sought *sought)
{
    const struct string_list others = {(const char *[]){order->name, order->audit}, 2};
    bool is_there =
        find_holder(&order->argv, sought) || find_holder(&order->labels, sought) || find_holder(&others, sought);
    for (size_t i = 0; i < order->input->setting_count; i++)
        is_there |= shows_in(sought, span_view_string(order->input->settings[i].value));
    return is_there;
}

static const struct policy_file *find_holding_file(const struct policy_sandbox *sandbox, const struct sought *sought)
{
    for (size_t i = 0; i < sandbox->file_count; i++)
        for (size_t k = 0; k < sandbox->files[i].piece_count; k++)
            if (shows_in(sought, sandbox->files[i].pieces[k].text))
                return &sandbox->files[i];
    return NULL;
}

static bool check_kept_out(const struct front *front, const struct sought *sought, struct error *error)
{
    const struct task_order *order = front->order;
    const char *variable = find_holder(&front->environment, sought);
    if (variable)
        return error_set(
            error,
            sought->supply ? "do not pass that variable in: the task gets a placeholder without being told to"
                           : "do not pass that variable in",
            "its secret is in the variable %.*s, which the task would see", (int)strcspn(variable, "="), variable);
    const struct policy_file *file = find_holding_file(&order->policy->sandbox, sought);
    if (file)
        return error_set(error, sought->supply ? "write {placeholder:NAME} in its place" : "take it out",
                         "its secret is in the text of %s, which the task would see", file->path);
    if (!is_on_command_line(order, sought))
        return true;
    error_set(error, "take it out: the gateway adds it", "its secret is on the command line, which the task would see");
    if (sought->env)
        error_set_fix(error, "let the sandbox's shell put in the placeholder, with single quotes: sh -c '… $%s …'",
                      sought->env);
    return false;
}

/* The same for one credential's name in each task with that seed, and fresh without one. */
static struct placeholder_noise make_noise(struct span seed, const char *credential)
{
    _Static_assert(PLACEHOLDER_NOISE_BYTES % CHAIN_HASH_BYTES == 0, "the noise is made of whole hashes");
    if (!seed.len)
        return placeholder_noise_new();
    struct placeholder_noise noise;
    for (size_t at = 0; at < sizeof noise.bytes; at += CHAIN_HASH_BYTES) {
        CLEANUP(buffer_free) struct buffer input = {0};
        buffer_printf(&input, "%zu %s ", at, credential);
        buffer_append(&input, seed);
        audit_digest(buffer_view(&input), noise.bytes + at);
    }
    return noise;
}

static struct span make_placeholder(const struct policy_credential *credential, const struct lease *lease,
                                    struct span seed, struct arena *arena)
{
    struct placeholder_noise noise = make_noise(seed, credential->name);
    if (credential->kind == CREDENTIAL_AWS)
        return placeholder_new_aws_key_id(noise, arena);
    return placeholder_new(span_view_string(credential->placeholder), lease->parts[PART_SECRET], noise, arena);
}

/* The gateway knows a request to AWS by its key's id, so the rest need only be there for an SDK to sign with. */
static void add_variables(struct string_list *variables, const struct policy_credential *credential,
                          const struct proxy_credential *lent, struct arena *arena)
{
    static const char *const suffixes[PART_COUNT] = {
        [PART_SECRET] = "SECRET_ACCESS_KEY", [PART_TOKEN] = "SESSION_TOKEN"};
    const char *name = credential->env;
    string_list_add(variables, arena_printf(arena, "%s=%s", name, lent->placeholder.ptr).ptr, arena);
    for (size_t i = 0; i < PART_COUNT && credential->kind == CREDENTIAL_AWS; i++) {
        if (!suffixes[i] || !lent->lease.parts[i])
            continue;
        int prefix_bytes = (int)(strlen(name) - strlen(AWS_KEY_ID_SUFFIX));
        struct span value = placeholder_new(SPAN(""), NULL, placeholder_noise_new(), arena);
        string_list_add(variables, arena_printf(arena, "%.*s%s=%s", prefix_bytes, name, suffixes[i], value.ptr).ptr,
                        arena);
    }
}

static bool lend_credentials(const struct front *front, struct provisions *out, struct handout *handout,
                             struct error *error)
{
    const struct policy *policy = front->order->policy;
    struct arena *arena = front->order->view->arena;
    out->start.credential_count = policy->credential_count;
    out->start.credentials = arena_alloc(arena, policy->credential_count, sizeof *out->start.credentials);
    handout->placeholders = arena_alloc(arena, policy->credential_count, sizeof *handout->placeholders);
    for (size_t i = 0; i < policy->credential_count; i++) {
        const struct policy_credential *credential = &policy->credentials[i];
        const struct supply *supply = out->secrets->supplies[i];
        if (!supply)
            continue;
        if (!check_kept_out(front, &(struct sought){supply, .env = credential->env}, error))
            return error_wrap(error, "%s: credential %s", credential->place, credential->name);
        struct proxy_credential *lent = &out->start.credentials[i];
        lent->is_present = true;
        lent->lease = lease_copy(supply_lease(supply));
        lent->placeholder = handout->placeholders[i] = make_placeholder(credential, &lent->lease, front->seed, arena);
        if (credential->env)
            add_variables(&handout->variables, credential, lent, arena);
    }
    return true;
}

static bool check_sinks(const struct front *front, const struct sinks *sinks, struct error *error)
{
    for (size_t i = 0; i < sinks->count; i++) {
        const struct sink *sink = &sinks->items[i];
        for (size_t k = 0; k < sink->secret_count; k++)
            if (!check_kept_out(front, &(struct sought){.secret = sink->secrets[k].secret}, error))
                return error_wrap(error, "%s: %s", sink->secrets[k].place, receiver_kind_name(sink->receiver->kind));
    }
    return true;
}

bool provisions_gather(const struct front *front, struct provisions *out, struct handout *handout, struct error *error)
{
    const struct task_order *order = front->order;
    if (order->input->path && !view_hold_file(order->view, order->input->path, error))
        return error_wrap(error, "--policy");
    out->secrets = order->secrets ? order->secrets : &out->own_secrets;
    CLEANUP(secret_answers_free) struct secret_answers answers = {0};
    if (!order->secrets && !secret_set_open(front->events, order->policy, &answers, order->view, out->secrets, error))
        return false;
    out->start.upstream = out->secrets->access;
    handout->extra_roots = out->secrets->access.extra_roots;
    front->outcome->was_shown_secret =
        !lend_credentials(front, out, handout, error) || !check_sinks(front, &out->secrets->sinks, error);
    return !front->outcome->was_shown_secret;
}

void provisions_release(struct provisions *provisions)
{
    for (size_t i = 0; i < provisions->start.credential_count; i++)
        lease_free(&provisions->start.credentials[i].lease);
}

void provisions_free(struct provisions *provisions)
{
    provisions_release(provisions);
    secret_set_close(&provisions->own_secrets);
}
