#include "gateway/keeper/secrets/supply.h"

#include "base/clock.h"
#include "base/memory.h"
#include "gateway/keeper/process/worker.h"
#include "gateway/keeper/secrets/kinship.h"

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
    struct worker *worker;
    LIST_HEAD(, supply_waiter) waiters;
    struct supplies *all; /* NULL until it has joined them */
    LIST_ENTRY(supply) in_all;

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

static struct kin kin_of(const struct supply *supply)
{
    return (struct kin){&supply->renewal, &supply->stock};
}

static bool are_twins(const struct supply *a, const struct supply *b)
{
    return kin_are_twins(kin_of(a), kin_of(b));
}

static bool is_same_token(struct secret *const *a, struct secret *const *b)
{
    return span_equal(secret_expose(a[PART_TOKEN]), secret_expose(b[PART_TOKEN]));
}

static bool share_token(const struct supply *a, const struct supply *b)
{
    return kin_share_token_source(kin_of(a), kin_of(b)) && is_same_token(a->stock.parts, b->stock.parts);
}

static void take_lease(struct supply *supply, const struct lease *lease)
{
    lease_free(&supply->lease);
    supply->lease = lease_copy(lease);
}

void supply_join(struct supply *supply, struct supplies *all)
{
    const struct supply *other;
    LIST_FOREACH (other, all, in_all)
        if (kin_share_token_source(kin_of(supply), kin_of(other)) &&
            is_same_token(supply->first_reading.parts, other->first_reading.parts))
            stock_take_unsaved_token(&supply->stock, &other->stock);
    LIST_FOREACH (other, all, in_all)
        if (are_twins(supply, other))
            break;
    if (other)
        take_lease(supply, &other->lease);
    supply->all = all;
    LIST_INSERT_HEAD(all, supply, in_all);
}

static struct supply *first_of_all(const struct supply *supply)
{
    return supply->all ? LIST_FIRST(supply->all) : NULL;
}

bool supply_is_busy(const struct supply *supply)
{
    return supply->worker != NULL;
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
    take_lease(supply, fresh);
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

static void renew_in_worker(void *context, struct parcel *answer)
{
    struct supply *supply = context;
    struct lease fresh = {0};
    answer->type = renewal_run(&supply->renewal, &supply->stock, &fresh, &supply->failure);
    stock_pack(answer, &supply->stock);
    lease_pack(answer, &fresh);
    parcel_add_error(answer, &supply->failure);
}

/* What a worker has brought. */
struct harvest {
    bool is_good;
    struct stock stock;
    struct lease lease;
    struct error failure;
};

static void reap(struct supply *supply, const struct harvest *harvest)
{
    stock_assign(&supply->stock, &harvest->stock);
    supply->failure = harvest->failure;
    if (harvest->is_good)
        succeed(supply, &harvest->lease);
    else
        fail(supply);
}

static void serve_waiters(struct supply *supply);

static void on_worker_done(void *context, struct parcel *answer)
{
    struct supply *supply = context;
    supply->worker = NULL;
    struct harvest harvest = {answer && answer->type,
                              .failure = {"its renewal took too long, or was killed", "try again later"}};
    stock_assign(&harvest.stock, &supply->stock);
    if (answer) {
        stock_unpack(answer, &harvest.stock);
        harvest.lease = lease_unpack(answer);
        parcel_error(answer, &harvest.failure);
    }
    /* The others first, since they are known by the stock that the worker set out with. */
    for (struct supply *other = first_of_all(supply); other; other = LIST_NEXT(other, in_all)) {
        if (other != supply && are_twins(other, supply))
            reap(other, &harvest);
        else if (other != supply && share_token(other, supply))
            stock_take_unsaved_token(&other->stock, &harvest.stock);
    }
    reap(supply, &harvest);
    stock_free(&harvest.stock);
    lease_free(&harvest.lease);
    for (struct supply *other = first_of_all(supply); other; other = LIST_NEXT(other, in_all))
        serve_waiters(other);
}

static bool awaits_another(const struct supply *supply)
{
    for (const struct supply *other = first_of_all(supply); other; other = LIST_NEXT(other, in_all))
        if (other->worker && (are_twins(other, supply) || share_token(other, supply)))
            return true;
    return false;
}

/* A server that gives a new refresh token may have withdrawn the old one. */
static bool may_save_token(const struct supply *supply)
{
    return supply->renewal.credential->kind == CREDENTIAL_OAUTH2 && stock_follows_file(&supply->stock, PART_TOKEN);
}

static void serve_waiters(struct supply *supply)
{
    if (supply->worker || LIST_EMPTY(&supply->waiters))
        return;
    uint64_t now_us = clock_steady_us();
    const struct worker_job job = {renew_in_worker, on_worker_done, supply, may_save_token(supply)};
    if (now_us < supply->lease.renew_us || now_us < supply->retry_us)
        answer_waiters(supply, now_us < supply->lease.renew_us);
    else if (!renewal_is_slow(&supply->renewal, &supply->stock))
        renew_from_files(supply, now_us);
    else if (!awaits_another(supply) && !worker_start(supply->events, &job, &supply->worker, &supply->failure))
        fail(supply);
}

void supply_ask(struct supply *supply, struct supply_waiter *waiter)
{
    if (!waiter->is_waiting)
        LIST_INSERT_HEAD(&supply->waiters, waiter, in_supply);
    waiter->is_waiting = true;
    serve_waiters(supply);
}

void supply_close(struct supply **supply)
{
    if (!*supply)
        return;
    (may_save_token(*supply) ? worker_finish : worker_cancel)(&(*supply)->worker);
    if ((*supply)->all)
        LIST_REMOVE(*supply, in_all);
    stock_free(&(*supply)->stock);
    lease_free(&(*supply)->first_reading);
    lease_free(&(*supply)->lease);
    memory_free(supply);
}
