/* Reads the text of a git config file, and takes the secrets out of one. The syntax is that of git-config(1). */
#pragma once

#include "base/buffer.h"

/* Start from all zeros, with `rest` set to the text. */
struct git_config {
    struct span rest;
    bool takes_lone_keys;     /* a key with no "=" is then a setting, with the value "true" */
    struct buffer section;    /* in lower case, and without the subsection */
    struct buffer subsection; /* unquoted */
    struct buffer key;        /* in lower case */
    struct buffer value;      /* unquoted */
};

/* Moves to the next setting; false at the end. What git would refuse is passed over. */
bool git_config_next(struct git_config *config);

bool git_config_is(const struct git_config *config, const char *section, const char *key);

void git_config_free(struct git_config *config);

/* Appends one setting under a header of its own, or nothing if `value` is NULL. `subsection` may be NULL. */
void git_config_append_setting(struct buffer *out, const char *section, const char *subsection, const char *key,
                               const char *value);

/* Appends `text` without the settings that hold a secret, and without the credentials in URLs. Comments count too. */
void git_config_append_masked(struct buffer *out, struct span text);
