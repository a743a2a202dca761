#include "gateway/keeper/ledger/backend.h"

#include <stdlib.h>

#include "base/memory.h"

static void enqueue(struct ledger *ledger, struct ledger_job *job)
{
    TAILQ_INSERT_TAIL(&ledger->jobs, job, in_ledger);
    ledger->backend->take(ledger, job);
}

/* Empties `from`, so that what is added to it during a walk of the jobs is no part of that walk. */
static void move_jobs(struct ledger_jobs *from, struct ledger_jobs *to)
{
    TAILQ_INIT(to);
    TAILQ_CONCAT(to, from, in_ledger);
}

static struct ledger_job *take_oldest(struct ledger_jobs *jobs)
{
    struct ledger_job *job = TAILQ_FIRST(jobs);
    if (job)
        TAILQ_REMOVE(jobs, job, in_ledger);
    return job;
}

static void pay_arrears(struct ledger *ledger)
{
    struct ledger_jobs due;
    move_jobs(&ledger->arrears, &due);
    for (struct ledger_job *job; (job = take_oldest(&due));)
        enqueue(ledger, job);
}

static void on_retry(UNUSED int fd, UNUSED short what, void *context)
{
    pay_arrears(context);
}

void ledger_init(struct ledger *ledger, const struct ledger_backend *backend, struct event_base *events)
{
    ledger->backend = backend;
    ledger->retry = memory_require(evtimer_new(events, on_retry, ledger));
    TAILQ_INIT(&ledger->jobs);
    TAILQ_INIT(&ledger->arrears);
}

static struct ledger_job *new_job(const struct ledger_entry *entry)
{
    struct ledger_job *job = memory_new(sizeof *job);
    job->entry = *entry;
    return job;
}

void ledger_post(struct ledger *ledger, const struct ledger_entry *entry, struct ledger_waiter *waiter)
{
    struct ledger_job *job = new_job(entry);
    if (waiter)
        waiter->job = job;
    job->waiter = waiter;
    /* A refund may be of spending that is still owed, and would otherwise come out of what other tasks have spent. */
    if (entry->action == LEDGER_ADMIT || entry->action == LEDGER_REFUND)
        pay_arrears(ledger);
    enqueue(ledger, job);
}

void ledger_cancel(struct ledger_waiter *waiter)
{
    if (waiter->job)
        waiter->job->waiter = NULL;
    waiter->job = NULL;
}

static void owe(struct ledger *ledger, const struct ledger_entry *entry)
{
    if (!evtimer_pending(ledger->retry, NULL))
        evtimer_add(ledger->retry, &(struct timeval){.tv_sec = 1});
    struct ledger_job *job;
    TAILQ_FOREACH (job, &ledger->arrears, in_ledger) {
        if (strcmp(job->entry.name, entry->name) != 0)
            continue;
        for (enum budget_kind kind = 0; kind < SHARED_KINDS; kind++) {
            uint64_t sum = job->entry.amounts[kind] + entry->amounts[kind];
            job->entry.amounts[kind] = sum < SHARED_MAX_AMOUNT ? sum : SHARED_MAX_AMOUNT;
        }
        return;
    }
    job = new_job(entry);
    TAILQ_INSERT_TAIL(&ledger->arrears, job, in_ledger);
}

static void finish(struct ledger *ledger, struct ledger_job *job, const struct ledger_result *result)
{
    struct ledger_waiter *waiter = job->waiter;
    if (result->failure && job->entry.action == LEDGER_SPEND)
        owe(ledger, &job->entry);
    if (waiter) {
        waiter->job = NULL;
        waiter->done(waiter, result);
    } else if (result->is_applied && job->entry.action == LEDGER_ADMIT) {
        job->entry.action = LEDGER_REFUND;
        job->entry.since_us = result->page.since_us;
        ledger_post(ledger, &job->entry, NULL);
    }
    free(job);
}

void ledger_finish_job(struct ledger *ledger, const struct ledger_result *result)
{
    finish(ledger, take_oldest(&ledger->jobs), result);
}

void ledger_fail_jobs(struct ledger *ledger, const struct error *error)
{
    struct ledger_jobs failed;
    move_jobs(&ledger->jobs, &failed);
    for (struct ledger_job *job; (job = take_oldest(&failed));)
        finish(ledger, job, &(struct ledger_result){.failure = error});
}

void ledger_list_page(const struct ledger_job *job, struct span name, struct span text)
{
    struct page page;
    if (job->waiter)
        job->waiter->listed(job->waiter, name, page_parse(text, &page) ? &page : NULL);
}

bool ledger_blame_damage(const struct ledger_job *job, const char *place, struct error *error)
{
    error_set(error, NULL, "the counter %s in %s is damaged", job->entry.name, place);
    return error_set_fix(error, "restore it, or start it from nothing with `lychgate budgets reset %s`",
                         job->entry.name);
}

void ledger_close(struct ledger **pointer)
{
    struct ledger *ledger = *pointer;
    if (!ledger)
        return;
    *pointer = NULL;
    pay_arrears(ledger);
    while (!TAILQ_EMPTY(&ledger->jobs) && ledger->backend->wait(ledger))
        continue;
    ledger_fail_jobs(ledger, &(struct error){0});
    for (struct ledger_job *job; (job = take_oldest(&ledger->arrears)); free(job)) {
        struct error error;
        error_set(&error, NULL, "the counter %s lacks the last that was spent: its store is away", job->entry.name);
        error_report(&error);
    }
    event_free(ledger->retry);
    ledger->backend->free(ledger);
}
