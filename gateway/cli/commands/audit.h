/* The subcommands of `lychgate audit`, and how they and others find the log that a word names. */
#pragma once

#include "gateway/audit/reader.h"
#include "gateway/cli/command.h"

/* `word` is a file, a task's name (its latest run), or NULL for the latest task. The path lives in `arena`. */
MUST_USE bool audit_open(const char *word, struct arena *arena, struct audit_reader *out, struct error *error);

/* Opens the log that the first operand, if there is one, names. */
MUST_USE bool audit_open_operand(struct options *options, struct audit_reader *out, struct error *error);

extern const struct command audit_show_command, audit_tail_command, audit_verify_command, audit_report_command,
    audit_resend_command;
