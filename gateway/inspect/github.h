/* Keeps a document for GitHub's GraphQL API within one repository, in what it writes and in what it reads. */
#pragma once

#include "gateway/inspect/github_ids.h"
#include "gateway/inspect/graphql_document.h"

/* `variables` is the request's JSON object, or empty. Until `ids` is answered, each id passes and is noted there. */
MUST_USE bool github_check(struct span repository, const struct graphql_roots *roots, struct span variables,
                           struct github_ids *ids, struct arena *arena, struct error *error);
