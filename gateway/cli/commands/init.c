/* `lychgate init`: writes a commented first policy for a person to review. */

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "gateway/cli/command.h"
#include "gateway/cli/survey.h"

/* The text that leads up to each list's items. */
static const struct part {
    const char *lead, *indent;
} parts[SUGGEST_KEY_COUNT] = {
    [SUGGEST_USE] =
        {"# A lychgate policy. A task can reach what is named here and nothing else, so read each line, and\n"
         "# remove what yours does not need. `lychgate check` on this file prints all that it allows.\n"
         "\n"
         "# Built-in policies. `lychgate presets` lists them, and `lychgate presets NAME` prints one.\n"
         "use:\n",
         "  "},
    [SUGGEST_ALLOW] = {"\n"
                       "# Further rules: [METHOD[,METHOD]] [scheme://]host[:port][/path]\n"
                       "allow:\n"
                       "  # - GET docs.example.com/guide/**\n",
                       "  "},
    [SUGGEST_ENV] = {"\n"
                     "# A host on your own network is refused unless its range is listed.\n"
                     "# upstream:\n"
                     "#   private: [10.0.0.0/8]\n"
                     "\n"
                     "sandbox:\n"
                     "  # The current folder is read-only. This line, or --write, lets the task change it.\n"
                     "  # mounts: [\".:rw\"]\n"
                     "  env:\n"
                     "    # - CI=1\n",
                     "    "},
};

static const char ending[] = "\n"
                             "# `lychgate check` fails if a later edit changes one of these verdicts.\n"
                             "tests:\n"
                             "  - {request: POST https://example.com/upload, expect: deny}\n";

static void append_policy(struct buffer *out, const struct suggestions *suggestions)
{
    for (enum suggestion_key key = 0; key < SUGGEST_KEY_COUNT; key++) {
        buffer_append_string(out, parts[key].lead);
        for (size_t i = 0; i < suggestions->count; i++) {
            const struct suggestion *item = &suggestions->items[i];
            if (item->key == key)
                buffer_printf(out, "%s%s- %s  # %s\n", parts[key].indent, item->is_left_off ? "# " : "", item->value,
                              item->why);
        }
    }
    buffer_append_string(out, ending);
}

static bool create_file(const char *path, struct span text, struct error *error)
{
    CLEANUP(fd_close) int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE);
    if (fd < 0 && errno == EEXIST)
        return error_set(error, "name another file, or - to print the policy", "%s exists already", path);
    if (fd >= 0 && fd_write_all(fd, text))
        return true;
    error_set_errno(error, "name another file, or - to print the policy", "cannot write %s", path);
    /* A cut file could pass for a policy, and would stand in the way of the next try. */
    if (fd >= 0)
        unlink(path);
    return false;
}

static bool init(struct options *options, UNUSED int *status, struct error *error)
{
    const char *path = options->operands.count ? options->operands.items[0] : FIRST_POLICY_FILE;
    CLEANUP(buffer_free) struct buffer text = {0}, word = {0};
    struct suggestions suggestions = survey_project(&options->arena);
    append_policy(&text, &suggestions);
    if (strcmp(path, "-") == 0)
        return command_print(&text, error);
    if (!create_file(path, buffer_view(&text), error))
        return false;

    /* To --policy, a bare word is a name and not a file. */
    buffer_append_string(&word, strpbrk(path, "/.") ? "" : "./");
    text_append_shell_word(&word, span_view_string(path));
    const char *shown = buffer_view_string(&word);
    buffer_clear(&text);
    buffer_printf(
        &text, "Wrote %s. Review it, and then:\n  lychgate check --policy %s\n  lychgate run --policy %s -- COMMAND\n",
        shown, shown, shown);
    return command_print(&text, error);
}

const struct command init_command = {
    .name = "init",
    .usage = "[FILE]",
    .summary = "Write a first policy for this project to " FIRST_POLICY_FILE ", or to FILE; - prints it.",
    .max_operands = 1,
    .run = init,
};
