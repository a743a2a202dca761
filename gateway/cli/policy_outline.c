#include "gateway/cli/policy_outline.h"

#include <inttypes.h>

#include "base/reason.h"
#include "rules/receiver.h"

static json_t *describe_rules(const struct rule_list *rules)
{
    json_t *list = json_array();
    for (size_t i = 0; i < rules->count; i++)
        json_array_append_new(list, outline_rule(&rules->items[i]));
    return list;
}

/* A command's arguments are left out, since they may hold a secret. */
static json_t *describe_source(const struct secret_source *source)
{
    const char *program = source->command.count ? source->command.items[0] : NULL;
    return json_pack("{s:o, s:o, s:o, s:o, s:o*, s:o*}", "env", outline_string(source->env), "file",
                     outline_string(source->file), "command", outline_string(program), "json",
                     outline_string(source->json), "ttl",
                     source->ttl_us ? json_sprintf("%" PRIu64 "s", source->ttl_us / 1000 / 1000) : NULL, "else",
                     source->next ? describe_source(source->next) : NULL);
}

static json_t *describe_kind(const struct policy_credential *credential)
{
    const struct kind_settings *settings = &credential->settings;
    if (credential->kind == CREDENTIAL_SECRET)
        return describe_source(&settings->sources[PART_SECRET]);
    json_t *sources = json_array(), *parameters = json_object();
    for (size_t i = 0; i < PART_COUNT; i++)
        if (settings->sources[i].place)
            json_array_append_new(sources, describe_source(&settings->sources[i]));
    for (size_t i = 0; i < settings->parameters.count; i++)
        json_object_set_new(parameters, settings->parameters.items[i].name,
                            outline_string(settings->parameters.items[i].value));
    return json_pack("{s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "sources", sources, "services",
                     outline_strings(&settings->services), "regions", outline_strings(&settings->regions), "url",
                     outline_string(settings->url.text), "id", outline_string(settings->client_id), "installation",
                     outline_string(settings->installation_id), "subject", outline_string(settings->subject), "scopes",
                     outline_strings(&settings->scopes), "repositories", outline_strings(&settings->repositories),
                     credential->kind == CREDENTIAL_GITHUB_APP ? "permissions" : "parameters", parameters);
}

static json_t *describe_credential(const struct policy_credential *credential)
{
    json_t *object = json_pack("{s:o, s:b, s:o, s:o, s:o, s:o, s:b}", credential_kind_name(credential->kind),
                               describe_kind(credential), "optional", credential->is_optional, "stands-in-for",
                               outline_string(credential->stands_in_for), "env", outline_string(credential->env),
                               "header", outline_strings(&credential->headers), "query",
                               outline_string(credential->query), "always", credential->always != NULL);
    outline_add_limits(object, credential);
    json_object_set_new(object, "scope", describe_rules(&credential->scope));
    json_object_set_new(object, "foreign", describe_rules(&credential->foreign));
    return object;
}

static json_t *describe_endpoint(const union endpoint *endpoint)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    struct address address = endpoint_address(endpoint);
    struct host host = host_from_address(&address);
    host_append_authority(&text, &host, endpoint_port(endpoint));
    return outline_span(buffer_view(&text));
}

static json_t *describe_range(const struct address_range *range)
{
    char text[ADDRESS_TEXT_BYTES];
    unsigned mapped_bits = address_is_ipv4(&range->first) ? 96 : 0;
    return json_sprintf("%s/%u", address_format(&range->first, text).ptr, range->prefix_bits - mapped_bits);
}

static json_t *describe_pin(const struct pinned_host *pin)
{
    char text[ADDRESS_TEXT_BYTES];
    json_t *addresses = json_array();
    for (size_t i = 0; i < pin->address_count; i++)
        json_array_append_new(addresses, outline_span(address_format(&pin->addresses[i], text)));
    return addresses;
}

