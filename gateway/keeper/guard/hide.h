/* Covers the files that `sandbox.hide` names, but for those that git tracks or a mount asks for. */
#pragma once

#include "gateway/keeper/guard/guard.h"

/* `top` is the source of a mount, or a work tree whose git folder lies in one. */
void hide_top(struct guard *guard, const char *top);

/* Covers each folder at or above `path`, within a mount, that keeps us from looking there. A task could open it. */
void hide_closed_above(struct view *view, const char *path);

/* Adds one line to the notice, on the view's covered paths from `first` on. */
void hide_tell(struct guard *guard, size_t first);
