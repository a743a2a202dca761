#include "gateway/credentials/keyring.h"

#include "base/clock.h"
#include "base/memory.h"
#include "gateway/credentials/aws.h"
#include "gateway/credentials/carrier.h"
#include "gateway/credentials/held_key.h"
#include "gateway/credentials/placeholder.h"
#include "gateway/credentials/scrub_history.h"

/* Beside a key as the user, services ask for no password or a word such as "x-oauth-basic". */
enum { FILLER_PASSWORD_MAX_BYTES = 16 };

#define NO_CREDENTIAL SIZE_MAX

struct keyring {
    const struct policy *policy;
    struct carrier_names names;
    struct held_key keys[POLICY_MAX_CREDENTIALS];
    uint64_t present, always, signers, certificates; /* sets of credentials */
    struct scrub_history history;
    struct arena arena;
};

static uint64_t bit(size_t index)
{
    return UINT64_C(1) << index;
}

static size_t first_of(uint64_t set)
{
    return (size_t)__builtin_ctzll(set);
}

struct keyring *keyring_new(const struct policy *policy)
{
    struct keyring *keyring = memory_new(sizeof *keyring);
    keyring->policy = policy;
    keyring->names = carrier_names_new(policy, &keyring->arena);
    keyring->history.patterns = scrub_patterns_new();
    return keyring;
}

void keyring_renew(struct keyring *keyring, size_t index, const struct lease *lease)
{
    held_key_renew(&keyring->keys[index], keyring->policy->credentials[index].always, lease);
    if (!(keyring->certificates & bit(index)))
        scrub_history_add_lease(&keyring->history, index, lease);
}

void keyring_set(struct keyring *keyring, size_t index, struct span placeholder, const struct lease *lease)
{
    const struct policy_credential *credential = &keyring->policy->credentials[index];
    keyring->keys[index].placeholder = arena_copy(&keyring->arena, placeholder);
    keyring->present |= bit(index);
    keyring->always |= credential->always ? bit(index) : 0;
    keyring->signers |= credential->kind == CREDENTIAL_AWS ? bit(index) : 0;
    keyring->certificates |= credential->kind == CREDENTIAL_CLIENT_CERT ? bit(index) : 0;
    keyring_renew(keyring, index, lease);
}

const struct lease *keyring_lease(const struct keyring *keyring, size_t index)
{
    return &keyring->keys[index].lease;
}

/* The credentials that keep other people's keys out of this request. An absent one does too, since its scope
 * still allows. */
static uint64_t guards_of(const struct verdict *verdict)
{
    return verdict->on_host & verdict->foreign_exempt ? 0 : verdict->on_host;
}

static size_t owner_of(const struct keyring *keyring, struct span placeholder)
{
    for (uint64_t rest = placeholder.len ? keyring->present : 0; rest; rest &= rest - 1)
        if (span_equal(keyring->keys[first_of(rest)].placeholder, placeholder))
            return first_of(rest);
    return NO_CREDENTIAL;
}

/* The credential whose placeholder is the carrier's key, provided that the carrier is one of that credential's own. */
static size_t presented_in(const struct keyring *keyring, const struct carrier *carrier, struct span key)
{
    size_t owner = owner_of(keyring, key);
    if (owner == NO_CREDENTIAL)
        return NO_CREDENTIAL;
    if (carrier->is_signature)
        return keyring->signers & bit(owner) && carrier->spelling.len ? owner : NO_CREDENTIAL;
    const struct policy_credential *credential = &keyring->policy->credentials[owner];
    if (!carrier->field)
        return credential->query && span_equal(carrier->spelling, span_view_string(credential->query)) ? owner
                                                                                                       : NO_CREDENTIAL;
    for (size_t i = 0; i < credential->headers.count; i++)
        if (span_equal_nocase(carrier->spelling, span_view_string(credential->headers.items[i])))
            return owner;
    return NO_CREDENTIAL;
}

static struct span always_header(const struct keyring *keyring, size_t index)
{
    return span_view_string(keyring->policy->credentials[index].headers.items[0]);
}

static bool sets_header(const struct keyring *keyring, uint64_t setters, struct span name)
{
    for (; setters; setters &= setters - 1)
        if (span_equal_nocase(always_header(keyring, first_of(setters)), name))
            return true;
    return false;
}

/* The `always` credentials in scope. Of two that set one header, the policy's first is taken. */
static uint64_t setters_of(const struct keyring *keyring, const struct verdict *verdict)
{
    uint64_t setters = 0;
    for (uint64_t rest = verdict->in_scope & keyring->always; rest; rest &= rest - 1)
        if (!sets_header(keyring, setters, always_header(keyring, first_of(rest))))
            setters |= bit(first_of(rest));
    return setters;
}

