#include "gateway/proxy/journal.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/sandbox_events.h"
#include "rules/masks.h"

/* What may still be written while a task ends, whose front need not be one that obeys. */
enum { OVERRUN_MAX_BYTES = 8 << 20 };

void journal_give_up(int keeper, const struct error *error)
{
    parcel_send_error(keeper, PROXY_FAILED, error);
    _exit(EXIT_LYCHGATE_FAILED);
}

void journal_flush(struct journal *journal)
{
    struct error error;
    journal->holds_up_output = false;
    event_del(journal->flush);
    if (!audit_flush(journal->writer, &error))
        journal_give_up(journal->keeper, &error);
    uint64_t bytes = audit_writer_bytes(journal->writer);
    if (bytes < journal->max_bytes)
        return;
    if (!journal->is_full) {
        journal->is_full = true;
        UNUSED bool is_told = parcel_send(journal->front, &(struct parcel){.type = SANDBOX_LOG_FULL}, &error);
    } else if (bytes - journal->max_bytes > OVERRUN_MAX_BYTES) {
        error_set(&error, "raise audit.max-size", "the log has reached its limit, and the task did not stop");
        journal_give_up(journal->keeper, &error);
    }
}

static void before_output(void *context)
{
    struct journal *journal = context;
    if (journal->holds_up_output)
        journal_flush(journal);
}

static void on_flush(UNUSED int fd, UNUSED short what, void *context)
{
    journal_flush(context);
}

void journal_init(struct journal *journal, struct loop *loop, const struct proxy_start *start, int keeper,
                  uint64_t max_bytes)
{
    *journal = (struct journal){.writer = audit_writer_new(start->log, start->task, &start->chain),
                                .flush = loop_timer_new(loop, on_flush, journal),
                                .tracer.channel = -1,
                                .keeper = keeper,
                                .front = start->front,
                                .is_hearsay = start->is_hearsay,
                                .max_bytes = max_bytes};
    loop->before_output = before_output;
    loop->context = journal;
}

struct buffer *journal_begin(struct journal *journal, const char *event)
{
    return audit_begin(journal->writer, event);
}

uint64_t journal_end(struct journal *journal)
{
    if (!journal->holds_up_output)
        loop_run_soon(journal->flush);
    journal->holds_up_output = true;
    return audit_end(journal->writer);
}

struct buffer *journal_begin_policy(struct journal *journal, struct span action)
{
    struct buffer *record = journal_begin(journal, "policy");
    emit_span(record, "action", action);
    return record;
}

static void emit_any_span(struct buffer *record, const char *key, struct span value)
{
    if (value.len)
        emit_span(record, key, value);
}

static void emit_any_string(struct buffer *record, const char *key, const char *value)
{
    emit_any_span(record, key, span_view_string(value));
}

static void emit_sender(struct buffer *record, struct tracer *tracer, const struct attempt *attempt)
{
    const struct sender *sender = attempt->sender ? attempt->sender : tracer_ask(tracer, &attempt->socket);
    if (!sender || !sender->pid)
        return;
    emit_number(record, "pid", sender->pid);
    emit_any_string(record, "program", sender->program);
}

