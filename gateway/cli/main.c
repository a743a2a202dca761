/* Finds the command that the arguments name, and runs it. */

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/proxy_link.h"
#include "gateway/cli/command.h"
#include "gateway/cli/version.h"
#include "gateway/proxy/main.h"
#include "rules/spelling.h"

static void append_commands(struct buffer *out, const struct command *const *list)
{
    buffer_append_string(out, "\nCommands:\n");
    for (; *list; list++)
        buffer_printf(out, "  %-9s %s\n", (*list)->name, (*list)->summary);
}

static void append_overview(struct buffer *out)
{
    buffer_append_string(out, "lychgate runs code that nobody has reviewed, behind a gateway that allows only what a\n"
                              "policy names, adds credentials that the code never sees, and records every attempt.\n\n"
                              "Usage: lychgate COMMAND [FLAGS]\n");
    append_commands(out, commands);
    buffer_append_string(out, "\nExample:\n  lychgate run --allow 'GET example.com' -- curl https://example.com\n\n"
                              "`lychgate COMMAND --help` lists a command's flags, `lychgate --version` the version.\n");
}

static bool print_help(const struct command *command, const char *prefix, struct error *error)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    buffer_printf(&text, "Usage: %s %s %s\n\n%s\n", prefix, command->name, command->usage, command->summary);
    if (command->subcommands)
        append_commands(&text, command->subcommands);
    options_append_help(&text, command->groups);
    return command_print(&text, error);
}

static bool parse_and_run(const struct command *command, const char *prefix, const char *const *arguments,
                          struct options *options, int *status, struct error *error)
{
    if (!options_parse(arguments, command->groups, options, error))
        return false;
    if (command->subcommands && !options->wants_help)
        *status = EXIT_BAD_INPUT;
    if (options->wants_help || command->subcommands)
        return print_help(command, prefix, error);
    if (options->operands.count > command->max_operands) {
        error_set(error, NULL, "unexpected argument \"%s\"", options->operands.items[command->max_operands]);
        return error_set_fix(error, "write %s %s %s%s", prefix, command->name, command->usage,
                             strstr(command->usage, "RULE") ? ", with quotes around the whole RULE" : "");
    }
    return command->run(options, status, error);
}

static void refuse_name(const struct command *const *list, const char *prefix, const char *name, struct error *error)
{
    struct spelling spelling = {.word = span_view_string(name)};
    for (; *list; list++)
        spelling_offer(&spelling, (*list)->name);
    error_set(error, NULL, "unknown command \"%s\"", name);
    if (spelling_is_close(&spelling))
        error_set_fix(error, "did you mean `%s %s`?", prefix, spelling.nearest);
    else
        error_set_fix(error, "%s`%s --help` lists the commands",
                      name[0] == '-' ? "put the command before its flags; " : "", prefix);
}

static bool is_help(const char *word)
{
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0;
}

/* `prefix` is what was typed before `name`. */
static int dispatch(const struct command *const *list, const char *prefix, const char *name,
                    const char *const *arguments)
{
    const struct command *const *command = list;
    while (*command && strcmp((*command)->name, name) != 0)
        command++;
    CLEANUP(options_free) struct options options = {0};
    struct error error = {0};
    int status = EXIT_SUCCESS;
    if (!*command) {
        refuse_name(list, prefix, name, &error);
    } else if ((*command)->subcommands && *arguments && !is_help(*arguments)) {
        prefix = arena_printf(&options.arena, "%s %s", prefix, name).ptr;
        return dispatch((*command)->subcommands, prefix, *arguments, arguments + 1);
    } else if (parse_and_run(*command, prefix, arguments, &options, &status, &error)) {
        return status;
    }
    error_report(&error);
    return *command && (*command)->on_failure ? (*command)->on_failure(&options, &error) : EXIT_BAD_INPUT;
}

/* A file opened later must not take the number of a closed stream, or output would land in it. */
static bool fill_closed_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            return false;
    return true;
}

/* Any command may hold secrets, if only in its environment. This keeps them from core dumps and from the user's other
 * programs, and forks inherit it. An exec undoes the flag, so the limit is there for a secret's command. */
static bool hide_memory(struct error *error)
{
    struct rlimit core = {0};
    getrlimit(RLIMIT_CORE, &core);
    core.rlim_cur = 0;
    return (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) == 0 && setrlimit(RLIMIT_CORE, &core) == 0) ||
           error_set_errno(error, NULL, "cannot hide lychgate's memory");
}

int main(int count, char **arguments)
{
    struct error error;
    if (!hide_memory(&error)) {
        error_report(&error);
        return EXIT_LYCHGATE_FAILED;
    }
    if (!fill_closed_streams())
        return EXIT_LYCHGATE_FAILED;
    const char *name = count > 1 ? arguments[1] : "--help";
    if (strcmp(name, PROXY_COMMAND) == 0)
        return proxy_main(PROXY_CHANNEL_FD);
    /* If the caller ignored it, the kernel would throw our children's statuses away, and each would seem to succeed. */
    signal(SIGCHLD, SIG_DFL);
    bool wants_help = is_help(name);
    if (wants_help && count > 2)
        return dispatch(commands, "lychgate", arguments[2], (const char *[]){"--help", NULL});

    CLEANUP(buffer_free) struct buffer text = {0};
    if (wants_help)
        append_overview(&text);
    else if (strcmp(name, "--version") == 0 || strcmp(name, "version") == 0)
        buffer_append_string(&text, "lychgate " VERSION "\n");
    else
        return dispatch(commands, "lychgate", name, (const char *const *)arguments + 2);
    return command_print(&text, &error) && count > 1 ? EXIT_SUCCESS : EXIT_BAD_INPUT;
}
