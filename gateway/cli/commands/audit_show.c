/* `lychgate audit show` and `tail`: print a log as a timeline. */

#include <stdio.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "gateway/audit/openings.h"
#include "gateway/audit/wording.h"
#include "gateway/cli/commands/audit.h"

enum { PRINT_BYTES = 64 << 10, TAIL_LINES = 20, MICROSECONDS = 1000000 };

static const char *const colours[TONE_COUNT] = {
    [TONE_FAINT] = "\033[2m",    [TONE_PLAIN] = "\033[36m",    [TONE_ALLOWED] = "\033[32m",
    [TONE_NOTABLE] = "\033[33m", [TONE_DENIED] = "\033[1;31m",
};

struct timeline {
    const struct options *options;
    struct audit_reader reader;
    struct openings openings;
    struct patterns events, hosts;
    uint64_t since_s;
    bool has_colour;
    uint64_t started_count, ended_count; /* of the tasks that it is about */
    struct buffer last_task, text;
};

static void timeline_close(struct timeline *timeline)
{
    audit_reader_close(&timeline->reader);
    openings_free(&timeline->openings);
    buffer_free(&timeline->last_task);
    buffer_free(&timeline->text);
}

static struct patterns list_patterns(const struct string_list *values, struct arena *arena)
{
    struct patterns patterns = {0};
    for (size_t i = 0; i < values->count; i++) {
        size_t length = strlen(values->items[i]);
        char *lower = arena_alloc(arena, length, 1);
        for (size_t at = 0; at < length; at++)
            lower[at] = ascii_lower(values->items[i][at]);
        for (struct span rest = {lower, length}, item; span_next(&rest, ',', &item);)
            *ARENA_PUSH(arena, patterns.items, patterns.count) = span_trim(item);
    }
    return patterns;
}

/* A misspelt name would show nothing, as if nothing of the kind had happened. */
static bool check_events(const struct patterns *events, struct error *error)
{
    static const char known[] = "task.start exec dns connect request response close scrub limit file policy task.end";
    for (size_t i = 0; i < events->count; i++) {
        struct span pattern = events->items[i];
        span_drop_prefix(&pattern, SPAN("!"));
        bool is_known = false;
        for (struct span rest = span_view_string(known), name; span_next(&rest, ' ', &name);)
            is_known |= patterns_match(&(struct patterns){&pattern, 1}, name);
        if (!is_known) {
            error_set(error, NULL, "--event: there is no event \"%.*s\"", SPAN_ARG(pattern));
            return error_set_fix(error, "name any of: %s", known);
        }
    }
    return true;
}

static bool parse_since(const char *text, uint64_t *out_s, struct error *error)
{
    uint64_t ago_us, now_us = clock_wall_us();
    if (!text || clock_parse_rfc3339(span_view_string(text), out_s) || clock_parse(span_view_string(text), "%F", out_s))
        return true;
    if (!units_parse_duration(span_view_string(text), &ago_us, error))
        return error_set(error, "write 10m, say, or 2027-01-02, or 2027-01-02T09:00:00Z",
                         "--since: \"%s\" is not a time", text);
    *out_s = ago_us < now_us ? (now_us - ago_us) / MICROSECONDS : 0;
    return true;
}

static bool timeline_open(struct options *options, struct timeline *timeline, struct error *error)
{
    const char *no_colour = getenv("NO_COLOR");
    timeline->options = options;
    timeline->events = list_patterns(&options->events, &options->arena);
    timeline->hosts = list_patterns(&options->hosts, &options->arena);
    timeline->has_colour = options->wants_colour || (isatty(STDOUT_FILENO) && !(no_colour && no_colour[0]));
    return check_events(&timeline->events, error) && parse_since(options->since, &timeline->since_s, error) &&
           audit_open_operand(options, &timeline->reader, error);
}

static bool is_wanted(const struct timeline *timeline, struct record *record, struct record *about)
{
    uint64_t time_s;
    return (!timeline->options->wants_denied || record_is(record, "verdict", "deny")) &&
           (!timeline->events.count || patterns_match(&timeline->events, record_text(record, "event"))) &&
           (!timeline->hosts.count || patterns_match(&timeline->hosts, record_text(about, "host"))) &&
           (!timeline->since_s ||
            (clock_parse_rfc3339(record_text(record, "time"), &time_s) && time_s >= timeline->since_s));
}

static void paint(const struct timeline *timeline, const char *colour, struct buffer *out)
{
    if (timeline->has_colour)
        buffer_printf(out, "\033[0m%s", colour);
}

static void append_column(struct buffer *out, struct span text, size_t width)
{
    text_append_printable(out, text);
    buffer_printf(out, "%*s", (int)(text.len < width ? width - text.len : 0) + 1, "");
}

static void append_entry(const struct timeline *timeline, struct record *record, struct record *about,
                         struct buffer *out)
{
    enum tone tone = wording_tone(record);
    paint(timeline, colours[TONE_FAINT], out);
    append_column(out,
                  span_first(span_skip(record_text(record, "time"), strlen("2027-01-02T")), strlen("09:00:00.000")), 0);
    paint(timeline, colours[tone], out);
    append_column(out, span_view_string(wording_verdict(record)), strlen("observe"));
    append_column(out, record_text(record, "event"), strlen("task.start"));
    paint(timeline, tone == TONE_FAINT || tone == TONE_DENIED ? colours[tone] : "", out);
    size_t size = buffer_size(out);
    wording_append_subject(out, about);
    CLEANUP(buffer_free) struct buffer details = {0};
    wording_append_details(&details, record);
    buffer_append_string(out, buffer_size(out) > size && buffer_size(&details) ? "  " : "");
    paint(timeline, colours[TONE_FAINT], out);
    buffer_append(out, buffer_view(&details));
    paint(timeline, "", out);
    buffer_append_byte(out, '\n');
}

