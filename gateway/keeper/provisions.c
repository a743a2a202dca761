#include "gateway/keeper/provisions.h"

#include <stdlib.h>

#include "base/file.h"
#include "gateway/credentials/placeholder.h"
#include "gateway/keeper/environment.h"

enum { ROOTS_MAX_BYTES = 4 << 20 };

/* The next task will read this file too. */
static bool hold_file(struct view *view, const char *path, struct error *error)
{
    struct route route = view_trace(view, path);
    view_hold(view, route.end);
    return view_check_links(view, &route, error);
}

static bool read_roots(const struct policy_upstream *upstream, struct view *view, struct upstream_access *access,
                       struct error *error)
{
    CLEANUP(buffer_free) struct buffer all = {0};
    for (const struct policy_path *file = upstream->ca; file < upstream->ca + upstream->ca_count; file++) {
        CLEANUP(buffer_free) struct buffer text = {0};
        const char *path = caller_expand(view->caller, file->path, view->arena);
        if (!hold_file(view, path, error) || !file_read(path, ROOTS_MAX_BYTES, &text, error))
            return error_wrap(error, "%s", file->place);
        struct span pem = buffer_view(&text);
        span_drop_prefix(&pem, SPAN("\xef\xbb\xbf"));
        if (!span_contains(pem, SPAN("CERTIFICATE-----")))
            return error_set(error, "if it is in DER, convert it: openssl x509 -inform der -in FILE -out FILE.pem",
                             "%s: %s holds no PEM certificate", file->place, path);
        /* These texts can end up in the sandbox's trust store. */
        if (span_contains(pem, SPAN("PRIVATE KEY-----")))
            return error_set(error, "name a file with the certificates alone", "%s: %s holds a private key",
                             file->place, path);
        buffer_append(&all, pem);
        buffer_append_byte(&all, '\n');
    }
    access->extra_roots = arena_copy(view->arena, buffer_view(&all));
    return true;
}

/* As in curl, the name in lower case wins. */
static struct span proxy_variable(const char *lower, const char *upper)
{
    struct span value = span_trim(span_view_string(getenv(lower)));
    return value.len ? value : span_trim(span_view_string(getenv(upper)));
}

bool provisions_find_access(const struct policy_upstream *upstream, struct view *view, struct upstream_access *out,
                            struct error *error)
{
    out->proxy = upstream->proxy ? span_view_string(upstream->proxy) : proxy_variable("https_proxy", "HTTPS_PROXY");
    out->no_proxy = upstream->proxy ? SPAN("") : proxy_variable("no_proxy", "NO_PROXY");
    return read_roots(upstream, view, out, error);
}

