/* `lychgate watch`: follows the logs of all the caller's running tasks, or a gateway's events. */

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/encoding.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "gateway/audit/dump.h"
#include "gateway/audit/follower.h"
#include "gateway/audit/member.h"
#include "gateway/cli/command.h"
#include "gateway/cli/prompts.h"
#include "gateway/cli/subscription.h"

enum { LOOK_MS = 200, MAX_RECORDS_PER_LOOK = 10000, RETRY_US = 10 * 1000 * 1000 };

struct followed {
    struct remote remote;
    struct audit_follower follower; /* its `fd` is -1 while the task has not answered */
    uint64_t retry_us;
    struct arena arena;
    struct followed *next;
};

struct watcher {
    struct remotes remotes;
    struct followed *tasks;
    struct subscription subscription; /* for a gateway, whose logs are its own */
    struct prompts prompts;
    struct buffer lines, prompt; /* to be shown, and on the screen */
    bool as_json, has_keyboard;
};

static void append_line(struct buffer *out, const char *task, const json_t *record)
{
    uint64_t seconds = 0;
    char stamp[] = "--:--:--";
    if (clock_parse_rfc3339(span_view_string(member_text(record, "time")), &seconds))
        strftime(stamp, sizeof stamp, "%T", localtime_r(&(time_t){(time_t)seconds}, &(struct tm){0}));
    CLEANUP(buffer_free) struct buffer text = {0};
    const char *reason = member_text(record, "reason"), *ended_by = member_text(record, "ended_by");
    if (ended_by[0])
        buffer_printf(&text, "ended by %s, status %lld", ended_by, member_number(record, "exit"));
    else
        buffer_printf(&text, "%s ", reason[0] ? "denied" : member_text(record, "action"));
    if (json_object_get(record, "id"))
        buffer_printf(&text, "%lld: ", member_number(record, "id"));
    if (json_object_get(record, "host"))
        remote_append_request(&text, record);
    else
        buffer_append_string(&text, member_text(record, "rule"));
    if (reason[0])
        buffer_printf(&text, " (%s)", reason);
    buffer_printf(out, "%s %s  ", stamp, task);
    text_append_printable(out, span_trim(buffer_view(&text)));
}

/* A denied lookup is followed by the attempt that it was for, which says more. */
static bool is_news(struct span record)
{
    if (span_contains(record, SPAN("\"event\":\"policy\"")) || span_contains(record, SPAN("\"event\":\"task.end\"")))
        return true;
    return span_contains(record, SPAN("\"verdict\":\"deny\"")) && !span_contains(record, SPAN("\"quiet\":true")) &&
           !span_contains(record, SPAN("\"event\":\"dns\""));
}

static void take_record(struct watcher *watcher, const struct remote *remote, struct span line)
{
    json_auto_t *record = is_news(line) ? json_loadb(line.ptr, line.len, JSON_ALLOW_NUL, NULL) : NULL;
    /* A client's labels can look like anything. */
    if (!record || member_is(record, "event", "task.start"))
        return;
    if (watcher->as_json)
        buffer_append(&watcher->lines, line);
    else
        append_line(&watcher->lines, remote->gateway ? remote->socket : remote->task, record);
    buffer_append_byte(&watcher->lines, '\n');
    if (watcher->has_keyboard)
        prompts_read(&watcher->prompts, remote, record);
    if (member_is(record, "event", "task.end"))
        prompts_forget(&watcher->prompts, remote->socket);
}

