#include "gateway/proxy/judge_limits.h"

#include "base/clock.h"

uint64_t judge_weigh_fields(const struct http_fields *fields)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < fields->count; i++)
        bytes += fields->items[i].name.len + fields->items[i].value.len + strlen(": \r\n");
    return bytes;
}

void judge_blame_limit(const struct limit_hit *hit, struct judgement *judgement)
{
    judgement->attempt.credential = hit->credential ? hit->credential : judgement->attempt.credential;
    judgement->attempt.rule = hit->rule ? hit->rule : judgement->attempt.rule;
    judgement->retry_after_seconds = hit->retry_after_seconds;
}

void judge_deny_by_limit(const struct limit_hit *hit, struct arena *arena, struct judgement *judgement)
{
    judge_blame_limit(hit, judgement);
    judge_deny_with_error(judgement, hit->reason, &hit->error, arena);
}

void judge_charge(struct proxy *proxy, const struct http_head *head, const struct upload *upload,
                  struct judgement *judgement)
{
    struct arena *arena = &upload->from->arena;
    if (!judgement->attempt.reason)
        judgement->charge = limits_find(proxy->limits, judgement->credentials, &judgement->matches);
    if (!judgement->charge.count)
        return;
    /* A budget may run out after the client's connection has gone. */
    judgement->attempt.host = arena_copy(arena, judgement->attempt.host);

    struct limit_hit hit;
    uint64_t held_bytes = buffer_size(&upload->held);
    uint64_t known_bytes = head->method.len + head->target.len + judge_weigh_fields(&head->fields) + held_bytes +
                           judge_weigh_fields(&upload->trailers);
    uint64_t promised_bytes = head->body == HTTP_BODY_SIZED ? head->body_bytes - held_bytes : 0;
    if (judgement->charge.counts_tokens && head->upgrade.len) {
        judge_deny(judgement, REASON_NOT_ALLOWED,
                   SPAN("a WebSocket's messages are not read, and a token budget applies"), "use plain requests");
    } else if (!charge_admit(&judgement->charge, known_bytes, promised_bytes, clock_steady_us(), &hit)) {
        judge_deny_by_limit(&hit, arena, judgement);
    }
}
