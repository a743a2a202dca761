#include "gateway/keeper/outcome.h"

#include <sys/wait.h>

#include "base/emit.h"
#include "gateway/keeper/process/child.h"

void outcome_fail(struct outcome *outcome, const struct error *error)
{
    if (!outcome->has_failed)
        outcome->error = *error;
    outcome->has_failed = true;
}

int outcome_exit_status(const struct outcome *outcome)
{
    if (outcome->has_failed)
        return outcome->early_failure_status ? outcome->early_failure_status : EXIT_LYCHGATE_FAILED;
    if (outcome->stopped_on || outcome->stop_cause)
        return child_exit_status(W_EXITCODE(0, SIGKILL));
    if (limit_hits_exit_status(&outcome->ending.hits))
        return limit_hits_exit_status(&outcome->ending.hits);
    return child_exit_status(outcome->ending.wait_status);
}

const char *outcome_ended_by(const struct outcome *outcome)
{
    if (outcome->has_failed)
        return "error";
    if (outcome->stopped_on || outcome->stop_cause)
        return "stop";
    if (limit_hits_exit_status(&outcome->ending.hits))
        return "limit";
    return WIFSIGNALED(outcome->ending.wait_status) || outcome->was_dismissed ? "signal" : "exit";
}

void outcome_append_stop(const struct outcome *outcome, struct buffer *out)
{
    static const char *const gateways_causes[STOP_CAUSE_COUNT] = {
        [STOP_ORDERED_AT_GATEWAY] = "one of its clients told it to",
        [STOP_POLICY_NARROWED] = "its policy has become narrower",
        [STOP_POLICY_WITHDRAWN] = "you may no longer use its policy",
        [STOP_SHUTDOWN] = "it is shutting down",
    };
    if (outcome->stopped_on)
        buffer_printf(out, "lychgate: the task was stopped, since stop-on names %s\n",
                      reason_name(outcome->stopped_on));
    else if (gateways_causes[outcome->stop_cause])
        buffer_printf(out, "lychgate: the gateway stopped the task, since %s\n", gateways_causes[outcome->stop_cause]);
}

void outcome_emit(const struct outcome *outcome, struct buffer *out)
{
    emit_string(out, "ended_by", outcome_ended_by(outcome));
    emit_number(out, "exit", outcome_exit_status(outcome));
    const struct limit_hits *hits = &outcome->ending.hits;
    emit_string(out, "limit", hits->kinds ? limit_traits[hits->worst].name : NULL);
    denials_emit(&outcome->denials, out);
    findings_emit(&outcome->findings, out);
    emit_object(out, "usage");
    emit_number(out, "ms", outcome->duration_us / 1000);
    emit_number(out, "cpu_ms", outcome->ending.cpu_us / 1000);
    emit_number(out, "peak_memory", outcome->ending.peak_memory_bytes);
    emit_number(out, "requests", outcome->usage.requests);
    emit_number(out, "sent", outcome->usage.sent_bytes);
    emit_number(out, "received", outcome->usage.received_bytes);
    emit_number(out, "tokens", outcome->usage.tokens);
    emit_object_end(out);
    emit_string(out, "error", outcome->has_failed ? outcome->error.cause : NULL);
    if (outcome->has_failed && outcome->error.fix[0])
        emit_string(out, "fix", outcome->error.fix);
    emit_string(out, "audit", outcome->audit);
}

void outcome_append_result(const struct outcome *outcome, struct buffer *out)
{
    emit_object(out, NULL);
    emit_string(out, "task", outcome->task);
    outcome_emit(outcome, out);
    emit_object_end(out);
}

void outcome_free(struct outcome *outcome)
{
    denials_free(&outcome->denials);
    buffer_free(&outcome->undelivered);
    wants_free(&outcome->wants);
    findings_free(&outcome->findings);
}