/* The stream starts now, so what is held already has to be asked for. */
static bool subscribe(struct watcher *watcher, struct error *error)
{
    struct remote remote = {.gateway = watcher->remotes.gateway};
    json_auto_t *answer = NULL;
    if (!subscription_open(remote.gateway, &watcher->subscription, error) ||
        !remote_call(&remote, (struct remote_call){"GET", .path = "/v1/approvals"}, &answer, error))
        return false;
    if (!watcher->as_json)
        buffer_printf(&watcher->lines, "following %s\n", remote.gateway);
    const json_t *list = json_object_get(answer, "approvals");
    for (size_t i = 0; i < json_array_size(list); i++) {
        json_t *held = json_array_get(list, i);
        remote.socket = remote.task = member_text(held, "task");
        json_object_set_new(held, "event", json_string("policy"));
        json_object_set_new(held, "action", json_string("hold"));
        if (json_object_get(held, "mask"))
            json_object_set(held, "path", json_object_get(held, "mask"));
        json_object_del(held, "mask");
        CLEANUP(buffer_free) struct buffer line = {0};
        dump_append(&line, held);
        take_record(watcher, &remote, buffer_view(&line));
    }
    return true;
}

static bool listen_to_gateway(struct watcher *watcher, struct error *error)
{
    if (watcher->subscription.fd < 0 && !subscribe(watcher, error))
        return false;
    bool is_open = subscription_receive(&watcher->subscription, error);
    for (struct span task, line; subscription_next(&watcher->subscription, &task, &line);) {
        CLEANUP(arena_free) struct arena arena = {0};
        const char *id = arena_copy(&arena, task).ptr;
        if (task.len) {
            take_record(watcher, &(struct remote){-1, id, id, watcher->remotes.gateway}, line);
            continue;
        }
        buffer_append(&watcher->lines, watcher->as_json ? line : SPAN("(some records were missed)"));
        buffer_append_byte(&watcher->lines, '\n');
    }
    return is_open;
}

/* False if there is more to read. */
static bool catch_up(struct watcher *watcher, struct followed *task)
{
    struct span line;
    for (int i = 0; i < MAX_RECORDS_PER_LOOK; i++) {
        if (task->follower.fd < 0 || !audit_follower_next(&task->follower, &line))
            return true;
        take_record(watcher, &task->remote, line);
    }
    return false;
}

static void open_log(struct watcher *watcher, struct followed *task)
{
    json_auto_t *about = NULL;
    task->retry_us = clock_steady_us() + RETRY_US;
    if (!remote_call(&task->remote, (struct remote_call){"GET", "", .patience_s = 1}, &about, &(struct error){0}))
        return;
    struct chain chain = {.seq = 1};
    const char *digits = member_text(about, "start_hash");
    for (size_t i = 0; i < CHAIN_HASH_BYTES && digits[0] && digits[1]; i++, digits += 2)
        chain.prev[i] = (char)(hex_digit_value(digits[0]) * 16 + hex_digit_value(digits[1]));
    int fd = open(member_text(about, "audit"), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd >= 0)
        task->follower = audit_follower_new(fd, task->remote.task, &chain);
    if (fd >= 0 && !watcher->as_json)
        buffer_printf(&watcher->lines, "following %s\n", task->remote.task);
}

static void follow(struct watcher *watcher, const struct remote *remote)
{
    struct followed **place = &watcher->tasks;
    while (*place && strcmp((*place)->remote.socket, remote->socket) != 0)
        place = &(*place)->next;
    if (!*place) {
        struct followed *task = *place = memory_new(sizeof *task);
        task->remote = (struct remote){remote->runtime_folder, arena_printf(&task->arena, "%s", remote->socket).ptr,
                                       .task = arena_printf(&task->arena, "%s", remote->task).ptr};
        task->follower.fd = -1;
    }
    if ((*place)->follower.fd < 0 && clock_steady_us() >= (*place)->retry_us)
        open_log(watcher, *place);
}

static void let_go(struct watcher *watcher, struct followed **place)
{
    struct followed *task = *place;
    *place = task->next;
    prompts_forget(&watcher->prompts, task->remote.socket);
    fd_close(&task->follower.fd);
    audit_follower_free(&task->follower);
    arena_free(&task->arena);
    free(task);
}