/* Without its login. */
static json_t *describe_proxy(const char *url)
{
    const char *login_end = url ? strrchr(url, '@') : NULL;
    return login_end ? json_sprintf("http://%s", login_end + 1) : outline_string(url && !url[0] ? "none" : url);
}

static json_t *describe_upstream(const struct policy_upstream *upstream)
{
    json_t *ca = json_array(), *dns = json_array(), *hosts = json_object(), *ranges = json_array();
    for (size_t i = 0; i < upstream->ca_count; i++)
        json_array_append_new(ca, outline_string(upstream->ca[i].path));
    for (size_t i = 0; i < upstream->names.dns_count; i++)
        json_array_append_new(dns, describe_endpoint(&upstream->names.dns[i]));
    for (size_t i = 0; i < upstream->names.host_count; i++)
        json_object_set_new(hosts, upstream->names.hosts[i].host.text, describe_pin(&upstream->names.hosts[i]));
    for (size_t i = 0; i < upstream->names.private_range_count; i++)
        json_array_append_new(ranges, describe_range(&upstream->names.private_ranges[i]));
    return json_pack("{s:o, s:o, s:o, s:o, s:o}", "ca", ca, "dns", dns, "hosts", hosts, "private", ranges, "proxy",
                     describe_proxy(upstream->proxy));
}

static json_t *describe_limits(const struct policy_sandbox *sandbox, const struct policy_sandbox *usual)
{
    json_t *limits = json_object();
    for (size_t kind = 0; kind < LIMIT_COUNT; kind++) {
        CLEANUP(buffer_free) struct buffer text = {0};
        uint64_t amount = sandbox->limits[kind];
        if (amount == usual->limits[kind])
            continue;
        if (amount == POLICY_NO_LIMIT)
            buffer_append_string(&text, "none");
        else
            limit_append_amount(&text, kind, amount);
        json_object_set_new(limits, limit_traits[kind].name, outline_span(buffer_view(&text)));
    }
    return limits;
}

/* With a "!" before each of the usual ones that is taken out, as a policy would write it. */
static json_t *describe_paths(const struct string_list *paths, const struct string_list *usual)
{
    json_t *changes = json_array();
    for (size_t i = 0; i < usual->count; i++)
        if (usual->items[i][0] != '!' && !span_is_among(span_view_string(usual->items[i]), paths->items, paths->count))
            json_array_append_new(changes, json_sprintf("!%s", usual->items[i]));
    for (size_t i = 0; i < paths->count; i++)
        if (!span_is_among(span_view_string(paths->items[i]), usual->items, usual->count))
            json_array_append_new(changes, outline_string(paths->items[i]));
    return changes;
}

/* Adds the keys that have defaults, as far as they differ from those. */
static json_t *add_departures(const struct policy_sandbox *sandbox, json_t *description)
{
    CLEANUP(policy_free) struct policy *plain = NULL;
    if (!policy_load(&(struct policy_input){0}, &plain, &(struct error){0}))
        return description;
    const struct policy_sandbox *usual = &plain->sandbox;
    bool has_usual_addresses = address_equal(&sandbox->addresses.first, &usual->addresses.first) &&
                               sandbox->addresses.prefix_bits == usual->addresses.prefix_bits;
    json_object_update_new(description,
                           json_pack("{s:o, s:o, s:b, s:o?, s:o}", "hide", describe_paths(&sandbox->hide, &usual->hide),
                                     "protect", describe_paths(&sandbox->protect, &usual->protect), "nested",
                                     sandbox->allows_nesting, "addresses",
                                     has_usual_addresses ? NULL : describe_range(&sandbox->addresses), "limits",
                                     describe_limits(sandbox, usual)));
    return description;
}

