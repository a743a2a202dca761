/* Writes a policy out again for someone who may use it but not read its file. */
#pragma once

#include "rules/input.h"

/* Appends a policy with the same rules, credentials and sandbox, each on the line where it was. It lacks all in which
 * a password may be written: receivers, the way to servers, and the commands and forms that fetch secrets. */
MUST_USE bool policy_abridge(const struct policy_input *input, struct buffer *out, struct error *error);
