/* Brings programs of the host into the sandbox, each with its installation and its interpreter, at their usual paths.
 *
 * Whoever wrote a link or a "#!" line decides what is mounted for it. So none is followed that lies in an `rw` mount or
 * in the project, where a task or a stranger may have put it, unless it leads to a common interpreter. */
#pragma once

#include "gateway/keeper/guard/guard.h"

/* The lists live in the view's arena. */
struct tools {
    struct view *view;
    const char *project; /* the current folder or its repository; "" for none, and NULL until it is needed */
    struct sandbox_seed *links;
    size_t link_count;
    struct string_list variables; /* NAME=value */
    struct string_list folders;   /* for PATH */
    const char *commands_folder;  /* for PATH's end; may be NULL */
};

/* Adds the mounts for `sandbox.tools` and for the command to the guard's view. Only the former must be found. */
MUST_USE bool tools_plan(struct tools *out, struct guard *guard, const char *command, struct error *error);

/* What --tool would have to be given for the task to run `name`; NULL if it can already, or the host cannot either. */
const char *tools_suggest(struct tools *tools, const char *name);
