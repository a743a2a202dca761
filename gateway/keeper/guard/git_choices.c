#include "gateway/keeper/guard/git_choices.h"

#include <stdlib.h>

static const struct kind {
    const char *section, *key;
    const char *variable;
} kinds[] = {
    {"user", "name", .variable = "GIT_AUTHOR_NAME"},
    {"user", "email", .variable = "GIT_AUTHOR_EMAIL"},
};

struct git_choice {
    const struct kind *kind;
    const char *subsection; /* NULL for none */
    const char *value;
};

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
        if (!git_config_is(config, kind->section, kind->key) || subsection.len)
            continue;
        put(choices, (struct git_choice){kind, NULL, arena_copy(arena, value).ptr}, arena);
    }
}

void git_choices_note_variables(struct git_choices *choices, struct arena *arena)
{
    for (const struct kind *kind = kinds; kind < kinds + COUNT(kinds); kind++)
        if (kind->variable && getenv(kind->variable))
            put(choices, (struct git_choice){kind, NULL, getenv(kind->variable)}, arena);
}

static void append(struct buffer *out, const struct git_choice *choice, const char *value)
{
    git_config_append_setting(out, choice->kind->section, choice->subsection, choice->kind->key, value);
}

void git_choices_append_changes(struct buffer *out, const struct git_choices *from, const struct git_choices *to)
{
    for (size_t i = 0; i < to->count; i++) {
        const struct git_choice *earlier = find(from, &to->items[i]);
        if (!earlier || strcmp(earlier->value, to->items[i].value) != 0)
            append(out, &to->items[i], to->items[i].value);
    }
}
