#include "gateway/keeper/supply.h"

#include "base/clock.h"
#include "base/memory.h"
#include "gateway/keeper/errand.h"

enum {
    RETRY_US = 1000 * 1000,
    /* A file that is being written is empty or cut for a moment, and of two files one changes first. */
    FILE_GRACE_US = 2 * 1000 * 1000,
    FILE_RETRY_US = 100 * 1000,
    KEY_SAMPLE_BYTES = 60,
};

struct supply {
    struct event_base *events;
    struct renewal renewal;
    struct stock stock;
    struct lease first_reading; /* of the stock */
    struct lease lease;
    struct errand *errand;
    LIST_HEAD(, supply_waiter) waiters;

    struct error failure;
    uint64_t retry_us;     /* until then, `failure` is the answer */
    uint64_t grace_end_us; /* 0 while the files are in order */
};

enum secret_finding supply_open(struct event_base *events, const struct renewal *renewal,
                                struct secret_answers *answers, struct view *view, struct supply **out,
                                struct error *error)
{
    const struct policy_credential *credential = renewal->credential;
    struct supply *supply = *out = memory_new(sizeof *supply);
    supply->events = events;
    supply->renewal = *renewal;
    enum secret_finding finding = stock_fill(&supply->stock, credential, answers, view, error);
    if (finding == SECRET_FOUND && !renewal_begin(renewal, &supply->stock, &supply->lease, error)) {
        error_wrap(error, "%s: credential %s", credential->place, credential->name);
        finding = SECRET_FAULTY;
    }
    if (finding != SECRET_FOUND)
        supply_close(out);
    for (size_t i = 0; finding == SECRET_FOUND && i < PART_COUNT; i++)
        supply->first_reading.parts[i] = secret_copy(supply->stock.parts[i]);
    return finding;
}

void supply_inherit(struct supply *supply, const struct supply *old)
{
    struct lease latest = {0};
    memcpy(latest.parts, old->stock.parts, sizeof latest.parts);
    bool has_own_token = old->stock.has_unsaved_token;
    if (!lease_has_same_secrets(&supply->first_reading, has_own_token ? &old->first_reading : &latest))
        return;
    lease_free(&supply->lease);
    supply->lease = lease_copy(&old->lease);
    if (!has_own_token)
        return;
    secret_free(&supply->stock.parts[PART_TOKEN]);
    supply->stock.parts[PART_TOKEN] = secret_copy(old->stock.parts[PART_TOKEN]);
    supply->stock.stale_us[PART_TOKEN] = LEASE_NEVER;
    supply->stock.has_unsaved_token = true;
}

bool supply_is_busy(const struct supply *supply)
{
    return supply->errand != NULL;
}

const struct lease *supply_lease(const struct supply *supply)
{
    return &supply->lease;
}

/* From the first line of a key in PEM, however the line breaks around it are spelled. */
static struct span sample_of_key(struct span document)
{
    struct span label = SPAN("PRIVATE KEY-----");
    struct span rest = span_skip(span_skip(document, span_find(document, label)), label.len + strlen("\\n"));
    return span_first(rest, KEY_SAMPLE_BYTES);
}

static bool shows_in(const struct secret *secret, struct span text)
{
    struct span sample = sample_of_key(secret_expose(secret));
    return secret && (span_contains(text, secret_expose(secret)) ||
                      (sample.len == KEY_SAMPLE_BYTES && span_contains(text, sample)));
}

bool supply_shows_in(const struct supply *supply, struct span text)
{
    for (size_t i = 0; i < PART_COUNT; i++)
        if (shows_in(supply->stock.parts[i], text) || shows_in(supply->lease.parts[i], text))
            return true;
    return false;
}

void supply_cancel(struct supply_waiter *waiter)
{
    if (waiter->is_waiting)
        LIST_REMOVE(waiter, in_supply);
    waiter->is_waiting = false;
}

static void answer_waiters(struct supply *supply, bool is_good)
{
    for (struct supply_waiter *waiter; (waiter = LIST_FIRST(&supply->waiters));) {
        supply_cancel(waiter);
        waiter->done(waiter, is_good ? &supply->lease : NULL, is_good ? NULL : &supply->failure);
    }
}

static void succeed(struct supply *supply, const struct lease *fresh)
{
    lease_free(&supply->lease);
    supply->lease = lease_copy(fresh);
    supply->grace_end_us = 0;
    answer_waiters(supply, true);
}

static void fail(struct supply *supply)
{
    supply->retry_us = clock_steady_us() + RETRY_US;
    answer_waiters(supply, false);
}

static void renew_from_files(struct supply *supply, uint64_t now_us)
{
    CLEANUP(lease_free) struct lease fresh = {0};
    if (renewal_run(&supply->renewal, &supply->stock, &fresh, &supply->failure)) {
        succeed(supply, &fresh);
        return;
    }
    if (!supply->grace_end_us)
        supply->grace_end_us = now_us + FILE_GRACE_US;
    if (now_us < supply->grace_end_us)
        supply->lease.renew_us = supply->lease.end_us = now_us + FILE_RETRY_US;
    answer_waiters(supply, now_us < supply->grace_end_us);
}

static void renew_in_errand(void *context, struct parcel *answer)
{
    struct supply *supply = context;
    struct lease fresh = {0};
    answer->type = renewal_run(&supply->renewal, &supply->stock, &fresh, &supply->failure);
    stock_pack(answer, &supply->stock);
    lease_pack(answer, &fresh);
    parcel_add_error(answer, &supply->failure);
}

static void on_errand_done(void *context, struct parcel *answer)
{
    struct supply *supply = context;
    supply->errand = NULL;
    if (!answer) {
        error_set(&supply->failure, "try again later", "its renewal took too long, or was killed");
        fail(supply);
        return;
    }
    stock_unpack(answer, &supply->stock);
    CLEANUP(lease_free) struct lease fresh = lease_unpack(answer);
    parcel_error(answer, &supply->failure);
    if (answer->type)
        succeed(supply, &fresh);
    else
        fail(supply);
}

void supply_ask(struct supply *supply, struct supply_waiter *waiter)
{
    if (!waiter->is_waiting)
        LIST_INSERT_HEAD(&supply->waiters, waiter, in_supply);
    waiter->is_waiting = true;
    if (supply->errand)
        return;
    uint64_t now_us = clock_steady_us();
    const struct errand_job job = {renew_in_errand, on_errand_done, supply};
    if (now_us < supply->lease.renew_us || now_us < supply->retry_us)
        answer_waiters(supply, now_us < supply->lease.renew_us);
    else if (!renewal_is_slow(&supply->renewal, &supply->stock))
        renew_from_files(supply, now_us);
    else if (!errand_start(supply->events, &job, &supply->errand, &supply->failure))
        fail(supply);
}

void supply_close(struct supply **supply)
{
    if (!*supply)
        return;
    bool may_save =
        (*supply)->renewal.credential->kind == CREDENTIAL_OAUTH2 && stock_follows_file(&(*supply)->stock, PART_TOKEN);
    (may_save ? errand_finish : errand_cancel)(&(*supply)->errand);
    stock_free(&(*supply)->stock);
    lease_free(&(*supply)->first_reading);
    lease_free(&(*supply)->lease);
    memory_free(supply);
}