/* What an unset variable leaves of "Bearer $KEY", or the scrubber of a key in a URL that the client was sent to. */
static bool is_no_key(struct span text)
{
    size_t stars = 0;
    while (stars < text.len && text.ptr[stars] == '*')
        stars++;
    return stars == text.len || span_equal_nocase(text, SPAN("Bearer")) || span_equal_nocase(text, SPAN("Token"));
}

static bool is_foreign(const struct keyring *keyring, const struct carrier *carrier)
{
    /* The rest of a signature is free text, which is replaced only where lychgate signs anew. */
    if (carrier->is_signature)
        return carrier->raw_value.len > 0 && presented_in(keyring, carrier, carrier->keys[0]) == NO_CREDENTIAL;
    bool is_first_ours = owner_of(keyring, carrier->keys[0]) != NO_CREDENTIAL;
    if (carrier->key_count == 1)
        return !is_first_ours && !is_no_key(carrier->raw_value);
    /* Servers differ in which half of Basic they take for the key, so the half that is not ours must not be one. */
    if (owner_of(keyring, carrier->keys[1]) != NO_CREDENTIAL)
        return !is_first_ours && placeholder_resembles_key(carrier->keys[0]);
    return !is_first_ours || carrier->keys[1].len > FILLER_PASSWORD_MAX_BYTES;
}

struct fault {
    enum reason reason;
    size_t credential;
    const struct carrier_name *name;
};

static void note_fault(struct fault *worst, struct fault fault)
{
    if (worst->reason == REASON_NONE || fault.reason < worst->reason)
        *worst = fault;
}

static struct keyring_finding explain(const struct keyring *keyring, struct fault fault, struct arena *arena)
{
    const char *credential = keyring->policy->credentials[fault.credential].name;
    const char *carrier = arena_printf(arena, "the %.*s %s", SPAN_ARG(fault.name->text),
                                       fault.name->is_parameter ? "parameter" : "header")
                              .ptr;
    struct span text;
    if (fault.reason == REASON_MALFORMED)
        text = arena_printf(arena, "%s is repeated, on a host of the credential \"%s\"", carrier, credential);
    else if (fault.reason == REASON_OUT_OF_SCOPE)
        text = arena_printf(arena,
                            "%s holds the placeholder of the credential \"%s\", whose `scope` does not cover "
                            "this request",
                            carrier, credential);
    else
        text = arena_printf(
            arena, "%s holds something other than a placeholder of this task, on a host of the credential \"%s\"",
            carrier, credential);
    return (struct keyring_finding){.reason = fault.reason, .credential = fault.credential, .explanation = text.ptr};
}

/* Adds what the kinds that do more than swap have to say about a request whose keys are in order. */
static struct keyring_finding examine_kinds(const struct keyring *keyring, const struct verdict *verdict, uint64_t used,
                                            const struct http_head *request, struct arena *arena)
{
    uint64_t certificates = verdict->in_scope & keyring->certificates, signers = used & keyring->signers;
    uint64_t guards = guards_of(verdict) & keyring->signers;
    bool is_foreign_form = guards && aws_may_hold_key_in_body(request, used != 0);
    /* A connection shows one certificate, so the policy's first is taken. */
    struct keyring_finding finding = {.used = used | (certificates & -certificates)};
    if (!signers && !is_foreign_form)
        return finding;

    finding.credential = finding.signer = first_of(signers ? signers : guards);
    const struct policy_credential *credential = &keyring->policy->credentials[finding.signer];
    struct sigv4_claim *claim = arena_alloc(arena, 1, sizeof *claim);
    struct error error = {.cause = "it posts a form, whose fields can hold someone else's key"};
    uint64_t now_s = clock_wall_us() / 1000 / 1000;
    finding.claim = claim;
    finding.reason = is_foreign_form ? REASON_FOREIGN_CREDENTIAL
                                     : aws_examine(&credential->settings, request, now_s, arena, claim, &error);
    if (finding.reason)
        finding.explanation = arena_printf(arena, "for the credential \"%s\": %s", credential->name, error.cause).ptr;
    return finding;
}