uint64_t journal_attempt(struct journal *journal, const struct attempt *attempt)
{
    const struct policy *policy = *journal->policy;
    const char *mask = masks_find(policy, attempt->host, attempt->path);
    struct buffer *record = journal_begin(journal, attempt->event);
    if (attempt->of)
        emit_number(record, "of", attempt->of->seq);
    emit_string(record, "verdict", attempt->reason ? "deny" : "allow");
    emit_any_string(record, "reason", reason_name(attempt->reason));
    emit_any_string(record, "protocol", attempt->protocol);
    emit_any_span(record, "method", attempt->method);
    emit_any_string(record, "scheme", attempt->scheme);
    emit_span(record, "host", attempt->host);
    if (attempt->port)
        emit_number(record, "port", attempt->port);
    emit_any_span(record, "path", mask ? span_view_string(mask) : attempt->path);
    if (mask)
        emit_bool(record, "masked", true);
    emit_any_string(record, "type", attempt->type);
    emit_any_string(record, "rule", attempt->rule);
    emit_any_string(record, "credential", attempt->credential);
    emit_any_span(record, "tool", attempt->tool);
    emit_any_span(record, "claimed", attempt->claimed);
    emit_any_span(record, "detail", attempt->detail);
    emit_any_span(record, "suggest", mask ? SPAN("") : attempt->suggest);
    if (attempt->reason)
        emit_sender(record, &journal->tracer, attempt);
    proxy_emit_hearsay(record, attempt->sender && journal->is_hearsay);
    if (attempt->count > 1)
        emit_number(record, "count", attempt->count);
    if (attempt->is_websocket)
        emit_bool(record, "websocket", true);
    if (attempt->is_observed && !attempt->reason)
        emit_bool(record, "observed", true);
    if (attempt->is_quiet)
        emit_bool(record, "quiet", true);
    uint64_t seq = journal_end(journal);
    if (policy->stop_reasons >> attempt->reason & 1 && !attempt->is_quiet && journal->stop)
        journal->stop(journal, attempt->reason);
    return seq;
}

void journal_open(struct journal *journal, struct account *account, uint64_t seq, struct account *connection)
{
    *account = (struct account){.is_open = true,
                                .is_exchange = connection,
                                .connection = connection && connection->is_open ? connection : NULL,
                                .seq = seq,
                                .opened_us = clock_steady_us()};
    LIST_INSERT_HEAD(&journal->accounts, account, in_journal);
    journal->account_count++;
    journal->usage.requests += account->is_exchange;
    if (account->connection)
        account->connection->exchange_count++;
}

/* An exchange's bytes go to its connection, and a connection's to the task. */
static void settle(struct journal *journal, struct account *account)
{
    LIST_REMOVE(account, in_journal);
    journal->account_count--;
    account->is_open = false;
    journal->usage.tokens += account->tokens;
    if (account->connection) {
        account->connection->exchange_count--;
        account->connection->sent_bytes += account->sent_bytes;
        account->connection->received_bytes += account->received_bytes;
    } else {
        journal->usage.sent_bytes += account->sent_bytes;
        journal->usage.received_bytes += account->received_bytes;
    }
    for (struct account *other = LIST_FIRST(&journal->accounts); other && account->exchange_count;
         other = LIST_NEXT(other, in_journal)) {
        if (other->connection == account) {
            other->connection = NULL;
            account->exchange_count--;
        }
    }
}

static const char *spell_address(struct journal *journal, const struct address *address)
{
    if (!journal->last_address_text[0] || !address_equal(address, &journal->last_address))
        address_format(address, journal->last_address_text);
    journal->last_address = *address;
    return journal->last_address_text;
}

struct buffer *journal_begin_close(struct journal *journal, struct account *account, const char *error)
{
    settle(journal, account);
    struct buffer *record = journal_begin(journal, account->is_exchange ? "response" : "close");
    emit_number(record, "of", account->seq);
    if (account->status)
        emit_number(record, "status", account->status);
    emit_number(record, "sent", account->sent_bytes);
    emit_number(record, "received", account->received_bytes);
    if (account->tokens)
        emit_number(record, "tokens", account->tokens);
    emit_number(record, "ms", (clock_steady_us() - account->opened_us) / 1000);
    if (account->has_address)
        emit_string(record, "address", spell_address(journal, &account->address));
    emit_any_string(record, "error", error);
    return record;
}

void journal_close(struct journal *journal, struct account *account, const char *error)
{
    if (!account->is_open)
        return;
    journal_begin_close(journal, account, error);
    audit_end(journal->writer);
    if (!evtimer_pending(journal->flush, NULL))
        loop_run_after(journal->flush, 0);
}