static bool look(struct watcher *watcher, struct error *error)
{
    if (watcher->remotes.gateway)
        return listen_to_gateway(watcher, error);
    if (!remotes_list(&watcher->remotes, error))
        return false;
    for (size_t i = 0; i < watcher->remotes.count; i++)
        follow(watcher, &watcher->remotes.items[i]);
    for (struct followed **place = &watcher->tasks; *place;) {
        /* A socket outlasts its task's last record. */
        bool is_over = faccessat(watcher->remotes.runtime_folder, (*place)->remote.socket, F_OK, 0) != 0;
        if (catch_up(watcher, *place) && is_over)
            let_go(watcher, place);
        else
            place = &(*place)->next;
    }
    return true;
}

/* The question is the last line, and is written again below whatever follows it. */
static bool show(struct watcher *watcher, struct error *error)
{
    CLEANUP(buffer_free) struct buffer prompt = {0}, text = {0};
    prompts_append(&watcher->prompts, &prompt);
    if (!buffer_size(&watcher->lines) && span_equal(buffer_view(&prompt), buffer_view(&watcher->prompt)))
        return true;
    buffer_append_string(&text, buffer_size(&watcher->prompt) ? "\r\x1b[K" : "");
    buffer_append(&text, buffer_view(&watcher->lines));
    buffer_append(&text, buffer_view(&prompt));
    buffer_clear(&watcher->lines);
    buffer_clear(&watcher->prompt);
    buffer_append(&watcher->prompt, buffer_view(&prompt));
    return command_print(&text, error);
}

/* False to quit. */
static bool await_key(struct watcher *watcher, int signals)
{
    struct pollfd sources[] = {{signals, .events = POLLIN},
                               {watcher->has_keyboard ? STDIN_FILENO : -1, .events = POLLIN},
                               {watcher->subscription.fd, .events = POLLIN}};
    char key = 0;
    poll(sources, COUNT(sources), LOOK_MS);
    if (sources[0].revents || (sources[1].revents && read(STDIN_FILENO, &key, 1) != 1))
        return false;
    key = ascii_lower(key);
    struct error error;
    if ((key == 'y' || key == 'n') && !prompts_answer(&watcher->prompts, &watcher->remotes, key == 'y', &error)) {
        text_append_printable(&watcher->lines, span_view_string(error.cause));
        buffer_append_byte(&watcher->lines, '\n');
    }
    return key != 'q';
}

static bool watch(struct options *options, UNUSED int *status, struct error *error)
{
    static const int ending_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    CLEANUP(fd_close) int signals = command_catch_signals(ending_signals, COUNT(ending_signals));
    struct watcher watcher = {REMOTES_OF(options), .subscription = SUBSCRIPTION_NONE, .as_json = options->wants_json};
    struct termios usual;
    watcher.has_keyboard = !watcher.as_json && isatty(STDOUT_FILENO) && tcgetattr(STDIN_FILENO, &usual) == 0;
    if (watcher.has_keyboard) {
        struct termios by_key = usual;
        by_key.c_lflag &= ~(ICANON | ECHO);
        by_key.c_cc[VMIN] = 1;
        tcsetattr(STDIN_FILENO, TCSAFLUSH, &by_key);
        buffer_append_string(&watcher.lines, "Watching your tasks; q quits.\n");
    }
    bool is_well;
    while ((is_well = look(&watcher, error) && show(&watcher, error)) && await_key(&watcher, signals))
        continue;
    if (watcher.has_keyboard)
        tcsetattr(STDIN_FILENO, TCSAFLUSH, &usual);
    while (watcher.tasks)
        let_go(&watcher, &watcher.tasks);
    is_well = show(&watcher, error) && is_well;
    subscription_close(&watcher.subscription);
    prompts_free(&watcher.prompts);
    remotes_free(&watcher.remotes);
    buffer_free(&watcher.lines);
    buffer_free(&watcher.prompt);
    return is_well;
}

const struct command watch_command = {
    .name = "watch",
    .usage = "[--gateway SOCKET] [--json]",
    .summary = "Follow your running tasks, and approve or grant with one key.",
    .groups = OPTIONS_JSON | OPTIONS_GATEWAY,
    .run = watch,
};