static bool listen_on_loopback(uint16_t port, int *out, struct error *error)
{
    struct address loopback = address_from_ipv4(INADDR_LOOPBACK);
    union endpoint endpoint = endpoint_make(&loopback, port);
    *out = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (*out < 0 || setsockopt(*out, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(*out, &endpoint.any, endpoint_size(&endpoint)) < 0 || listen(*out, SOMAXCONN) < 0)
        return error_set_errno(error, "pick a free port of the host, above 1023, with HOSTPORT:PORT",
                               "cannot listen on 127.0.0.1:%u", port);
    return true;
}

static bool publish_ports(const struct task_order *order, struct proxy_start *start, struct error *error)
{
    const struct policy_sandbox *sandbox = &order->policy->sandbox;
    if (sandbox->publish_count > PROXY_MAX_PUBLISHED)
        return error_set(error, "publish fewer", "%s: a task can publish at most %d ports",
                         sandbox->publish[PROXY_MAX_PUBLISHED].place, PROXY_MAX_PUBLISHED);
    start->published = arena_alloc(order->view->arena, sandbox->publish_count, sizeof *start->published);
    for (size_t i = 0; i < sandbox->publish_count; i++) {
        const struct policy_publish *wanted = &sandbox->publish[i];
        bool is_overridden = false;
        for (size_t later = i + 1; later < sandbox->publish_count; later++)
            is_overridden |= sandbox->publish[later].host_port == wanted->host_port;
        if (is_overridden)
            continue;
        struct proxy_published *published = &start->published[start->published_count++];
        published->port = wanted->port;
        if (!listen_on_loopback(wanted->host_port, &published->listener, error))
            return error_wrap(error, "%s", wanted->place);
    }
    return true;
}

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

static bool check_kept_out(const struct task_order *order, const struct string_list *environment,
                           const struct sought *sought, struct error *error)
{
    const char *variable = find_holder(environment, sought);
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

static struct span make_placeholder(const struct policy_credential *credential, const struct lease *lease,
                                    const struct home *home, struct arena *arena)
{
    struct placeholder_noise noise = home_noise(home, credential->name);
    if (credential->kind == CREDENTIAL_AWS)
        return placeholder_new_aws_key_id(noise, arena);
    return placeholder_new(span_view_string(credential->placeholder), lease->parts[PART_SECRET], noise, arena);
}

static size_t find_principal(const struct policy *policy, const struct policy_credential *stand_in)
{
    size_t index = 0;
    while (strcmp(policy->credentials[index].name, stand_in->stands_in_for) != 0)
        index++;
    return index;
}

static bool blame_both(const struct policy *policy, const struct policy_credential *stand_in, struct error *error)
{
    const char *variable = policy->credentials[find_principal(policy, stand_in)].settings.sources[PART_SECRET].env;
    if (variable)
        error_set_fix(error, "export %s=…, or log in on the host so that %s has its secret", variable, stand_in->name);
    return error_wrap(error, "credential %s has no secret, nor has its stand-in", stand_in->stands_in_for);
}

static bool fetch_credentials(struct event_base *events, const struct task_order *order, struct provisions *out,
                              struct error *error)
{
    struct arena *arena = order->view->arena;
    CLEANUP(secret_answers_free) struct secret_answers answers = {0};
    out->start.credential_count = order->policy->credential_count;
    out->start.credentials = arena_alloc(arena, out->start.credential_count, sizeof *out->start.credentials);
    for (size_t i = 0; i < out->start.credential_count; i++) {
        const struct policy_credential *credential = &order->policy->credentials[i];
        struct proxy_credential *fetched = &out->start.credentials[i];
        if (!secret_source_check_files(credential, order->view, error))
            return false;
        if (credential->stands_in_for && out->start.credentials[find_principal(order->policy, credential)].is_present)
            continue;
        struct renewal renewal = {credential, order->view, &order->policy->upstream.names, &out->start.upstream};
        enum secret_finding finding = supply_open(events, &renewal, &answers, order->view, &out->supplies[i], error);
        if (finding == SECRET_ABSENT && (credential->is_optional || credential->has_stand_in))
            continue;
        if (finding == SECRET_ABSENT && credential->stands_in_for)
            return blame_both(order->policy, credential, error);
        if (finding != SECRET_FOUND)
            return false;
        if (!check_kept_out(order, &out->environment, &(struct sought){out->supplies[i], .env = credential->env},
                            error))
            return error_wrap(error, "%s: credential %s", credential->place, credential->name);
        fetched->is_present = true;
        fetched->lease = lease_copy(supply_lease(out->supplies[i]));
        fetched->placeholder = make_placeholder(credential, &fetched->lease, &out->workspace.home, arena);
    }
    environment_add_placeholders(&out->environment, order, out->start.credentials);
    workspace_fill(&out->workspace, order, out->start.credentials);
    return true;
}

static bool prepare_alerts(const struct task_order *order, struct provisions *out, struct error *error)
{
    if (!alerts_prepare(&out->alerts, &(struct sink_setting){order->policy, order->view, &out->start.upstream}, error))
        return false;
    for (size_t i = 0; i < out->alerts.count; i++) {
        const struct sink *sink = &out->alerts.sinks[i];
        for (size_t k = 0; k < sink->secret_count; k++)
            if (!check_kept_out(order, &out->environment, &(struct sought){.secret = sink->secrets[k].secret}, error))
                return error_wrap(error, "%s: %s", sink->secrets[k].place, receiver_kind_name(sink->receiver->kind));
    }
    return true;
}

bool provisions_gather(struct event_base *events, const struct task_order *order, struct provisions *out,
                       struct error *error)
{
    if (order->input->path && !hold_file(order->view, order->input->path, error))
        return error_wrap(error, "--policy");
    out->environment = environment_make(order);
    return workspace_open(order, &out->workspace, error) &&
           provisions_find_access(&order->policy->upstream, order->view, &out->start.upstream, error) &&
           fetch_credentials(events, order, out, error) && prepare_alerts(order, out, error) &&
           publish_ports(order, &out->start, error);
}

void provisions_release(struct provisions *provisions)
{
    for (size_t i = 0; i < provisions->start.credential_count; i++)
        lease_free(&provisions->start.credentials[i].lease);
    for (size_t i = 0; i < provisions->start.published_count; i++)
        fd_close(&provisions->start.published[i].listener);
}

void provisions_free(struct provisions *provisions)
{
    provisions_release(provisions);
    workspace_close(&provisions->workspace);
    for (size_t i = 0; i < COUNT(provisions->supplies); i++)
        supply_close(&provisions->supplies[i]);
}
