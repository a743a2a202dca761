#include "gateway/keeper/secrets/secret_set.h"

#include <stdlib.h>

#include "base/file.h"
#include "certs/pem.h"

enum { ROOTS_MAX_BYTES = 4 << 20 };

static bool read_roots(const struct policy_upstream *upstream, struct view *view, struct upstream_access *access,
                       struct error *error)
{
    CLEANUP(buffer_free) struct buffer all = {0};
    for (const struct policy_path *file = upstream->ca; file < upstream->ca + upstream->ca_count; file++) {
        CLEANUP(buffer_free) struct buffer text = {0};
        const char *path = caller_expand(view->caller, file->path, view->arena);
        if (!view_hold_file(view, path, error) || !file_read(path, ROOTS_MAX_BYTES, &text, error))
            return error_wrap(error, "%s", file->place);
        struct span pem = buffer_view(&text);
        if (!span_contains(pem, SPAN("CERTIFICATE-----")))
            return error_set(error, "if it is in DER, convert it: openssl x509 -inform der -in FILE -out FILE.pem",
                             "%s: %s holds no PEM certificate", file->place, path);
        /* These texts can end up in the sandbox's trust store. */
        if (span_contains(pem, SPAN("PRIVATE KEY-----")))
            return error_set(error, "name a file with the certificates alone", "%s: %s holds a private key",
                             file->place, path);
        pem_append_tidy(&all, pem);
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

bool secret_set_find_access(const struct policy_upstream *upstream, struct view *view, struct upstream_access *out,
                            struct error *error)
{
    out->proxy = upstream->proxy ? span_view_string(upstream->proxy) : proxy_variable("https_proxy", "HTTPS_PROXY");
    out->no_proxy = upstream->proxy ? SPAN("") : proxy_variable("no_proxy", "NO_PROXY");
    return read_roots(upstream, view, out, error);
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

bool secret_set_open(struct event_base *events, const struct policy *policy, struct secret_answers *answers,
                     struct view *view, struct secret_set *out, struct error *error)
{
    if (!secret_set_find_access(&policy->upstream, view, &out->access, error))
        return false;
    for (size_t i = 0; i < policy->credential_count; i++) {
        const struct policy_credential *credential = &policy->credentials[i];
        if (!secret_source_check_files(credential, view, error))
            return false;
        if (credential->stands_in_for && out->supplies[find_principal(policy, credential)])
            continue;
        struct renewal renewal = {credential, view, &policy->upstream.names, &out->access};
        enum secret_finding finding = supply_open(events, &renewal, answers, view, &out->supplies[i], error);
        if (finding == SECRET_ABSENT && (credential->is_optional || credential->has_stand_in))
            continue;
        if (finding == SECRET_ABSENT && credential->stands_in_for)
            return blame_both(policy, credential, error);
        if (finding != SECRET_FOUND)
            return false;
    }
    return sinks_prepare(&out->sinks, &(struct sink_setting){policy, view, &out->access, answers}, error);
}

void secret_set_join(struct secret_set *secrets, struct supplies *all)
{
    for (size_t i = 0; i < COUNT(secrets->supplies); i++)
        if (secrets->supplies[i])
            supply_join(secrets->supplies[i], all);
}

bool secret_set_is_busy(const struct secret_set *secrets)
{
    bool is_busy = false;
    for (size_t i = 0; i < COUNT(secrets->supplies); i++)
        is_busy |= secrets->supplies[i] && supply_is_busy(secrets->supplies[i]);
    return is_busy;
}

void secret_set_close(struct secret_set *secrets)
{
    for (size_t i = 0; i < COUNT(secrets->supplies); i++)
        supply_close(&secrets->supplies[i]);
    sinks_free(&secrets->sinks);
}
