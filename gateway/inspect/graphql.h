/* Holds GraphQL over HTTP, in the body or in the query, to a rule's `graphql`. */
#pragma once

#include "gateway/inspect/subject.h"

/* Every operation of every document must meet it, whichever one `operationName` picks. */
MUST_USE bool graphql_meets(struct subject *subject, const struct terms *terms, struct error *error);
