#include "gateway/keeper/ledger/broker.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/proxy_link.h"
#include "gateway/keeper/ledger/names.h"
#include "rules/share_link.h"

/* An honest proxy has at most two reports open for each ticket. */
enum { MAX_TICKETS = 8192, MAX_SLIPS = 3 * MAX_TICKETS };

struct broker_account {
    struct ledger_entry form; /* with the name and the limits; the name is empty if there are none */
    uint64_t since_us;        /* of the counter, as last heard */
    uint64_t loose_bytes;     /* of upload that were charged to that count under no ticket */
};

/* An entry on its way to the ledger or, after that, an admission that the proxy has yet to settle. */
struct slip {
    struct ledger_waiter waiter;
    struct broker *broker;
    struct share_answer answer;
    struct ledger_entry entry;
    LIST_ENTRY(slip) in_broker;
};

static uint64_t least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static bool adopt(struct broker *broker, const struct policy *policy, struct error *error)
{
    for (size_t i = 0; i < broker->account_count && i < policy->credential_count; i++) {
        const struct policy_credential *credential = &policy->credentials[i];
        struct ledger_entry form = {.limits = credential->shared};
        if (counter_is_needed(&form.limits.rate, &form.limits.budget) &&
            !counter_name_make(broker->order->input->path, broker->order->ledger != NULL, credential, form.name, error))
            return error_wrap(error, "%s: credential %s", credential->place, credential->name);
        broker->accounts[i].form = form;
    }
    return true;
}

bool broker_open(struct broker *broker, struct event_base *events, const struct task_order *order,
                 struct outbox *outbox, struct error *error)
{
    *broker = (struct broker){events, order, outbox, .account_count = order->policy->credential_count};
    broker->accounts = broker->account_count ? memory_new(broker->account_count * sizeof *broker->accounts) : NULL;
    return adopt(broker, order->policy, error);
}

void broker_reload(struct broker *broker, struct span text)
{
    struct policy_input input = *broker->order->input;
    input.text = text;
    CLEANUP(policy_free) struct policy *policy = NULL;
    struct error error;
    if (broker->account_count && (!policy_load(&input, &policy, &error) || !adopt(broker, policy, &error)))
        error_report(&error);
}

static struct ledger *ledger_of(struct broker *broker)
{
    if (!broker->order->ledger && !broker->own_ledger)
        broker->own_ledger = ledger_open_files(broker->events, broker->order->view->caller->state_folder);
    return broker->order->ledger ? broker->order->ledger : broker->own_ledger;
}

static struct span key_of(const uint64_t *ticket)
{
    return (struct span){(const char *)ticket, sizeof *ticket};
}

static void discard(struct slip *slip)
{
    ledger_cancel(&slip->waiter);
    if (slip->answer.ticket)
        map_remove(&slip->broker->tickets, key_of(&slip->answer.ticket));
    LIST_REMOVE(slip, in_broker);
    slip->broker->slip_count--;
    free(slip);
}

static void send_answer(struct broker *broker, struct share_answer *answer, const struct error *failure)
{
    CLEANUP(parcel_free) struct parcel parcel = {.type = PROXY_SHARE};
    answer->verdict = failure ? SHARE_FAILED : answer->verdict;
    parcel_add_value(&parcel, answer, sizeof *answer);
    if (failure)
        parcel_add_error(&parcel, failure);
    outbox_send(broker->outbox, &parcel);
}

static void on_result(struct ledger_waiter *waiter, const struct ledger_result *result)
{
    struct slip *slip = CONTAINER_OF(waiter, struct slip, waiter);
    struct share_answer *answer = &slip->answer;
    struct broker_account *account = &slip->broker->accounts[answer->credential];
    if (result->is_applied && account->since_us != result->page.since_us) {
        account->since_us = result->page.since_us;
        account->loose_bytes = 0;
    }
    slip->entry.since_us = result->page.since_us;
    answer->verdict = result->is_applied ? SHARE_CHARGED : SHARE_SHORT;
    answer->short_kind = result->shortfall.kind;
    answer->wait_ns = result->shortfall.wait_ns;
    memcpy(answer->spent, result->page.counter.spent, sizeof answer->spent);
    send_answer(slip->broker, answer, result->failure);
    if (!answer->ticket || !result->is_applied)
        discard(slip);
}

