/* Runs the command that prints a secret. It runs outside the sandbox, so no task may have a say in what it is. */
#pragma once

#include "base/buffer.h"
#include "gateway/keeper/paths/view.h"

enum secret_finding {
    SECRET_FOUND,
    SECRET_ABSENT, /* which an optional credential puts up with; the error is set all the same */
    SECRET_FAULTY,
};

enum { SECRET_MAX_BYTES = 64 << 10 };

/* The same command, with its program's absolute path if that can be found. PATH's entries in the current repository do
 * not count. It lives in the view's arena. */
struct string_list secret_command_resolve(const struct string_list *command, const struct view *view);

/* Whether a resolved command exists, and no task can change it or its files. An error calls it `owner`'s. */
MUST_USE enum secret_finding secret_command_check(const struct string_list *command, const char *owner,
                                                  const struct view *view, struct error *error);

/* Ours, but without the entries of PATH where a task could plant a program for the command to call. */
const char *const *secret_command_environment(const struct view *view);

/* For a resolved command. Appends what the command prints to `out`. One that is not installed, or that fails, has no
 * secret to give. */
MUST_USE enum secret_finding secret_command_run(const struct string_list *command, bool is_quiet,
                                                const struct view *view, struct buffer *out, struct error *error);

/* That one of a command's words names nothing that a task can change. */
MUST_USE bool secret_command_check_word(const char *argument, const char *owner, const struct view *view,
                                        struct error *error);