/* A heading comes wherever the task or the day changes. */
static void append_heading(struct timeline *timeline, struct record *record, struct buffer *out)
{
    CLEANUP(buffer_free) struct buffer heading = {0};
    text_append_printable(&heading, record_text(record, "task"));
    buffer_append_string(&heading, ", ");
    text_append_printable(&heading, span_first(record_text(record, "time"), strlen("2027-01-02")));
    if (span_equal(buffer_view(&heading), buffer_view(&timeline->last_task)))
        return;
    buffer_clear(&timeline->last_task);
    buffer_append(&timeline->last_task, buffer_view(&heading));
    buffer_printf(out, "task %s (UTC)\n", buffer_view_string(&heading));
}

/* Moves to the next record that passes the filters. `about` is the one that says what it concerns. */
static bool next_wanted(struct timeline *timeline, struct record **about)
{
    struct record *record = &timeline->reader.record;
    while (audit_reader_next_record(&timeline->reader)) {
        const char *task = timeline->options->task;
        if (task && !record_is(record, "task", task))
            continue;
        timeline->started_count += record_is(record, "event", "task.start");
        timeline->ended_count += record_is(record, "event", "task.end");
        struct record *opening = openings_follow(&timeline->openings, record);
        *about = opening ? opening : record;
        if (is_wanted(timeline, record, *about))
            return true;
    }
    return false;
}

static bool flush(struct timeline *timeline, struct error *error)
{
    bool is_printed = command_print(&timeline->text, error);
    buffer_clear(&timeline->text);
    return is_printed;
}

static bool print_rest(struct timeline *timeline, uint64_t skipped_count, struct error *error)
{
    struct record *record = &timeline->reader.record;
    for (struct record *about; next_wanted(timeline, &about);) {
        if (skipped_count) {
            skipped_count--;
        } else if (timeline->options->wants_json) {
            buffer_append(&timeline->text, record->json);
            buffer_append_byte(&timeline->text, '\n');
        } else {
            append_heading(timeline, record, &timeline->text);
            append_entry(timeline, record, about, &timeline->text);
        }
        if (buffer_size(&timeline->text) >= PRINT_BYTES && !flush(timeline, error))
            return false;
    }
    return flush(timeline, error) && audit_reader_check_records(&timeline->reader, error);
}

static bool show(struct options *options, UNUSED int *status, struct error *error)
{
    CLEANUP(timeline_close) struct timeline timeline = {.reader = AUDIT_READER_INIT};
    if (!timeline_open(options, &timeline, error) || !print_rest(&timeline, 0, error))
        return false;
    if (options->task && !timeline.started_count)
        fputs("lychgate: no task of that name starts in this log; without --task, the headings name them\n", stderr);
    if (timeline.reader.damaged_count)
        fputs("lychgate: some lines are not records; `lychgate audit verify` names them\n", stderr);
    return true;
}

static bool count_wanted(struct options *options, const char **path, uint64_t *count, struct error *error)
{
    CLEANUP(timeline_close) struct timeline timeline = {.reader = AUDIT_READER_INIT};
    if (!timeline_open(options, &timeline, error))
        return false;
    *path = timeline.reader.path;
    for (struct record *about; next_wanted(&timeline, &about);)
        ++*count;
    return true;
}

static bool tail(struct options *options, UNUSED int *status, struct error *error)
{
    const char *path;
    uint64_t count = 0;
    if (!count_wanted(options, &path, &count, error))
        return false;
    /* By now another task may be the latest. */
    options->operands = (struct string_list){&path, 1};
    CLEANUP(timeline_close) struct timeline timeline = {.reader = AUDIT_READER_INIT};
    CLEANUP(fd_close) int changes = inotify_init1(IN_CLOEXEC);
    if (changes < 0 || inotify_add_watch(changes, path, IN_MODIFY) < 0)
        return error_set_errno(error, NULL, "cannot watch %s", path);
    if (!timeline_open(options, &timeline, error))
        return false;
    timeline.reader.is_live = true;
    for (uint64_t skipped = count > TAIL_LINES ? count - TAIL_LINES : 0; print_rest(&timeline, skipped, error);
         skipped = 0) {
        if (timeline.ended_count && timeline.ended_count >= timeline.started_count)
            return true;
        if (read(changes, &(struct inotify_event){0}, sizeof(struct inotify_event)) < 0)
            return error_set_errno(error, NULL, "cannot watch %s", path);
    }
    return false;
}

const struct command audit_show_command = {
    .name = "show",
    .usage = "[FLAGS] [LOG|TASK]",
    .summary = "Print a log as a timeline.",
    .groups = OPTIONS_TIMELINE | OPTIONS_JSON,
    .max_operands = 1,
    .run = show,
};

const struct command audit_tail_command = {
    .name = "tail",
    .usage = "[FLAGS] [LOG|TASK]",
    .summary = "Print the last records of a log, and follow it until its tasks have ended.",
    .groups = OPTIONS_TIMELINE | OPTIONS_JSON,
    .max_operands = 1,
    .run = tail,
};
