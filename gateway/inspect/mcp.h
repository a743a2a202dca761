/* Holds the tool calls of MCP's Streamable HTTP transport to a rule's `mcp`. */
#pragma once

#include "gateway/inspect/subject.h"

/* Every other message meets it. Sets the subject's `tools`, up to the first that is refused. */
MUST_USE bool mcp_meets(struct subject *subject, const struct terms *terms, struct error *error);
