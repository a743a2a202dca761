#include "gateway/keeper/alerts/alerts.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"

bool alerts_prepare(struct alerts *alerts, const struct sink_setting *setting, struct error *error)
{
    const struct policy *policy = setting->policy;
    alerts->setting = *setting;
    alerts->sinks = arena_alloc(setting->view->arena, policy->receiver_count, sizeof *alerts->sinks);
    for (size_t i = 0; i < policy->receiver_count; i++) {
        alerts->sinks[alerts->count++] = (struct sink){&policy->receivers[i], .setting = &alerts->setting};
        if (!sink_prepare(&alerts->sinks[i], error))
            return false;
    }
    return true;
}

bool alerts_start(struct alerts *alerts, const struct feed_source *source, const struct debt *debt, struct error *error)
{
    if (!alerts->count)
        return true;
    alerts->source = *source;
    alerts->debt = *debt;
    alerts->is_started = true;
    alerts->is_noted = debt_write(alerts->setting.view, &source->chain, debt);
    for (size_t i = 0; i < alerts->count; i++)
        if (debt->owed_seqs[i] != COURIER_DONE &&
            !courier_start(&alerts->sinks[i], &alerts->source, debt->owed_seqs[i], &alerts->couriers[i], error))
            return false;
    return true;
}

static void append_owed(const struct alerts *alerts, size_t index, struct buffer *out)
{
    const struct receiver *receiver = alerts->sinks[index].receiver;
    CLEANUP(feed_close) struct feed feed = {0};
    if (!feed_open(&alerts->source, receiver, alerts->debt.owed_seqs[index], &feed, &(struct error){0}) ||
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

/* Says whether all has been delivered. */
static bool call_in(struct alerts *alerts, struct buffer *complaints)
{
    for (size_t i = 0; i < alerts->count; i++)
        if (alerts->couriers[i].report)
            courier_recall(&alerts->couriers[i]);
    uint64_t recalled_us = clock_steady_us();
    bool is_settled = true;
    for (size_t i = 0; i < alerts->count; i++) {
        struct courier_report report = {alerts->debt.owed_seqs[i], .failure.cause = "it was never tried"};
        if (alerts->couriers[i].report)
            report = courier_finish(&alerts->couriers[i], recalled_us);
        alerts->debt.owed_seqs[i] = report.owed_seq;
        if (report.owed_seq != COURIER_DONE)
            complain(alerts, i, &report.failure, complaints);
        is_settled &= report.owed_seq == COURIER_DONE;
    }
    return is_settled;
}

static void settle(struct alerts *alerts, struct buffer *complaints)
{
    const struct view *view = alerts->setting.view;
    if (call_in(alerts, complaints)) {
        debt_clear(view, &alerts->source.chain);
        return;
    }
    alerts->is_noted |= debt_write(view, &alerts->source.chain, &alerts->debt);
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
    if (alerts->is_started)
        settle(alerts, complaints);
    for (size_t i = 0; i < alerts->count; i++)
        sink_free(&alerts->sinks[i]);
}
