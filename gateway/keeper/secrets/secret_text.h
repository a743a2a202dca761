/* Finds the secret in the text that a source gave. No error shows any of that text. */
#pragma once

#include "gateway/keeper/secrets/secret_command.h"

/* Takes the source's secret out of what was read. */
MUST_USE enum secret_finding secret_text_pick(const struct secret_source *source, struct span text, struct secret **out,
                                              struct error *error);

/* Follows an RFC 6901 pointer, and gives the part of `text` that spells the value there; empty if it leads nowhere. */
MUST_USE bool secret_text_find_field(struct span text, const char *pointer, struct span *out, struct error *error);
