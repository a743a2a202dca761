/* Holds credentials and rules to their rates and budgets. */
#pragma once

#include "gateway/proxy/shares.h"
#include "rules/matches.h"
#include "rules/policy.h"

struct limits;

/* It lasts as long as the process. */
struct limits *limits_new(struct policy *policy, struct shares *shares);

/* Takes on another policy with the same credentials. What they and rules of the same text have spent stays spent.
 * Both calls give the policy's terms their `index`. */
void limits_adopt(struct limits *limits, struct policy *policy);

/* The limits that one request or relayed connection counts against. All zeros is none. */
struct charge {
    struct meter **meters;
    size_t count;
    struct share *share; /* if some are shared with other tasks; the owner asks for it after `charge_admit` */
    uint64_t upload_bytes, promised_bytes; /* all that is paid for, and the part of it that has yet to come */
    bool counts_tokens, is_admitted;
};

/* `credentials` is a mask. End the charge with `charge_close`. */
struct charge limits_find(struct limits *limits, uint64_t credentials, const struct rule_matches *matches);

/* Charges one request to the task's own limits or, if one has no room for it, to none. `known_bytes` have come already,
 * and `promised_bytes` are announced. Those are set aside now, so that requests under way together cannot overspend. */
MUST_USE bool charge_admit(struct charge *charge, uint64_t known_bytes, uint64_t promised_bytes, uint64_t now_us,
                           struct limit_hit *hit);

/* Whether `charge_spend` would succeed now. */
MUST_USE bool charge_has_room(const struct charge *charge, enum budget_kind kind, uint64_t amount);

/* Pays for bytes that are about to pass, or for tokens. If a budget has no room for them, it is spent from then on. */
MUST_USE bool charge_spend(struct charge *charge, enum budget_kind kind, uint64_t amount, struct limit_hit *hit);

/* Undoes the admission, for a request that was refused after all. */
void charge_refund(struct charge *charge);

/* Gives back what was promised and never sent. */
void charge_close(struct charge *charge);
