/* `describe DATE` writes the man pages and the completions' rows into the current folder. */

#include <fcntl.h>
#include <stdlib.h>

#include "base/file.h"
#include "packaging/describe/describe.h"

static const struct document {
    const char *name;
    void (*append)(struct buffer *out, const struct catalogue *catalogue);
} documents[] = {
    {"lychgate.1", man_append_overview},
    {"lychgate-policy.5", man_append_policy},
    {"rows", completion_append_rows},
};

static void add_topics(struct catalogue *catalogue, const struct command *const *list, const char *parent,
                       struct arena *arena)
{
    for (; list && *list; list++) {
        const char *name = (*list)->name;
        *ARENA_PUSH(arena, catalogue->topics, catalogue->count) = (struct topic){
            .command = *list,
            .parent = parent,
            .words = arena_printf(arena, "%s%s%s", parent, *parent ? " " : "", name).ptr,
            .page = arena_printf(arena, "lychgate-%s%s%s", parent, *parent ? "-" : "", name).ptr,
            .flags = options_list((*list)->groups, arena),
        };
        add_topics(catalogue, (*list)->subcommands, name, arena);
    }
}

/* Leaves `text` empty. */
static bool save(const char *name, struct buffer *text, struct error *error)
{
    CLEANUP(fd_close) int fd = open(name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    if (fd < 0 || !fd_write_all(fd, buffer_view(text)))
        return error_set_errno(error, NULL, "cannot write %s", name);
    buffer_clear(text);
    return true;
}

static bool describe(const char *date, struct error *error)
{
    CLEANUP(arena_free) struct arena arena = {0};
    CLEANUP(buffer_free) struct buffer text = {0};
    struct catalogue catalogue = {.date = date};
    add_topics(&catalogue, commands, "", &arena);
    for (size_t i = 0; i < catalogue.count; i++) {
        man_append_command(&text, &catalogue, &catalogue.topics[i]);
        if (!save(arena_printf(&arena, "%s.1", catalogue.topics[i].page).ptr, &text, error))
            return false;
    }
    for (size_t i = 0; i < COUNT(documents); i++) {
        documents[i].append(&text, &catalogue);
        if (!save(documents[i].name, &text, error))
            return false;
    }
    return true;
}

int main(int count, char **arguments)
{
    struct error error = {0};
    if (count != 2)
        error_set(&error, "give CHANGELOG.md a heading \"## VERSION - DATE\"", "the release has no date");
    else if (describe(arguments[1], &error))
        return EXIT_SUCCESS;
    error_report(&error);
    return EXIT_FAILURE;
}
