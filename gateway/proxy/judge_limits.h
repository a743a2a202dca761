/* Holds a request that the rules allow to its rates and budgets. */
#pragma once

#include "gateway/proxy/judge.h"

/* Charges an allowed request, with what has come of its body, to its limits, or turns it into a refusal. */
void judge_charge(struct proxy *proxy, const struct http_head *head, const struct upload *upload,
                  struct judgement *judgement);

/* What fields add to the `upload` budget. */
uint64_t judge_weigh_fields(const struct http_fields *fields);

/* Names the limit that was hit in the attempt. */
void judge_blame_limit(const struct limit_hit *hit, struct judgement *judgement);

/* Does that, and makes the judgement a refusal. */
void judge_deny_by_limit(const struct limit_hit *hit, struct arena *arena, struct judgement *judgement);
