/* Decides whether a request may leave, and says why not. */
#pragma once

#include "gateway/inspect/inspect.h"
#include "gateway/proxy/client.h"

/* Its texts are the request's, the client's or in the request's arena. */
struct judgement {
    struct attempt attempt;       /* as it goes on record; it has a `reason` if the request is refused */
    struct rule_request question; /* has a `host` if the rules were asked */
    struct verdict verdict;
    bool needs_approval;
    uint64_t credentials;            /* those that the request will use */
    const struct sigv4_claim *claim; /* with `signer`, as in `struct keyring_finding` */
    size_t signer;
    struct rule_matches matches;
    struct inspection inspection;
    struct charge charge; /* for the owner to close */
    uint64_t retry_after_seconds;
    const char *fix; /* what would lift a refusal, if `attempt.suggest` does not say */
};

/* The request as it goes on record, with no verdict yet. `head` may be NULL, or only partly read. */
void judge_describe(const struct client *client, const struct http_head *head, struct judgement *out);

/* Checks that the request's names agree, then its keys, then the rules. */
void judge_request(const struct client *client, const struct http_head *head, struct arena *arena,
                   struct judgement *out);

/* For a request that is held or under way: why the proxy's new policy ends it, or REASON_NONE. `unsent` is its head
 * while that still has the client's own keys, and NULL afterwards. */
MUST_USE enum reason judge_again(const struct proxy *proxy, const struct judgement *judgement,
                                 const struct http_head *unsent, struct error *error);

/* After `judge_request`, checks as much of the body as has come. There is a verdict after INSPECT_MET and
 * INSPECT_UNMET. */
MUST_USE enum inspect_status judge_body(struct judgement *judgement, struct span body, bool is_whole);

/* These make the judgement a refusal. The first borrows its texts, and `fix` may be NULL. The second copies them. */
void judge_deny(struct judgement *judgement, enum reason reason, struct span detail, const char *fix);
void judge_deny_with_error(struct judgement *judgement, enum reason reason, const struct error *error,
                           struct arena *arena);
