/* Changes a running task's policy. A grant, a revocation and a reload each load all of it anew, from the file's text,
 * the flags and the amendments, so that it is checked like any other. A failure changes nothing. */
#pragma once

#include "base/steering.h"
#include "rules/input.h"

struct proxy;
struct amendments;

/* Copies the input that the proxy's first policy was loaded from. */
struct amendments *amendments_new(struct proxy *proxy, const struct policy_input *input);

/* Each carries out the order of its name, and emits the members of the answer. */
MUST_USE bool amendments_grant(struct proxy *proxy, const struct steering_order *order, struct buffer *out,
                               struct error *error);
MUST_USE bool amendments_revoke(struct proxy *proxy, const struct steering_order *order, struct buffer *out,
                                struct error *error);
MUST_USE bool amendments_reload(struct proxy *proxy, const struct steering_order *order, struct buffer *out,
                                struct error *error);
MUST_USE bool amendments_list(struct proxy *proxy, const struct steering_order *order, struct buffer *out,
                              struct error *error);
