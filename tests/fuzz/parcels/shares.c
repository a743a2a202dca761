#include "tests/fuzz/parcels/shares.h"

#include <unistd.h>

#include "base/memory.h"
#include "base/proxy_link.h"
#include "gateway/keeper/ledger/backend.h"
#include "gateway/keeper/ledger/broker.h"
#include "rules/share_link.h"
#include "tests/fuzz/fuzz.h"

/* The first credential's counter has room for three requests beside what other tasks have spent. */
static const char policy_text[] = "credentials:\n"
                                  "  a: {secret: {env: A}, scope: a.test, shared-name: a, shared-rate: 9/s,\n"
                                  "      shared-budget: {requests: 103, upload: 1000, tokens: 1000}}\n"
                                  "  b: {secret: {env: B}, scope: b.test}\n";

enum { OTHERS_SPENT = 100, ROOM_REQUESTS = 3, NOW_US = 1, MAX_FIELDS = 8, MAX_ANSWER_BYTES = 4096 };

struct play {
    struct ledger ledger;
    struct page page;
    struct broker broker;
    int proxy;
    size_t admitted_count, refused_count; /* the second counts what the proxy claims */
};

static void leave_queued(UNUSED struct ledger *ledger, UNUSED struct ledger_job *job)
{
}

static bool do_jobs(struct ledger *ledger)
{
    struct page *page = &CONTAINER_OF(ledger, struct play, ledger)->page;
    for (const struct ledger_job *job; (job = TAILQ_FIRST(&ledger->jobs));) {
        struct ledger_result result = {.page = *page};
        REQUIRE(strcmp(job->entry.name, "a") == 0);
        result.is_applied = page_apply(&result.page, &job->entry, NOW_US, &result.shortfall);
        *page = result.is_applied ? result.page : *page;
        for (enum budget_kind kind = 0; kind < SHARED_KINDS; kind++)
            REQUIRE(page->counter.spent[kind] >= OTHERS_SPENT);
        ledger_finish_job(ledger, &result);
    }
    return true;
}

static void leave_allocated(UNUSED struct ledger *ledger)
{
}

static void send_numbers(struct play *play, uint32_t type, struct span words)
{
    uint64_t fields[MAX_FIELDS] = {0};
    size_t count = 0;
    for (struct span word; count < MAX_FIELDS && span_next(&words, ' ', &word);)
        count += span_parse_number(word, UINT64_MAX, &fields[count]);
    CLEANUP(parcel_free) struct parcel parcel = {.type = type};
    parcel_add_value(&parcel, fields, count * sizeof *fields);
    parcel.reader.rest = buffer_view(&parcel.bytes);
    play->refused_count += type == PROXY_SHARE_SETTLED && fields[1];
    broker_hear(&play->broker, &parcel);
}

static void play_line(struct play *play, struct span line)
{
    if (span_drop_prefix(&line, SPAN("w")))
        send_numbers(play, PROXY_SHARE_WANTED, line);
    else if (span_drop_prefix(&line, SPAN("s")))
        send_numbers(play, PROXY_SHARE_SPENT, line);
    else if (span_drop_prefix(&line, SPAN("e")))
        send_numbers(play, PROXY_SHARE_SETTLED, line);
    else if (span_equal(line, SPAN("l")))
        do_jobs(&play->ledger);
    else if (span_equal(line, SPAN("f")))
        ledger_fail_jobs(&play->ledger, &(struct error){.cause = "the store is away"});
    else
        broker_hear(&play->broker, &(struct parcel){PROXY_SHARE_WANTED + line.len % 2, .reader.rest = line});
}

static bool hear_answer(struct play *play)
{
    CLEANUP(parcel_free) struct parcel parcel = {0};
    if (parcel_poll(play->proxy, MAX_ANSWER_BYTES, &parcel) != PARCEL_READY)
        return false;
    struct share_answer answer;
    parcel_value(&parcel, &answer, sizeof answer);
    REQUIRE(!parcel.reader.failed && answer.credential < play->broker.account_count);
    play->admitted_count += answer.ticket && answer.credential == 0 && answer.verdict == SHARE_CHARGED;
    REQUIRE(play->admitted_count <= ROOM_REQUESTS + play->refused_count);
    return true;
}

bool shares_play(struct span script)
{
    static const struct ledger_backend in_memory = {leave_queued, do_jobs, leave_allocated};
    static struct policy *policy;
    static struct event_base *events;
    events = events ? events : memory_require(event_base_new());
    struct play play = {.page = {.since_us = NOW_US}};
    for (enum budget_kind kind = 0; kind < SHARED_KINDS; kind++)
        play.page.counter.spent[kind] = OTHERS_SPENT;
    struct task_order order = {policy_kept(&policy, policy_text), &(struct policy_input){0}, .ledger = &play.ledger};
    struct outbox outbox = {0};
    int keeper;
    REQUIRE(parcel_open_channel(&keeper, &play.proxy));
    outbox_open(&outbox, events, keeper);
    ledger_init(&play.ledger, &in_memory, events);
    REQUIRE(broker_open(&play.broker, events, &order, &outbox, &(struct error){0}));

    for (struct span line; span_next(&script, '\n', &line);) {
        play_line(&play, line);
        while (hear_answer(&play))
            continue;
    }
    broker_close(&play.broker);
    ledger_close(&order.ledger);
    outbox_close(&outbox);
    close(keeper);
    close(play.proxy);
    return play.admitted_count > 0;
}
