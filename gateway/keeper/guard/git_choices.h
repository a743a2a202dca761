/* The few settings of the user's git config that a task gets too. None can hold a secret. */
#pragma once

#include "base/arena.h"
#include "gateway/keeper/guard/git_config.h"

/* All zeros is none. */
struct git_choices {
    struct git_choice *items;
    size_t count;
    const char *excludes_file, *attributes_file; /* on the host */
    bool has_own_attributes_file;                /* the repository's config names another */
};

/* Keeps the setting that `config` is at, if it is one of the few. It takes the place of an earlier value. */
void git_choices_note(struct git_choices *choices, const struct git_config *config, struct arena *arena);

/* Lets GIT_AUTHOR_NAME and GIT_AUTHOR_EMAIL win, as in git and as CI jobs set them. */
void git_choices_note_variables(struct git_choices *choices, struct arena *arena);

struct git_choices git_choices_without_filters(struct git_choices choices, struct arena *arena);

/* Appends the settings that turn `from` into `to`, without the files. */
void git_choices_append_changes(struct buffer *out, const struct git_choices *from, const struct git_choices *to);
