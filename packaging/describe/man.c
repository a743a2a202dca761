/* The man pages, in roff. */

#include <stdarg.h>

#include "gateway/cli/version.h"
#include "packaging/describe/describe.h"
#include "rules/presets.h"

static const char overview[] =
    ".SH NAME\n"
    "lychgate \\- sandbox and credential gateway for code that nobody has reviewed\n"
    ".SH SYNOPSIS\n"
    "\\fBlychgate\\fR COMMAND [FLAGS]\n"
    ".br\n"
    "\\fBlychgate \\-\\-version\\fR\n"
    ".SH DESCRIPTION\n"
    "lychgate runs code, such as an AI agent's, in a throw-away sandbox with one way\n"
    "out: a gateway that allows only what the task's policy names, adds credentials\n"
    "that the code never sees, and records every attempt.\n"
    ".SH EXAMPLE\n"
    "lychgate run \\-\\-allow \\(aqGET example.com\\(aq \\-\\- curl https://example.com\n"
    ".SH EXIT STATUS\n"
    "\\fBrun\\fR exits with the workload's status, 128+N for signal N, 124 for the timeout,\n"
    "125 if lychgate itself fails, and 126 and 127 as a shell does.\n"
    "Other commands exit 2 on bad input.\n"
    ".SH FILES\n"
    ".TP\n"
    "\\fI$XDG_CONFIG_HOME/lychgate/NAME.yaml\\fR\n"
    "The policy that \\fB\\-\\-policy\\fR NAME means; by default under \\fI\\(ti/.config\\fR.\n"
    ".TP\n"
    "\\fI$XDG_STATE_HOME/lychgate\\fR\n"
    "The tasks' audit logs; by default under \\fI\\(ti/.local/state\\fR.\n";

static const char policy_introduction[] =
    ".SH NAME\n"
    "lychgate\\-policy \\- what a task may reach, and with which credentials\n"
    ".SH DESCRIPTION\n"
    "A policy is one YAML document. What it does not allow is refused, and an\n"
    "unknown or repeated key is an error. A rule is\n"
    ".IP\n"
    "[METHOD[,METHOD]] [scheme://]host[:port][/path]\n"
    ".PP\n"
    "or a map that has this under \\fBrule\\fR.\n"
    "\\fBdeny\\fR beats \\fBask\\fR, which beats \\fBallow\\fR, and order never matters.\n"
    "Wherever a list is expected, a lone value will do.\n";

static const char *const replacements[][2] = {
    {"\\", "\\e"}, {"-", "\\-"}, {"'", "\\(aq"}, {"~", "\\(ti"}, {"^", "\\(ha"}, {"…", "..."}, {"\n", ", "},
};

static const char *take_replacement(struct span *text)
{
    for (size_t i = 0; i < COUNT(replacements); i++)
        if (span_drop_prefix(text, span_view_string(replacements[i][0])))
            return replacements[i][1];
    return NULL;
}

/* What stands between backquotes is set in bold. */
static void append_escaped(struct buffer *out, struct span text)
{
    if (span_starts_with(text, SPAN(".")))
        buffer_append_string(out, "\\&");
    for (bool is_bold = false; text.len;) {
        const char *replacement = take_replacement(&text);
        if (replacement) {
            buffer_append_string(out, replacement);
        } else if (span_drop_prefix(&text, SPAN("`"))) {
            is_bold = !is_bold;
            buffer_append_string(out, is_bold ? "\\fB" : "\\fR");
        } else {
            buffer_append_byte(out, *text.ptr);
            text = span_skip(text, 1);
        }
    }
}

/* Each %s in `roff` stands for the next text, escaped. */
PRINTF(2, 3) static void append(struct buffer *out, const char *roff, ...)
{
    va_list texts;
    va_start(texts, roff);
    for (struct span rest = span_view_string(roff); rest.len;) {
        size_t length = span_find(rest, SPAN("%s"));
        buffer_append(out, span_first(rest, length));
        rest = span_skip(rest, length);
        if (span_drop_prefix(&rest, SPAN("%s")))
            append_escaped(out, span_view_string(va_arg(texts, const char *)));
    }
    va_end(texts);
}

