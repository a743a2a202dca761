/* Fills a policy's structs from a document, as its tables of keys direct. */
#pragma once

#include "rules/document.h"
#include "rules/policy.h"

/* What the parsers of one document or flag share. */
struct loader {
    struct policy *policy;
    struct arena *arena; /* the policy's */
    const char *source;  /* the file, preset or flag */
    struct span folder;  /* that relative paths start from, with its last slash; may be empty */
    bool is_preset;
    struct error *error;
    const struct section *top; /* of a document that is no policy */
};

/* One row is all there is to a key: parsing, its default, its flag and the help all read it. */
struct key {
    const char *name; /* NULL for a flag that is short for another key's value */
    /* `field` is at `offset` in the section's struct. A failure's cause starts with its place. */
    bool (*parse)(struct loader *loader, const struct node *value, void *field);
    size_t offset;
    const struct section *section; /* the keys below this one; with no `parse`, they fill `field` */
    bool is_list;                  /* `parse` gets each item, and a lone value counts as a list of one */
    const char *default_text;
    const char *help;
    const char *flag;
    const char *argument;   /* what the help calls the flag's value */
    const char *flag_value; /* for a flag that takes none */
};

struct section {
    const char *home; /* where its keys go, as in "under sandbox:" */
    const struct key *keys;
    size_t key_count;
};

extern const struct section policy_section, credential_section, upstream_section, sandbox_section, audit_section,
    allow_section, deny_section, file_section, guard_section, git_section, mcp_section, graphql_section, budget_section,
    shared_budget_section;

MUST_USE bool section_parse(struct loader *loader, const struct section *section, const struct node *map, void *fields);
MUST_USE bool section_set_defaults(struct loader *loader, const struct section *section, void *fields);

/* `loader->source` names the flag. */
MUST_USE bool key_apply_setting(struct loader *loader, const struct policy_setting *setting);
MUST_USE bool key_apply(struct loader *loader, const struct key *key, const struct node *value, void *fields);

/* "SOURCE:LINE:COLUMN", kept in the policy. */
const char *loader_place(struct loader *loader, const struct node *node);

/* These return false. The first puts the node's place before the error that is already set. */
bool loader_blame(struct loader *loader, const struct node *node);
PRINTF(4, 5) bool loader_fail(struct loader *loader, const struct node *node, const char *fix, const char *format, ...);

/* Gives a single value that is not blank, trimmed, and kept in the policy with a NUL after it. */
MUST_USE bool loader_text(struct loader *loader, const struct node *node, struct span *out);

/* Gives the index of the value among `words`, some of which may be NULL. */
MUST_USE bool loader_choose(struct loader *loader, const struct node *value, const char *const *words, size_t count,
                            unsigned *out);

/* For a value that is one of two words. */
MUST_USE bool loader_choose_either(struct loader *loader, const struct node *value, const char *for_false,
                                   const char *for_true, bool *out);

/* Joins a relative path to the policy's folder. */
const char *loader_path(struct loader *loader, struct span path);

/* Parsers for a `const char *`, a `bool`, a `struct rate`, and an item of a `struct string_list`. */
MUST_USE bool key_parse_string(struct loader *loader, const struct node *value, void *field);
MUST_USE bool key_parse_bool(struct loader *loader, const struct node *value, void *field);
MUST_USE bool key_parse_rate(struct loader *loader, const struct node *value, void *field);
MUST_USE bool key_add_string(struct loader *loader, const struct node *value, void *field);

/* Parsers for the name of a variable, and for a name that goes into requests or records as it stands. */
MUST_USE bool key_parse_variable(struct loader *loader, const struct node *value, void *field);
MUST_USE bool key_parse_word(struct loader *loader, const struct node *value, void *field);

/* For a `uint64_t` of microseconds. */
MUST_USE bool key_parse_duration(struct loader *loader, const struct node *value, void *field);

/* Parsers for the `struct string_list` of `sandbox.hide` and of `sandbox.protect`. */
MUST_USE bool key_parse_hidden(struct loader *loader, const struct node *value, void *field);
MUST_USE bool key_parse_protected(struct loader *loader, const struct node *value, void *field);

/* For an item of the sandbox's `limits`. */
MUST_USE bool key_parse_limit(struct loader *loader, const struct node *value, void *field);

/* Fails unless `name` can be that of an environment variable. The error does not repeat it: it may be a secret. */
MUST_USE bool loader_check_variable(struct loader *loader, const struct node *node, struct span name);

/* Adds a rule in its short or long form. */
MUST_USE bool key_add_rule(struct loader *loader, const struct node *value, enum rule_role role,
                           struct rule_list *list);

/* Gives the terms of a rule, whose `terms` is `field`, after making them if it had none. */
struct terms *loader_terms(struct loader *loader, void *field);

/* Parsers of conditions, for the same field. */
MUST_USE bool key_parse_query(struct loader *loader, const struct node *value, void *field);
MUST_USE bool key_parse_git(struct loader *loader, const struct node *value, void *field);
MUST_USE bool key_parse_mcp(struct loader *loader, const struct node *value, void *field);
MUST_USE bool key_parse_graphql(struct loader *loader, const struct node *value, void *field);
MUST_USE bool key_parse_json(struct loader *loader, const struct node *value, void *field);

/* Parses the map under `credentials:` into the policy that is `field`. */
MUST_USE bool key_parse_credentials(struct loader *loader, const struct node *value, void *field);

/* Fills in defaults and checks what only the whole policy can tell. */
MUST_USE bool credentials_complete(struct policy *policy, struct error *error);

/* Adds an item of `sandbox.files` to the sandbox that is `field`. */
MUST_USE bool key_add_file(struct loader *loader, const struct node *value, void *field);

/* Finds the credentials that the files name. It comes before `credentials_complete`. */
MUST_USE bool files_complete(struct policy *policy, struct error *error);
