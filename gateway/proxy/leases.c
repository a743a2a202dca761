#include "gateway/proxy/leases.h"

#include "base/clock.h"
#include "base/memory.h"
#include "gateway/net/tls_context.h"
#include "gateway/proxy/keeper_link.h"
#include "gateway/proxy/proxy.h"

struct leases {
    struct proxy *proxy;
    uint64_t asked; /* credentials for which the keeper has yet to answer */
    TAILQ_HEAD(waiters, lease_waiter) waiters;
    SSL_CTX *tls[POLICY_MAX_CREDENTIALS];
};

static bool load_certificate(struct leases *leases, size_t index, const struct lease *lease, struct error *error)
{
    CLEANUP(identity_free) struct identity identity = {0};
    SSL_CTX *context;
    if (!identity_load(secret_expose(lease->parts[PART_IDENTITY]), secret_expose(lease->parts[PART_SECRET]), &identity,
                       error) ||
        !tls_client_context_with_identity(dialer_tls(&leases->proxy->dialer), &identity, &context, error))
        return false;
    SSL_CTX_free(leases->tls[index]);
    leases->tls[index] = context;
    return true;
}

static bool accept_lease(struct leases *leases, size_t index, const struct lease *lease, struct error *error)
{
    struct keyring *keyring = leases->proxy->keyring;
    if (leases->tls[index] && !lease_has_same_secrets(lease, keyring_lease(keyring, index)) &&
        !load_certificate(leases, index, lease, error))
        return false;
    keyring_renew(keyring, index, lease);
    return true;
}

void leases_cancel(struct leases *leases, struct lease_waiter *waiter)
{
    if (waiter->missing)
        TAILQ_REMOVE(&leases->waiters, waiter, in_leases);
    waiter->missing = 0;
}

/* A waiter takes the new lease even if that has run out on its way, or a slow server would keep it waiting for ever. */
static void wake(struct leases *leases, uint64_t credential, const struct error *failure)
{
    struct lease_waiter *next = TAILQ_FIRST(&leases->waiters);
    for (struct lease_waiter *waiter; (waiter = next);) {
        next = TAILQ_NEXT(waiter, in_leases);
        if (waiter->missing == credential || (failure && waiter->missing & credential)) {
            leases_cancel(leases, waiter);
            waiter->done(waiter, failure);
        } else {
            waiter->missing &= ~credential;
        }
    }
}

void leases_hear(struct leases *leases, struct parcel *parcel)
{
    const struct policy *policy = leases->proxy->policy;
    size_t index = parcel_number_up_to(parcel, policy->credential_count - 1);
    struct error error;
    bool is_good = false;
    if (parcel->type == PROXY_LEASE) {
        CLEANUP(lease_free) struct lease lease = lease_unpack(parcel);
        is_good = accept_lease(leases, index, &lease, &error);
    } else {
        parcel_error(parcel, &error);
    }
    if (!is_good)
        error_wrap(&error, "cannot renew the credential '%s'", policy->credentials[index].name);
    leases->asked &= ~(UINT64_C(1) << index);
    wake(leases, UINT64_C(1) << index, is_good ? NULL : &error);
}

bool leases_new(struct proxy *proxy, struct leases **out, struct error *error)
{
    struct leases *leases = *out = memory_new(sizeof *leases);
    leases->proxy = proxy;
    TAILQ_INIT(&leases->waiters);
    for (size_t i = 0; i < proxy->policy->credential_count; i++) {
        const struct policy_credential *credential = &proxy->policy->credentials[i];
        const struct lease *lease = keyring_lease(proxy->keyring, i);
        if (credential->kind == CREDENTIAL_CLIENT_CERT && lease->parts[PART_IDENTITY] &&
            !load_certificate(leases, i, lease, error))
            return error_wrap(error, "%s: credential %s", credential->place, credential->name);
    }
    return true;
}

static void ask(struct leases *leases, size_t index)
{
    if (leases->asked & UINT64_C(1) << index)
        return;
    leases->asked |= UINT64_C(1) << index;
    CLEANUP(parcel_free) struct parcel parcel = {.type = PROXY_LEASE_WANTED};
    parcel_add_number(&parcel, index);
    /* A renewal is traffic that the request causes, so the request goes on record first. */
    journal_flush(&leases->proxy->journal);
    keeper_link_tell(leases->proxy->journal.keeper, &parcel);
}

bool leases_check(struct leases *leases, uint64_t credentials, struct lease_waiter *waiter)
{
    for (; credentials; credentials &= credentials - 1) {
        size_t index = __builtin_ctzll(credentials);
        const struct lease *lease = keyring_lease(leases->proxy->keyring, index);
        uint64_t now_us = lease->renew_us == LEASE_NEVER ? 0 : clock_steady_us();
        if (now_us >= lease->renew_us)
            ask(leases, index);
        if (now_us >= lease->end_us)
            waiter->missing |= UINT64_C(1) << index;
    }
    if (waiter->missing)
        TAILQ_INSERT_TAIL(&leases->waiters, waiter, in_leases);
    return !waiter->missing;
}

SSL_CTX *leases_tls(const struct leases *leases, uint64_t credentials)
{
    for (; credentials; credentials &= credentials - 1)
        if (leases->tls[__builtin_ctzll(credentials)])
            return leases->tls[__builtin_ctzll(credentials)];
    return NULL;
}