static void append_title(struct buffer *out, const struct catalogue *catalogue, const char *page, int section)
{
    buffer_append_string(out, ".TH ");
    for (; *page; page++)
        buffer_append_byte(out, ascii_is_letter(*page) ? (char)(*page & ~0x20) : *page);
    buffer_printf(out, " %d %s \"lychgate " VERSION "\"\n.nh\n.ad l\n", section, catalogue->date);
}

static void append_commands(struct buffer *out, const struct catalogue *catalogue, const char *parent)
{
    buffer_append_string(out, ".SH COMMANDS\n");
    for (const struct topic *topic = catalogue->topics; topic < catalogue->topics + catalogue->count; topic++)
        if (strcmp(topic->parent, parent) == 0)
            append(out, ".TP\n.BR %s (1)\n%s\n", topic->page, topic->command->summary);
}

void man_append_overview(struct buffer *out, const struct catalogue *catalogue)
{
    append_title(out, catalogue, "lychgate", 1);
    buffer_append_string(out, overview);
    append_commands(out, catalogue, "");
    buffer_append_string(out,
                         ".SH SEE ALSO\n.BR lychgate\\-policy (5),\n"
                         "and the manual in \\fIshare/doc/lychgate\\fR, under \\fI/usr\\fR or \\fI/usr/local\\fR.\n");
}

void man_append_command(struct buffer *out, const struct catalogue *catalogue, const struct topic *topic)
{
    const struct command *command = topic->command;
    append_title(out, catalogue, topic->page, 1);
    append(out, ".SH NAME\n%s \\- %s\n", topic->page, command->summary);
    append(out, ".SH SYNOPSIS\n\\fBlychgate %s\\fR %s\n", topic->words, command->usage);
    if (command->subcommands)
        append_commands(out, catalogue, command->name);
    buffer_append_string(out, ".SH OPTIONS\n");
    for (size_t i = 0; i < topic->flags.count; i++) {
        const struct option_help *flag = &topic->flags.items[i];
        if (i == 0 || flag->heading != flag[-1].heading)
            append(out, ".SS %s\n", flag->heading);
        append(out, ".TP\n\\fB\\-\\-%s\\fR%s%s\n%s\n", flag->name, flag->argument ? " " : "",
               flag->argument ? flag->argument : "", flag->text);
    }
    buffer_append_string(out, ".SH SEE ALSO\n.BR lychgate (1),\n.BR lychgate\\-policy (5)\n");
}

struct section_list {
    const struct section **items;
    size_t count;
};

/* Several keys share a section, which is described once. */
static void collect_sections(const struct section *section, struct section_list *list, struct arena *arena)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i] == section)
            return;
    *ARENA_PUSH(arena, list->items, list->count) = section; /* NOLINT(bugprone-sizeof-expression) */
    for (size_t i = 0; i < section->key_count; i++)
        if (section->keys[i].section)
            collect_sections(section->keys[i].section, list, arena);
}

static void append_key(struct buffer *out, const struct key *key)
{
    append(out, ".TP\n\\fB%s\\fR%s\n%s\n", key->name, key->is_list ? " (a list)" : "", key->help);
    if (key->default_text && !strstr(key->help, key->default_text))
        append(out, "The default is \\fB%s\\fR.\n", key->default_text);
    if (key->flag)
        append(out, "The flag is \\fB\\-\\-%s\\fR.\n", key->flag);
    if (key->section)
        append(out, "See \\fIKeys %s\\fR\n", key->section->home);
}

void man_append_policy(struct buffer *out, const struct catalogue *catalogue)
{
    CLEANUP(arena_free) struct arena arena = {0};
    struct section_list sections = {0};
    collect_sections(&policy_section, &sections, &arena);
    append_title(out, catalogue, "lychgate-policy", 5);
    buffer_append_string(out, policy_introduction);
    for (size_t i = 0; i < sections.count; i++) {
        const struct section *section = sections.items[i];
        append(out, ".SS Keys %s\n", section->home);
        for (const struct key *key = section->keys; key < section->keys + section->key_count; key++)
            if (key->name)
                append_key(out, key);
    }
    buffer_append_string(out, ".SH PRESETS\n");
    for (const struct preset *preset = presets; preset < presets + preset_count; preset++)
        append(out, ".TP\n\\fB%s\\fR%s\n%s\n", preset->name, preset_usage(preset),
               arena_copy(&arena, preset_summary(preset)).ptr);
    buffer_append_string(out, ".SH SEE ALSO\n.BR lychgate (1),\n.BR lychgate\\-check (1)\n");
}
