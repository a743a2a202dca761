#include "gateway/keeper/workspace/wants.h"

#include "base/text.h"
#include "gateway/audit/record.h"

enum { MAX_NAMES = 1000, NAME_MAX_BYTES = 256, MAX_SUMMARY_LINES = 10, MAX_RECORD_BYTES = 256 << 10 };

struct want {
    const char *name;
    bool has_run, was_lamented;
};

static const char *const shells[] = {"sh", "bash", "dash", "zsh"};

/* A command follows each of these. */
static const char *const lead_ins[] = {"if", "then", "else", "elif", "do", "while", "until", "exec", "eval", "time"};

/* As shells, env, make, Python, Go and Node put it. */
static const struct span laments[] = {SPAN_INIT("not found"), SPAN_INIT("No such file"), SPAN_INIT("ENOENT")};

/* NULL past the limits. */
static struct want *find_or_add(struct wants *wants, struct span name)
{
    struct want *want = map_get(&wants->by_name, name);
    if (want || wants->count == MAX_NAMES || name.len > NAME_MAX_BYTES)
        return want;
    want = *ARENA_PUSH(&wants->arena, wants->items, wants->count) = arena_alloc(&wants->arena, 1, sizeof *want);
    name = arena_copy(&wants->arena, name);
    want->name = name.ptr;
    map_put(&wants->by_name, name, want);
    return want;
}

static bool is_in_word(char byte)
{
    return ascii_is_letter(byte) || ascii_is_digit(byte) || span_has_byte(SPAN("/._+-=@"), byte);
}

/* Moves on to the next word, and gives what lay before it too. */
static bool next_word(struct span *rest, struct span *gap, struct span *word)
{
    size_t start = 0;
    while (start < rest->len && !is_in_word(rest->ptr[start]))
        start++;
    size_t end = start;
    while (end < rest->len && is_in_word(rest->ptr[end]))
        end++;
    *gap = span_first(*rest, start);
    *word = span_skip(span_first(*rest, end), start);
    *rest = span_skip(*rest, end);
    return word->len;
}

/* Roughly, since a wrong guess costs at most a needless hint. */
static void read_script(struct wants *wants, struct span script)
{
    bool is_command = true;
    for (struct span gap, word; next_word(&script, &gap, &word);) {
        for (size_t i = 0; i < gap.len; i++)
            is_command |= span_has_byte(SPAN(";&|(`\n"), gap.ptr[i]);
        if (!is_command || span_has_byte(word, '=') || span_is_among(word, lead_ins, COUNT(lead_ins)))
            continue;
        find_or_add(wants, word);
        is_command = false;
    }
}

void wants_read_record(struct wants *wants, struct span line)
{
    CLEANUP(record_free) struct record record = {0};
    if (line.len > MAX_RECORD_BYTES || !record_parse(&record, line))
        return;
    struct span name = {0};
    for (struct span path = record_text(&record, "path"); span_next(&path, '/', &name);)
        continue;
    struct want *want = name.len ? find_or_add(wants, name) : NULL;
    if (want)
        want->has_run = true;
    if (!span_is_among(name, shells, COUNT(shells)))
        return;
    bool has_script = false;
    struct span argv = record_value(&record, "argv"), item;
    for (bool has_name = record_next_item(&argv, &item); has_name && record_next_item(&argv, &item);) {
        struct span word = record_decode(&record, item);
        if (!span_starts_with(word, SPAN("-"))) {
            read_script(wants, has_script ? word : SPAN(""));
            return;
        }
        has_script |= !span_starts_with(word, SPAN("--")) && span_has_byte(word, 'c');
    }
}

void wants_read_errors(struct wants *wants, struct span text)
{
    for (struct span line, gap, word; span_next(&text, '\n', &line);) {
        /* The shim's own complaint is not about lychgate. */
        span_drop_prefix(&line, SPAN("lychgate: "));
        /* Nor is the proxy's "name not found", which clients pass on. */
        bool is_lament = false, is_proxys = span_contains(line, SPAN("lychgate could not complete "));
        for (size_t i = 0; i < COUNT(laments); i++)
            is_lament |= span_contains(line, laments[i]);
        while (is_lament && !is_proxys && next_word(&line, &gap, &word)) {
            /* A name stands apart from the message's own words, of which "file" could be a program too. */
            bool is_prose = span_equal(gap, SPAN(" ")) && (!line.len || span_has_byte(SPAN(" \r"), line.ptr[0])) &&
                            !span_starts_with(line, SPAN(" ENOENT"));
            struct want *want = is_prose ? NULL : find_or_add(wants, word);
            if (want)
                want->was_lamented = true;
        }
    }
}

void wants_append_summary(const struct wants *wants, struct tools *tools, struct buffer *out)
{
    CLEANUP(map_free) struct map told = {0};
    for (size_t i = 0; i < wants->count && told.count < MAX_SUMMARY_LINES; i++) {
        struct want *want = wants->items[i];
        const char *tool = want->was_lamented || !want->has_run ? tools_suggest(tools, want->name) : NULL;
        if (!tool || map_get(&told, span_view_string(tool)))
            continue;
        map_put(&told, span_view_string(tool), want);
        buffer_append_string(out, "lychgate: the task could not find ");
        text_append_printable(out, span_view_string(want->name));
        buffer_append_string(out, ", which the host has\n  to bring it: --tool ");
        text_append_shell_word(out, span_view_string(tool));
        buffer_append_byte(out, '\n');
    }
}

void wants_free(struct wants *wants)
{
    map_free(&wants->by_name);
    arena_free(&wants->arena);
}
