#include "gateway/keeper/guard/git_choices.h"

#include <stdlib.h>

static const struct kind {
    const char *section, *key;
    const char *variable;
    const char *undone_by; /* the value that stands for none */
    bool is_command;
} kinds[] = {
    {"user", "name", .variable = "GIT_AUTHOR_NAME"},
    {"user", "email", .variable = "GIT_AUTHOR_EMAIL"},
    {"core", "autocrlf", .undone_by = "false"},
    {"core", "eol", .undone_by = "native"},
    /* Without the filter's commands git then fails, where it would have committed the file unfiltered. */
    {"filter", "required", .undone_by = "false"},
    {"filter", "clean", .undone_by = "", .is_command = true},
    {"filter", "smudge", .undone_by = "", .is_command = true},
    {"filter", "process", .undone_by = "", .is_command = true},
};

/* What `git lfs install` writes. Any other command could hold a secret. */
static const char *const known_commands[] = {"git-lfs clean -- %f", "git-lfs smudge -- %f",
                                             "git-lfs smudge --skip -- %f", "git-lfs filter-process",
                                             "git-lfs filter-process --skip"};

struct git_choice {
    const struct kind *kind;
    const char *subsection; /* NULL for none */
    const char *value;      /* NULL for a command that stays outside */
};

static bool is_of_a_filter(const struct kind *kind)
{
    return strcmp(kind->section, "filter") == 0;
}

static struct git_choice *find(const struct git_choices *choices, const struct git_choice *like)
{
    for (size_t i = 0; i < choices->count; i++)
        if (choices->items[i].kind == like->kind &&
            span_equal(span_view_string(choices->items[i].subsection), span_view_string(like->subsection)))
            return &choices->items[i];
    return NULL;
}

static void put(struct git_choices *choices, struct git_choice choice, struct arena *arena)
{
    struct git_choice *earlier = find(choices, &choice);
    *(earlier ? earlier : ARENA_PUSH(arena, choices->items, choices->count)) = choice;
}

void git_choices_note(struct git_choices *choices, const struct git_config *config, struct arena *arena)
{
    struct span subsection = buffer_view(&config->subsection), value = buffer_view(&config->value);
    for (const struct kind *kind = kinds; kind < kinds + COUNT(kinds); kind++) {
        /* People keep spare identities under headers such as [user "work"], which git does not use. */
        if (!git_config_is(config, kind->section, kind->key) || is_of_a_filter(kind) != (subsection.len > 0))
            continue;
        bool is_safe = !kind->is_command || span_is_among(value, known_commands, COUNT(known_commands));
        put(choices,
            (struct git_choice){kind, subsection.len ? arena_copy(arena, subsection).ptr : NULL,
                                is_safe ? arena_copy(arena, value).ptr : NULL},
            arena);
    }
}

void git_choices_note_variables(struct git_choices *choices, struct arena *arena)
{
    for (const struct kind *kind = kinds; kind < kinds + COUNT(kinds); kind++)
        if (kind->variable && getenv(kind->variable))
            put(choices, (struct git_choice){kind, NULL, getenv(kind->variable)}, arena);
}

struct git_choices git_choices_without_filters(struct git_choices choices, struct arena *arena)
{
    const struct git_choices all = choices;
    choices.items = NULL;
    choices.count = 0;
    for (size_t i = 0; i < all.count; i++)
        if (!is_of_a_filter(all.items[i].kind))
            put(&choices, all.items[i], arena);
    return choices;
}

static const char *find_value(const struct git_choices *choices, const struct git_choice *like)
{
    const struct git_choice *found = find(choices, like);
    return found ? found->value : NULL;
}

static void append(struct buffer *out, const struct git_choice *choice, const char *value)
{
    git_config_append_setting(out, choice->kind->section, choice->subsection, choice->kind->key, value);
}

void git_choices_append_changes(struct buffer *out, const struct git_choices *from, const struct git_choices *to)
{
    for (size_t i = 0; i < from->count; i++)
        if (from->items[i].value && !find_value(to, &from->items[i]))
            append(out, &from->items[i], from->items[i].kind->undone_by);
    for (size_t i = 0; i < to->count; i++)
        if (!span_equal(span_view_string(find_value(from, &to->items[i])), span_view_string(to->items[i].value)))
            append(out, &to->items[i], to->items[i].value);
}
