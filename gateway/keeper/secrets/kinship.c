#include "gateway/keeper/secrets/kinship.h"

static bool texts_agree(const char *a, const char *b)
{
    return span_equal(span_view_string(a), span_view_string(b));
}

static bool lists_agree(const struct string_list *a, const struct string_list *b)
{
    bool is_same = a->count == b->count;
    for (size_t i = 0; is_same && i < a->count; i++)
        is_same = texts_agree(a->items[i], b->items[i]);
    return is_same;
}

static bool pairs_agree(const struct pair_list *a, const struct pair_list *b)
{
    bool is_same = a->count == b->count;
    for (size_t i = 0; is_same && i < a->count; i++)
        is_same = texts_agree(a->items[i].name, b->items[i].name) && texts_agree(a->items[i].value, b->items[i].value);
    return is_same;
}

static bool settings_agree(const struct kind_settings *a, const struct kind_settings *b)
{
    return a->has_process == b->has_process && a->sends_secret_in_body == b->sends_secret_in_body &&
           texts_agree(a->url.text, b->url.text) && texts_agree(a->client_id, b->client_id) &&
           texts_agree(a->subject, b->subject) && texts_agree(a->installation_id, b->installation_id) &&
           lists_agree(&a->scopes, &b->scopes) && lists_agree(&a->repositories, &b->repositories) &&
           pairs_agree(&a->parameters, &b->parameters);
}

static bool sources_agree(const struct secret_source *a, const struct secret_source *b)
{
    return secret_sources_have_one_origin(a, b) && texts_agree(a->json, b->json) && a->ttl_us == b->ttl_us;
}

static bool pins_agree(const struct pinned_host *a, const struct pinned_host *b)
{
    return span_equal(host_view(&a->host), host_view(&b->host)) && address_equal(a->addresses, b->addresses);
}

/* One policy may lead a name to a server for tests, and the other to the real one. */
static bool ways_agree(const struct renewal *a, const struct renewal *b)
{
    const struct upstream_names *ours = a->names, *theirs = b->names;
    bool is_same = span_equal(a->access->proxy, b->access->proxy) && ours->host_count == theirs->host_count &&
                   ours->dns_count == theirs->dns_count;
    for (size_t i = 0; is_same && i < ours->host_count; i++)
        is_same = pins_agree(&ours->hosts[i], &theirs->hosts[i]);
    for (size_t i = 0; is_same && i < ours->dns_count; i++) {
        struct address one = endpoint_address(&ours->dns[i]), other = endpoint_address(&theirs->dns[i]);
        is_same = address_equal(&one, &other);
    }
    return is_same;
}

bool kin_are_twins(struct kin a, struct kin b)
{
    const struct policy_credential *one = a.renewal->credential, *other = b.renewal->credential;
    bool is_same = one->kind == other->kind && settings_agree(&one->settings, &other->settings);
    for (size_t i = 0; is_same && i < PART_COUNT; i++)
        is_same = sources_agree(&a.stock->sources[i], &b.stock->sources[i]) &&
                  span_equal(secret_expose(a.stock->parts[i]), secret_expose(b.stock->parts[i]));
    return is_same && ways_agree(a.renewal, b.renewal);
}

bool kin_share_token_source(struct kin a, struct kin b)
{
    const struct policy_credential *one = a.renewal->credential, *other = b.renewal->credential;
    return one->kind == CREDENTIAL_OAUTH2 && other->kind == CREDENTIAL_OAUTH2 && a.stock->parts[PART_TOKEN] &&
           texts_agree(one->settings.url.text, other->settings.url.text) &&
           sources_agree(&a.stock->sources[PART_TOKEN], &b.stock->sources[PART_TOKEN]);
}