struct keyring_finding keyring_examine(const struct keyring *keyring, const struct verdict *verdict,
                                       const struct http_head *request, struct arena *arena)
{
    if (keyring->policy->credential_count == 0)
        return (struct keyring_finding){0};
    uint64_t guards = guards_of(verdict), setters = setters_of(keyring, verdict), used = setters;
    struct carriers carriers = carriers_find(&keyring->names, request, arena);
    bool *is_seen = arena_alloc(arena, keyring->names.count, sizeof *is_seen);
    struct fault worst = {0};
    for (size_t i = 0; i < carriers.count; i++) {
        const struct carrier *carrier = &carriers.items[i];
        bool is_replaced = carrier->field && sets_header(keyring, setters, carrier->spelling);
        for (size_t key = 0; key < carrier->key_count; key++) {
            size_t owner = presented_in(keyring, carrier, carrier->keys[key]);
            if (owner != NO_CREDENTIAL && !(verdict->in_scope & bit(owner)))
                note_fault(&worst, (struct fault){REASON_OUT_OF_SCOPE, owner, carrier->name});
            else if (owner != NO_CREDENTIAL && !is_replaced)
                used |= bit(owner);
        }
        uint64_t guarding = guards & carrier->name->guarded_for;
        if (guarding && is_seen[carrier->name - keyring->names.items])
            note_fault(&worst, (struct fault){REASON_MALFORMED, first_of(guarding), carrier->name});
        else if (guarding && !is_replaced && is_foreign(keyring, carrier))
            note_fault(&worst, (struct fault){REASON_FOREIGN_CREDENTIAL, first_of(guarding), carrier->name});
        is_seen[carrier->name - keyring->names.items] = true;
    }
    return worst.reason ? explain(keyring, worst, arena) : examine_kinds(keyring, verdict, used, request, arena);
}

static bool swap_keys(const struct keyring *keyring, uint64_t in_scope, struct carrier *carrier)
{
    bool is_changed = false;
    for (size_t key = 0; key < carrier->key_count; key++) {
        size_t owner = presented_in(keyring, carrier, carrier->keys[key]);
        if (owner != NO_CREDENTIAL && in_scope & bit(owner)) {
            carrier->keys[key] = secret_expose(keyring->keys[owner].lease.parts[PART_SECRET]);
            is_changed = true;
        }
    }
    return is_changed;
}

static void swap_placeholders(const struct keyring *keyring, uint64_t in_scope, struct http_head *request,
                              struct arena *arena)
{
    struct carriers carriers = carriers_find(&keyring->names, request, arena);
    CLEANUP(buffer_wipe) struct buffer target = {0};
    struct span rest = request->target;
    for (size_t i = 0; i < carriers.count; i++) {
        struct carrier *carrier = &carriers.items[i];
        if (!swap_keys(keyring, in_scope, carrier))
            continue;
        if (carrier->field) {
            carrier->field->value = carrier_encode(carrier, arena);
        } else {
            size_t offset = carrier->raw_value.ptr - rest.ptr;
            buffer_append(&target, span_first(rest, offset));
            buffer_append(&target, carrier_encode(carrier, arena));
            rest = span_skip(rest, offset + carrier->raw_value.len);
        }
    }
    if (buffer_size(&target)) {
        buffer_append(&target, rest);
        request->target = arena_copy(arena, buffer_view(&target));
    }
}

void keyring_inject(const struct keyring *keyring, const struct verdict *verdict, struct http_head *request,
                    struct arena *arena)
{
    /* A session cookie is a key too. Where a credential has that header, what is in it has been checked. */
    const struct carrier_name *cookie = carrier_names_find_header(&keyring->names, SPAN("Cookie"));
    if (guards_of(verdict) && !(cookie && cookie->guarded_for & guards_of(verdict)))
        http_fields_remove(&request->fields, SPAN("Cookie"));
    uint64_t swapped = verdict->in_scope & keyring->present & ~keyring->signers & ~keyring->certificates;
    if (swapped)
        swap_placeholders(keyring, swapped, request, arena);
    for (uint64_t rest = setters_of(keyring, verdict); rest; rest &= rest - 1)
        http_fields_set(&request->fields, arena, always_header(keyring, first_of(rest)),
                        arena_copy(arena, secret_expose(keyring->keys[first_of(rest)].always)));
}

void keyring_clean_trailers(const struct keyring *keyring, const struct verdict *verdict, struct http_fields *trailers)
{
    uint64_t guards = guards_of(verdict);
    if (!guards)
        return;
    http_fields_remove(trailers, SPAN("Cookie"));
    for (size_t i = 0; i < trailers->count;) {
        const struct carrier_name *name = carrier_names_find_header(&keyring->names, trailers->items[i].name);
        if (name && name->guarded_for & guards)
            http_fields_remove(trailers, trailers->items[i].name);
        else
            i++;
    }
}

const struct scrub_patterns *keyring_patterns(const struct keyring *keyring, const struct verdict *verdict)
{
    return (verdict->on_host | verdict->in_scope) & keyring->present & ~keyring->certificates
               ? keyring->history.patterns
               : NULL;
}

void keyring_free(struct keyring **keyring)
{
    if (!*keyring)
        return;
    for (size_t i = 0; i < COUNT((*keyring)->keys); i++)
        held_key_free(&(*keyring)->keys[i]);
    scrub_history_free(&(*keyring)->history);
    arena_free(&(*keyring)->arena);
    memory_free(keyring);
}
