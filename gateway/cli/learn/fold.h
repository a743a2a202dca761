/* Folds the paths that were tried into the few patterns that a person would write. */
#pragma once

#include "gateway/cli/learn/needs.h"

/* 0 for a relayed connection. */
uint32_t fold_methods(const struct rule_request *request);

/* Appends the path as a rule's, with a star for each id. Stars in `path` never widen it past their own segment. */
void fold_ids(struct buffer *out, struct span path);

/* Puts a star into the needs' paths where many reads differ. What writes is left as narrow as it is. */
void fold_crowds(const struct need_list *needs, struct arena *arena);
