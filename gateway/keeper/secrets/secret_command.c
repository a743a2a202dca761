#include "gateway/keeper/secrets/secret_command.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/pidfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "gateway/keeper/guard/repository.h"
#include "gateway/keeper/paths/programs.h"
#include "gateway/keeper/process/child.h"

/* Long enough for a person to unlock a password manager. */
enum { TIMEOUT_S = 60 };

#define TRY_IT "run the command yourself: it must print the secret and exit with status 0"

static const struct sandbox_mount *find_changing(struct span path, const struct view *view)
{
    const char *expanded = caller_expand(view->caller, arena_copy(view->arena, path).ptr, view->arena);
    struct route route = route_trace("/", expanded, view->arena);
    return view_find_changing(view, &route);
}

/* As .venv/bin does, which an earlier task may have written, whatever this one may. */
static bool lies_in_repository(struct span path, const struct view *view)
{
    const char *top = repository_find_project(view);
    if (!top)
        return false;
    struct route route = route_trace("/", arena_copy(view->arena, path).ptr, view->arena);
    bool is_within = route_is_within(route.end, top);
    for (size_t i = 0; i < route.link_count; i++)
        is_within |= route_is_within(route.links[i], top);
    return is_within;
}

/* One that this task can change is not passed over, but refused. */
static const char *find_program(const char *name, const struct view *view)
{
    struct span folders = span_view_string(programs_search_path());
    const char *path;
    while ((path = programs_next(&folders, name, view)) && !strchr(name, '/') &&
           !find_changing(span_view_string(path), view) && lies_in_repository(span_view_string(path), view))
        continue;
    return path;
}

static bool check_path(struct span path, const char *owner, const struct view *view, struct error *error)
{
    const struct sandbox_mount *mount = span_has_byte(path, '/') ? find_changing(path, view) : NULL;
    return !mount || error_set(error, "move it out of the mount, or mount that read-only",
                               "%s's command uses %.*s, which a task can change through the rw mount %s", owner,
                               SPAN_ARG(path), mount->source);
}

/* A path may be the whole argument, or a word of "--config=PATH" or of a line for a shell. */
bool secret_command_check_word(const char *argument, const char *owner, const struct view *view, struct error *error)
{
    if (!check_path(span_view_string(argument), owner, view, error))
        return false;
    for (size_t length; *argument; argument += length ? length : 1) {
        length = strcspn(argument, " \t\n=:@'\"`;|&<>()");
        if (!check_path((struct span){argument, length}, owner, view, error))
            return false;
    }
    return true;
}

const char *const *secret_command_environment(const struct view *view)
{
    CLEANUP(buffer_free) struct buffer kept = {0};
    for (struct span rest = span_view_string(programs_search_path()), folder; span_next(&rest, ':', &folder);)
        if (folder.len && !find_changing(folder, view) && !lies_in_repository(folder, view))
            buffer_printf(&kept, "%s%.*s", buffer_size(&kept) ? ":" : "", SPAN_ARG(folder));
    struct string_list list = {0};
    string_list_add(&list, arena_printf(view->arena, "PATH=%s", buffer_view_string(&kept)).ptr, view->arena);
    for (char **variable = environ; *variable; variable++)
        if (!span_starts_with(span_view_string(*variable), SPAN("PATH=")))
            string_list_add(&list, *variable, view->arena);
    string_list_add(&list, NULL, view->arena);
    return list.items;
}

/* Reads until the command exits and not until the pipe closes, which an agent that it started may hold open. */
static bool collect(pid_t pid, int output, struct buffer *out, struct error *error)
{
    CLEANUP(fd_close) int process = pidfd_open(pid, 0);
    if (process < 0 || fcntl(output, F_SETFL, O_NONBLOCK) < 0)
        return error_set_errno(error, NULL, "cannot be watched");
    /* Any other signal that the keeper catches ends the wait. */
    sigset_t harmless;
    sigemptyset(&harmless);
    sigaddset(&harmless, SIGWINCH);
    sigaddset(&harmless, SIGCONT);
    struct pollfd watched[] = {{.fd = output, .events = POLLIN}, {.fd = process, .events = POLLIN}};
    while (!watched[1].revents) {
        int count = ppoll(watched, COUNT(watched), &(struct timespec){.tv_sec = TIMEOUT_S}, &harmless);
        if (count < 0)
            return error_set(error, NULL, "was interrupted");
        if (count == 0)
            return error_set(error, TRY_IT, "printed nothing for %d seconds", TIMEOUT_S);
        if (fd_read_all(output, SECRET_MAX_BYTES, out))
            watched[0].fd = -1;
        if (buffer_size(out) > SECRET_MAX_BYTES)
            return error_set(error, TRY_IT, "printed more than %d bytes", SECRET_MAX_BYTES);
    }
    return true;
}

static enum secret_finding run(struct child_program *program, struct buffer *out, struct error *error)
{
    int ends[2] = {-1, -1};
    bool has_pipe = pipe2(ends, O_CLOEXEC) == 0 || error_set_errno(error, NULL, "cannot make a pipe");
    CLEANUP(fd_close) int output = ends[0];
    program->output = ends[1];
    pid_t pid = 0;
    bool is_started = has_pipe && (child_start(program, &pid, error) || error_set_fix(error, TRY_IT));
    fd_close(&ends[1]);
    if (!is_started)
        return SECRET_FAULTY;

    bool is_collected = collect(pid, output, out, error);
    if (!is_collected)
        kill(pid, SIGKILL);
    int status = child_reap(pid);
    if (is_collected && status == 0)
        return SECRET_FOUND;
    if (is_collected)
        error_set(error, TRY_IT, "%s", child_describe(status).text);
    error_set(error, error->fix, "the secret's command %s %s", program->path, error->cause);
    /* One that was killed has not said that it has no secret. */
    return is_collected && WIFEXITED(status) ? SECRET_ABSENT : SECRET_FAULTY;
}

struct string_list secret_command_resolve(const struct string_list *command, const struct view *view)
{
    const char *path = find_program(command->items[0], view);
    const char **words = arena_alloc(view->arena, command->count + 1, sizeof *words);
    for (size_t i = 0; i < command->count; i++)
        words[i] = i == 0 && path ? path : command->items[i];
    return (struct string_list){words, command->count};
}

enum secret_finding secret_command_check(const struct string_list *command, const char *owner, const struct view *view,
                                         struct error *error)
{
    const char *path = command->items[0][0] == '/' ? command->items[0] : NULL;
    if (path && !check_path(span_view_string(path), owner, view, error))
        return SECRET_FAULTY;
    for (size_t i = 1; i < command->count; i++)
        if (!secret_command_check_word(command->items[i], owner, view, error))
            return SECRET_FAULTY;
    if (!path || access(path, F_OK) < 0) {
        error_set(error, "install it, or give its full path", "cannot find %s's command %s", owner, command->items[0]);
        return SECRET_ABSENT;
    }
    return SECRET_FOUND;
}

enum secret_finding secret_command_run(const struct string_list *command, bool is_quiet, const struct view *view,
                                       struct buffer *out, struct error *error)
{
    enum secret_finding finding = secret_command_check(command, "the secret", view, error);
    if (finding != SECRET_FOUND)
        return finding;
    struct child_program program = {.path = command->items[0],
                                    .argv = command->items,
                                    .environment = secret_command_environment(view),
                                    .channel = -1,
                                    .is_quiet = is_quiet};
    return run(&program, out, error);
}
