/* The shim's work for `lychgate attach`: wires a network whose programs another has started, and serves its queue. */
#pragma once

#include "base/attachment_link.h"

/* Returns when the attachment is over, having told the keeper unless it failed. */
MUST_USE bool attachment_run(const struct attachment_spec *spec, struct error *error);
