/* Parses a command's arguments. The flags are rows of one table, and those of the policy come from rules/input.h. */
#pragma once

#include "gateway/keeper/remote/remote_gate.h"

/* The groups of flags that a command can take. */
enum option_group {
    OPTIONS_POLICY = 1 << 0,   /* --policy, --allow and the like */
    OPTIONS_SANDBOX = 1 << 1,  /* --mount and the like */
    OPTIONS_TASK = 1 << 2,     /* --name, --audit and the like */
    OPTIONS_LISTEN = 1 << 3,   /* --listen and the like */
    OPTIONS_ATTACH = 1 << 4,   /* --netns and the like */
    OPTIONS_TIMELINE = 1 << 5, /* --denied and the like */
    OPTIONS_ENV_FILE = 1 << 6,
    OPTIONS_GATEWAY = 1 << 7,
    OPTIONS_CONFIG = 1 << 8,
    OPTIONS_GRANT = 1 << 9,   /* --for */
    OPTIONS_VERIFY = 1 << 10, /* --hash */
    OPTIONS_AGAINST = 1 << 11,
    OPTIONS_JSON = 1 << 12,
    OPTIONS_ALWAYS = 1 << 13,       /* --help */
    OPTIONS_COMMAND_LINE = 1 << 14, /* no flag: the operands are a command line, so the first of them ends the flags */
    OPTIONS_DRY_RUN = 1 << 15,      /* no flag: no task is started, whatever OPTIONS_TASK says of it */
};

/* The texts point into the arguments, and are NULL where a flag was not given. */
struct options {
    unsigned groups;    /* that the command takes */
    const char *policy; /* FILE or NAME */
    struct policy_input input;
    const char *name, *audit, *result;
    struct gateway gateway; /* connected by `options_load_policy` */
    const char *env_file, *listen, *advertise, *tls_certificate, *tls_key;
    const char *netns, *pid, *interface, *address;
    const char *config, *hash;
    const char *task, *since;
    struct string_list events, hosts, against;
    bool wants_denied, wants_colour;
    const char *lasts; /* --for */
    struct string_list labels;
    bool wants_help, wants_json, is_quiet;
    struct string_list operands;
    size_t separated_count; /* of the last operands, which follow a "--" */
    struct arena arena;
};

/* `arguments` ends with NULL and `out` starts as all zeros. A value follows its flag or an "=". After a mistake the
 * other flags are still read, so that --result can report it. */
MUST_USE bool options_parse(const char *const *arguments, unsigned groups, struct options *out, struct error *error);

/* Whether --policy is a file, as opposed to a name. */
bool options_names_policy_file(const struct options *options);

/* Reads the file that --policy names, if any, into `options->input`, and loads that with the flags. With
 * --gateway, the name is one of the gateway's. */
MUST_USE bool options_load_policy(struct options *options, struct policy **out, struct error *error);

struct option_list {
    struct option_help {
        const char *heading, *name, *argument /* NULL for a switch */, *text;
    } *items;
    size_t count;
};

/* The flags of the groups, in the order of their headings. */
struct option_list options_list(unsigned groups, struct arena *arena);

/* Appends a line for each flag of the groups, under headings. */
void options_append_help(struct buffer *out, unsigned groups);

void options_free(struct options *options);