/* `answer` has the ticket, the credential and the amounts. Returns the upload that is charged. */
static uint64_t post(struct broker *broker, enum ledger_action action, struct share_answer *answer)
{
    struct ledger_entry entry = broker->accounts[answer->credential].form;
    entry.action = action;
    /* Only what is limited is counted. More than a whole budget is as good as any amount that does not fit. */
    for (enum budget_kind kind = BUDGET_UPLOAD; kind < SHARED_KINDS; kind++)
        if (entry.limits.budget.most[kind])
            entry.amounts[kind] = least(answer->amounts[kind], SHARED_MAX_AMOUNT + 1);
    entry.amounts[BUDGET_REQUESTS] = action == LEDGER_ADMIT;
    /* The two sides take on a new policy a moment apart. */
    if (!entry.name[0]) {
        send_answer(broker, answer, NULL);
    } else if (broker->slip_count >= (action == LEDGER_ADMIT ? MAX_TICKETS : MAX_SLIPS)) {
        struct error error;
        error_set(&error, "send fewer at once", "the task has %d such requests under way", MAX_TICKETS);
        send_answer(broker, answer, &error);
        return 0;
    } else {
        struct slip *slip = memory_new(sizeof *slip);
        *slip = (struct slip){{.done = on_result}, broker, *answer, .entry = entry};
        LIST_INSERT_HEAD(&broker->slips, slip, in_broker);
        broker->slip_count++;
        if (answer->ticket)
            map_put(&broker->tickets, key_of(&slip->answer.ticket), slip);
        ledger_post(ledger_of(broker), &entry, &slip->waiter);
    }
    return entry.amounts[BUDGET_UPLOAD];
}

static void admit(struct broker *broker, struct parcel *parcel)
{
    struct share_request request;
    parcel_value(parcel, &request, sizeof request);
    if (!parcel_read_whole(parcel) || request.credential >= broker->account_count || !request.ticket ||
        map_get(&broker->tickets, key_of(&request.ticket)))
        return;
    post(broker, LEDGER_ADMIT,
         &(struct share_answer){request.ticket, request.credential, .amounts[BUDGET_UPLOAD] = request.upload_bytes});
}

static void spend(struct broker *broker, struct parcel *parcel)
{
    struct share_spending spending;
    parcel_value(parcel, &spending, sizeof spending);
    if (!parcel_read_whole(parcel) || spending.credential >= broker->account_count)
        return;
    struct share_answer answer = {.credential = spending.credential};
    memcpy(answer.amounts, spending.amounts, sizeof answer.amounts);
    uint64_t charged_bytes = post(broker, LEDGER_SPEND, &answer);
    uint64_t *loose_bytes = &broker->accounts[spending.credential].loose_bytes;
    *loose_bytes = least(*loose_bytes + charged_bytes, SHARED_MAX_AMOUNT);
}

static void settle(struct broker *broker, struct parcel *parcel)
{
    struct share_settlement settlement;
    parcel_value(parcel, &settlement, sizeof settlement);
    struct slip *slip = parcel_read_whole(parcel) ? map_get(&broker->tickets, key_of(&settlement.ticket)) : NULL;
    if (!slip || slip->waiter.job)
        return;
    struct broker_account *account = &broker->accounts[slip->answer.credential];
    struct ledger_entry entry = slip->entry;
    discard(slip);

    uint64_t own_bytes = least(settlement.upload_bytes, entry.amounts[BUDGET_UPLOAD]);
    uint64_t loose_bytes =
        account->since_us == entry.since_us ? least(settlement.upload_bytes - own_bytes, account->loose_bytes) : 0;
    account->loose_bytes -= loose_bytes;
    entry.action = LEDGER_REFUND;
    entry.amounts[BUDGET_REQUESTS] = settlement.is_refused != 0;
    entry.amounts[BUDGET_UPLOAD] = own_bytes + loose_bytes;
    if (settlement.is_refused || entry.amounts[BUDGET_UPLOAD])
        ledger_post(ledger_of(broker), &entry, NULL);
}

void broker_hear(struct broker *broker, struct parcel *parcel)
{
    if (parcel->type == PROXY_SHARE_WANTED)
        admit(broker, parcel);
    else if (parcel->type == PROXY_SHARE_SPENT)
        spend(broker, parcel);
    else
        settle(broker, parcel);
}

void broker_close(struct broker *broker)
{
    struct slip *next = LIST_FIRST(&broker->slips);
    for (struct slip *slip; (slip = next);) {
        next = LIST_NEXT(slip, in_broker);
        discard(slip);
    }
    map_free(&broker->tickets);
    memory_free(&broker->accounts);
    ledger_close(&broker->own_ledger);
}
