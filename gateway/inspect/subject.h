/* A request as the readers of bodies see it, and what they learn of it. */
#pragma once

#include "base/error.h"
#include "gateway/http/message.h"
#include "gateway/inspect/github_ids.h"
#include "rules/query.h"

/* No error of a reader quotes more of the body than the name of a ref, a tool or a field. */
struct subject {
    const struct http_head *head;
    uint32_t methods; /* all that a server may take it for, as in rules/method.h */
    struct arena *arena;
    struct span body; /* decoded; only its start, unless `is_whole` */
    bool is_whole, is_decoded;
    struct github_ids *ids;

    bool is_known_json;
    bool wants_more;   /* a reader failed only because the body goes on */
    struct span tools; /* the MCP tools that it calls, with commas between them */
};

/* The body's media type, without parameters. Fails if servers could disagree on it, or read it as other than UTF-8. */
MUST_USE bool subject_media_type(const struct subject *subject, struct span *type, struct error *error);

/* Fails unless the body is JSON that no server would read as anything else. */
MUST_USE bool subject_check_json(struct subject *subject, struct error *error);

/* Calls `check` on the JSON body or, if that is a batch, on each of its items. */
MUST_USE bool subject_check_batch(struct subject *subject, const struct terms *terms,
                                  bool (*check)(struct subject *, const struct terms *, struct span, struct error *),
                                  struct error *error);
