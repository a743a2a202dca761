/* Makes the man pages and the shells' completions from the tables that lychgate itself reads. */
#pragma once

#include "gateway/cli/command.h"
#include "rules/keys.h"

/* A command or subcommand, as it is typed after `lychgate`. */
struct topic {
    const struct command *command;
    const char *parent; /* "audit", say, or "" */
    const char *words;  /* "audit show" */
    const char *page;   /* "lychgate-audit-show" */
    struct option_list flags;
};

struct catalogue {
    struct topic *topics; /* a command comes before its subcommands */
    size_t count;
    const char *date; /* of the release */
};

void man_append_overview(struct buffer *out, const struct catalogue *catalogue);
void man_append_command(struct buffer *out, const struct catalogue *catalogue, const struct topic *topic);
void man_append_policy(struct buffer *out, const struct catalogue *catalogue);

/* One continued line of quoted words, which bash, zsh and fish read alike. Each is PLACE|WORD|NEXT|DESCRIPTION: WORD
 * may be typed after the command PLACE, or as a "preset", and NEXT is the kind of what follows it. */
void completion_append_rows(struct buffer *out, const struct catalogue *catalogue);
