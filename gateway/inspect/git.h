/* Holds pushes over git's smart HTTP protocol (gitprotocol-http, gitprotocol-pack) to a rule's `git`. */
#pragma once

#include "gateway/inspect/subject.h"

/* Whether the request can only read, so that its body does not matter. */
bool git_is_fetch(const struct subject *subject);

/* Needs the body only up to the pack. */
MUST_USE bool git_meets(struct subject *subject, const struct terms *terms, struct error *error);

#define GIT_REPORT_TYPE "application/x-git-receive-pack-result"

/* The refs of a push, in a form that outlasts its body. */
struct git_push {
    struct span *refs;
    size_t ref_count;
    bool wants_report, has_sideband;
};

/* All zeros unless the subject is a push that can be read. */
struct git_push git_push_read(const struct subject *subject);

/* The response body that makes git show each ref as rejected, and `message` as the remote's. git shows nothing of a
 * response whose status is not 200. */
struct span git_report_refusal(const struct git_push *push, struct span message, struct arena *arena);
