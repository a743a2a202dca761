/* The commands, each defined in a file of commands/ and listed in command.c. */
#pragma once

#include "gateway/cli/options.h"

enum { EXIT_BAD_INPUT = 2 };

/* What `init` writes by default. */
#define FIRST_POLICY_FILE "lychgate.yaml"

struct command {
    const char *name;
    const char *usage;   /* what follows the name */
    const char *summary; /* one sentence */
    unsigned groups;     /* of `enum option_group` */
    size_t max_operands;
    const struct command *const *subcommands; /* NULL, or a list that ends with NULL and takes the place of `run` */

    /* Sets the exit status, which starts as 0, or fails: the error is then reported, and the status is EXIT_BAD_INPUT.
     */
    bool (*run)(struct options *options, int *status, struct error *error);

    /* May be NULL. Hears of a failure, one in the flags included, and gives the exit status for it. */
    int (*on_failure)(const struct options *options, const struct error *error);
};

/* Ends with NULL. The help, the man pages and the completions are all made from it. */
extern const struct command *const commands[];

/* Writes to standard output. */
MUST_USE bool command_print(const struct buffer *text, struct error *error);

/* Gives a non-blocking signalfd for them, or -1. Call it before any thread is started, so that all block them. */
int command_catch_signals(const int *numbers, size_t count);

extern const struct command run_command, proxy_command, attach_command, serve_command, check_command, explain_command,
    init_command, home_command, budgets_command, presets_command, doctor_command, ps_command, watch_command,
    exec_command, grant_command, revoke_command, approve_command, refuse_command, stop_command, audit_command,
    learn_command, schema_command;
