#include "gateway/proxy/approval.h"

#include "rules/masks.h"

enum { PATIENCE_MS = 2 * 60 * 1000, MAX_HELD = 32, MAX_BODY_BYTES = 64 << 10, MAX_SHOWN_PATH_BYTES = 8 << 10 };

static void emit_request(struct buffer *out, const struct approval *approval, const char *mask)
{
    const struct attempt *attempt = &approval->judgement->attempt;
    emit_number(out, "id", approval->id);
    emit_span(out, "method", attempt->method);
    emit_string(out, "scheme", attempt->scheme);
    emit_span(out, "host", attempt->host);
    emit_number(out, "port", attempt->port);
    emit_span(out, "path", mask ? span_view_string(mask) : attempt->path);
    emit_string(out, "rule", attempt->rule);
}

static const char *find_mask(const struct approval *approval)
{
    const struct attempt *attempt = &approval->judgement->attempt;
    return masks_find(approval->proxy->policy, attempt->host, attempt->path);
}

static void record(const struct approval *approval, struct span action)
{
    emit_request(journal_begin_policy(&approval->proxy->journal, action), approval, find_mask(approval));
    journal_end(&approval->proxy->journal);
}

static void let_go(struct approval *approval, struct span action)
{
    record(approval, action);
    loop_event_free(&approval->deadline);
    LIST_REMOVE(approval, in_proxy);
    approval->proxy->approvals.count--;
}

static void deny(struct approval *approval, const char *detail)
{
    judge_deny(approval->judgement, REASON_NOT_APPROVED, span_view_string(detail),
               "a person must approve the request while it waits, with `lychgate approve`");
    approval->judgement->attempt.is_quiet = approval->judgement->verdict.is_quiet;
}

/* With no `refusal`, it is approved. */
static void decide(struct approval *approval, struct span action, const char *refusal)
{
    let_go(approval, action);
    if (refusal)
        deny(approval, refusal);
    leg_set_paused(approval->upload->from, approval->upload->is_stalled);
    approval->decided(approval);
}

static void on_deadline(UNUSED int fd, UNUSED short what, void *context)
{
    decide(context, SPAN("lapse"), "nobody approved it within two minutes");
}

bool approval_hold(struct approval *approval)
{
    struct proxy *proxy = approval->proxy;
    const struct attempt *attempt = &approval->judgement->attempt;
    if (!approval->judgement->needs_approval || attempt->reason)
        return false;
    if (proxy->approvals.count == MAX_HELD)
        deny(approval, "too many other requests are waiting for approval: at most 32 are held");
    else if (attempt->method.len + attempt->path.len > MAX_SHOWN_PATH_BYTES)
        deny(approval, "its path is too long to put before a person: over 8 KiB");
    if (attempt->reason)
        return false;
    approval->id = proxy->approvals.serial * STEERING_IDS_PER_TASK + ++proxy->approvals.last_id % STEERING_IDS_PER_TASK;
    approval->deadline = loop_timer_new(&proxy->loop, on_deadline, approval);
    loop_run_after(approval->deadline, PATIENCE_MS);
    LIST_INSERT_HEAD(&proxy->approvals.held, approval, in_proxy);
    proxy->approvals.count++;
    record(approval, SPAN("hold"));
    return true;
}

bool approval_is_awaited(struct approval *approval)
{
    if (approval->deadline && buffer_size(&approval->upload->held) > MAX_BODY_BYTES)
        leg_set_paused(approval->upload->from, true);
    return approval->deadline != NULL;
}

void approval_cancel(struct approval *approval)
{
    if (approval->deadline)
        let_go(approval, SPAN("drop"));
}

bool approvals_decide(struct proxy *proxy, const struct steering_order *order, struct buffer *out, struct error *error)
{
    uint64_t id;
    struct approval *approval =
        span_parse_number(order->text, UINT64_MAX, &id) ? LIST_FIRST(&proxy->approvals.held) : NULL;
    while (approval && approval->id != id)
        approval = LIST_NEXT(approval, in_proxy);
    if (!approval)
        return error_set(error, "`lychgate ps` lists those that are", "no request with the id \"%.*s\" is held",
                         SPAN_ARG(order->text));
    emit_request(out, approval, NULL);
    if (order->verb == STEER_APPROVE)
        decide(approval, SPAN("approve"), NULL);
    else
        decide(approval, SPAN("refuse"), "a person refused it");
    return true;
}

bool approvals_list(struct proxy *proxy, UNUSED const struct steering_order *order, struct buffer *out,
                    UNUSED struct error *error)
{
    const struct approval *approval;
    emit_list(out, "approvals");
    LIST_FOREACH (approval, &proxy->approvals.held, in_proxy) {
        emit_object(out, NULL);
        emit_request(out, approval, NULL);
        const char *mask = find_mask(approval);
        if (mask)
            emit_string(out, "mask", mask);
        emit_object_end(out);
    }
    emit_list_end(out);
    return true;
}