/* Variables' values are left out, since they may be secrets. */
static json_t *describe_sandbox(const struct policy_sandbox *sandbox)
{
    json_t *mounts = json_array(), *env = json_array(), *publish = json_array();
    for (const struct policy_mount *mount = sandbox->mounts; json_array_size(mounts) < sandbox->mount_count; mount++)
        json_array_append_new(mounts,
                              json_pack("{s:o, s:o, s:s}", "source", outline_string(mount->source), "target",
                                        outline_string(mount->target), "mode", policy_mount_mode_name(mount->mode)));
    for (size_t i = 0; i < sandbox->env_count; i++)
        json_array_append_new(env, outline_string(sandbox->env[i].name));
    for (size_t i = 0; i < sandbox->publish_count; i++)
        json_array_append_new(publish, json_sprintf("%u:%u", sandbox->publish[i].host_port, sandbox->publish[i].port));
    json_t *tools = json_array(), *files = json_array();
    for (size_t i = 0; i < sandbox->tool_count; i++)
        json_array_append_new(tools, outline_string(sandbox->tools[i].name));
    for (size_t i = 0; i < sandbox->file_count; i++)
        json_array_append_new(files, outline_string(sandbox->files[i].path));
    json_t *description =
        json_pack("{s:b, s:o, s:o, s:o, s:o, s:o, s:o}", "no-workdir", !sandbox->has_workdir, "tools", tools, "home",
                  outline_string(sandbox->home), "files", files, "mounts", mounts, "env", env, "publish", publish);
    return add_departures(sandbox, description);
}

/* A URL's path and a command's arguments are left out, since they may hold a secret. */
static json_t *describe_receiver(const struct receiver *receiver)
{
    CLEANUP(arena_free) struct arena arena = {0};
    struct service_url url = {0};
    const char *target = receiver->command.count ? receiver->command.items[0] : receiver->syslog.socket;
    if (receiver->url.text &&
        receiver_parse_url(receiver, span_view_string(receiver->url.text), &arena, &url, &(struct error){0}))
        target = url.host.text;
    return json_pack("{s:o, s:s*, s:s}", receiver_kind_name(receiver->kind),
                     receiver->url.source.place ? describe_source(&receiver->url.source)
                                                : outline_string(target ? target : receiver->syslog.host.text),
                     "format", receiver->kind == RECEIVER_WEBHOOK ? alert_format_name(receiver->format) : NULL,
                     receiver->wants_all ? "events" : "severity",
                     receiver->wants_all ? "all" : severity_name(receiver->least));
}

static json_t *add_alerts(const struct policy *policy, json_t *description)
{
    json_t *receivers = json_array(), *reasons = json_array();
    for (size_t i = 0; i < policy->receiver_count; i++)
        json_array_append_new(receivers, describe_receiver(&policy->receivers[i]));
    for (uint32_t rest = policy->stop_reasons; rest; rest &= rest - 1)
        json_array_append_new(reasons, json_string(reason_name(__builtin_ctz(rest))));
    json_object_set_new(description, "alerts", receivers);
    json_object_set_new(description, "stop-on", reasons);
    return description;
}

json_t *policy_outline(const struct policy *policy)
{
    json_t *uses = json_array(), *credentials = json_object();
    for (size_t i = 0; i < policy->use_count; i++) {
        const struct policy_use *use = &policy->uses[i];
        json_array_append_new(uses, use->parameter ? json_sprintf("%s=%s", use->name, use->parameter)
                                                   : json_string(use->name));
    }
    for (size_t i = 0; i < policy->credential_count; i++)
        json_object_set_new(credentials, policy->credentials[i].name, describe_credential(&policy->credentials[i]));
    json_t *description = json_pack(
        "{s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "use", uses, "allow", describe_rules(&policy->allow), "deny",
        describe_rules(&policy->deny), "ask", describe_rules(&policy->ask), "guards", describe_rules(&policy->guards),
        "credentials", credentials, "relays", outline_strings(&policy->relays), "upstream",
        describe_upstream(&policy->upstream), "sandbox", describe_sandbox(&policy->sandbox));
    return add_alerts(policy, description);
}
