#include "gateway/keeper/alerts/alerts.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"

bool alerts_start(struct alerts *alerts, const struct sinks *sinks, const struct view *view,
                  const struct feed_source *source, const struct debt *debt, struct error *error)
{
    if (!sinks->count)
        return true;
    alerts->view = view;
    alerts->sinks = sinks->items;
    alerts->count = sinks->count;
    alerts->source = *source;
    alerts->debt = *debt;
    alerts->is_noted = !alerts->is_shared && debt_write(view, &source->chain, debt);
    for (size_t i = 0; i < alerts->count; i++)
        if (debt->owed_seqs[i] != COURIER_DONE &&
            !courier_start(&alerts->sinks[i], &alerts->source, debt->owed_seqs[i], &alerts->couriers[i], error))
            return false;
    return true;
}

bool alerts_check(const struct alerts *alerts, struct error *error)
{
    for (size_t i = 0; i < alerts->count; i++)
        if (alerts->couriers[i].report && courier_is_gone(&alerts->couriers[i]))
            return error_set(error, "run the task again; if nothing else ended that process, report this as a bug",
                             "the task was stopped, since the process that sends its alerts to the %s has gone",
                             receiver_kind_name(alerts->sinks[i].receiver->kind));
    return true;
}

static void append_owed(const struct alerts *alerts, size_t index, struct buffer *out)
{
    const struct receiver *receiver = alerts->sinks[index].receiver;
    CLEANUP(feed_close) struct feed feed = {.follower.fd = -1};
    if (alerts->is_shared ||
        !feed_open(&alerts->source, receiver, alerts->debt.owed_seqs[index], &feed, &(struct error){0}) ||
        receiver->wants_all) {
        buffer_printf(out, "the log from record %" PRIu64 " on", alerts->debt.owed_seqs[index]);
        return;
    }
    uint64_t count = 0;
    for (json_t *record; (record = feed_next(&feed)); json_decref(record))
        count += alert_is_last(record) ? 0 : alert_count(record);
    if (count || !receiver->wants_last_hash)
        buffer_printf(out, "%" PRIu64 " alert%s", count, count == 1 ? "" : "s");
    if (receiver->wants_last_hash)
        buffer_printf(out, "%sthe last hash", count ? " and " : "");
}

static void complain(const struct alerts *alerts, size_t index, const struct error *failure, struct buffer *out)
{
    const struct receiver *receiver = alerts->sinks[index].receiver;
    CLEANUP(buffer_free) struct buffer line = {0};
    buffer_printf(&line, "lychgate: not delivered to the %s at %s: ", receiver_kind_name(receiver->kind),
                  receiver->place);
    append_owed(alerts, index, &line);
    buffer_printf(&line, " (%s)", failure->cause);
    text_append_printable(out, buffer_view(&line));
    buffer_append_byte(out, '\n');
}

bool alerts_recall(struct alerts *alerts, uint64_t patience_us)
{
    if (!alerts->recalled_us)
        alerts->recalled_us = clock_steady_us();
    bool are_over = true;
    for (size_t i = 0; i < alerts->count; i++) {
        if (!alerts->couriers[i].report)
            continue;
        courier_recall(&alerts->couriers[i]);
        are_over &= courier_is_over(&alerts->couriers[i], alerts->recalled_us, patience_us);
    }
    return are_over;
}

/* Says whether all has been delivered. */
static bool call_in(struct alerts *alerts, struct buffer *complaints)
{
    alerts_recall(alerts, ALERTS_PATIENCE_US);
    bool is_settled = true;
    for (size_t i = 0; i < alerts->count; i++) {
        struct courier_report report = {alerts->debt.owed_seqs[i], .failure.cause = "it was never tried"};
        if (alerts->couriers[i].report)
            report = courier_finish(&alerts->couriers[i], alerts->recalled_us, ALERTS_PATIENCE_US);
        alerts->debt.owed_seqs[i] = report.owed_seq;
        if (report.owed_seq != COURIER_DONE)
            complain(alerts, i, &report.failure, complaints);
        is_settled &= report.owed_seq == COURIER_DONE;
    }
    return is_settled;
}

static void settle(struct alerts *alerts, struct buffer *complaints)
{
    const struct view *view = alerts->view;
    if (call_in(alerts, complaints)) {
        debt_clear(view, &alerts->source.chain);
        return;
    }
    alerts->is_noted |= !alerts->is_shared && debt_write(view, &alerts->source.chain, &alerts->debt);
    buffer_append_string(complaints, "  to send it later: lychgate audit resend ");
    if (!alerts->is_noted) {
        buffer_append_string(complaints, "--policy ");
        text_append_shell_word(complaints, span_view_string(alerts->debt.input.path));
        buffer_append_byte(complaints, ' ');
    }
    text_append_shell_word(complaints, span_view_string(alerts->source.log));
    buffer_append_byte(complaints, '\n');
}

void alerts_finish(struct alerts *alerts, struct buffer *complaints)
{
    if (alerts->count)
        settle(alerts, complaints);
}
