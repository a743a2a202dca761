#include "rules/presets.h"

#include "base/encoding.h"
#include "base/text.h"
#include "rules/spelling.h"

enum { PARAMETER_MAX_BYTES = 256 };

/* Whether `path` is made of plain segments, none of which YAML or a rule gives a meaning to. Counts them. */
static bool count_segments(struct span path, size_t *count)
{
    *count = 0;
    for (struct span segment; span_next(&path, '/', &segment); ++*count) {
        if (!segment.len || span_equal(segment, SPAN(".")) || span_equal(segment, SPAN("..")) ||
            !text_has_only(segment, SPAN("-_.~+@")))
            return false;
    }
    return true;
}

bool preset_is_repository(struct span value)
{
    size_t count;
    return count_segments(value, &count) && count == 2;
}

static bool is_project(struct span value)
{
    size_t count;
    return count_segments(value, &count) && count >= 2;
}

static bool is_registry(struct span value)
{
    struct span authority, path;
    struct host host;
    struct error unused;
    uint16_t port;
    size_t count;
    if (!span_drop_prefix(&value, SPAN("https://")))
        span_drop_prefix(&value, SPAN("http://"));
    span_split(value, '/', &authority, &path);
    if (!rule_parse_authority(authority, &host, &port, &unused))
        return false;
    /* A rule would read such a path as the length of a range. */
    bool looks_like_range = host.is_address && !port && path.len && ascii_is_digit(path.ptr[0]);
    return !looks_like_range && count_segments(path, &count);
}

static const struct parameter {
    const char *variable, *usage, *example;
    struct span needless_suffix;
    bool (*is_valid)(struct span value);
    bool is_optional; /* without it, the lines that use it are left out */
} parameters[] = {
    {"$REGISTRY", "=HOST[/PATH]", "mirror.example.com", SPAN_INIT(""), is_registry, false},
    {"$REPOSITORY", "=OWNER/REPO", "acme/app", SPAN_INIT(".git"), preset_is_repository, false},
    {"$PROJECT", "[=GROUP/PROJECT]", "acme/app", SPAN_INIT(".git"), is_project, true},
};

static void append_as_http(struct buffer *out, struct span value)
{
    buffer_printf(out, "%s%.*s", span_contains(value, SPAN("://")) ? "" : "http://", SPAN_ARG(value));
}

/* What may follow a variable's name, to have its value in another form. */
static const struct form {
    struct span suffix;
    void (*append)(struct buffer *out, struct span value);
} forms[] = {
    {SPAN_INIT("_ENCODED"), percent_encode},
    {SPAN_INIT("_HTTP"), append_as_http},
    {SPAN_INIT(""), buffer_append},
};

static const struct parameter *parameter_of(const struct preset *preset)
{
    for (size_t i = 0; i < COUNT(parameters); i++)
        if (strstr(preset->text, parameters[i].variable))
            return &parameters[i];
    return NULL;
}

const char *preset_usage(const struct preset *preset)
{
    const struct parameter *parameter = parameter_of(preset);
    return parameter ? parameter->usage : "";
}

struct span preset_summary(const struct preset *preset)
{
    return span_skip((struct span){preset->text, strcspn(preset->text, "\n")}, strlen("# "));
}

bool preset_find(struct span use, const struct preset **out, struct span *parameter, struct error *error)
{
    struct span name;
    bool has_parameter = span_split(use, '=', &name, parameter);
    *parameter = span_trim(*parameter);
    /* An unset shell variable must not quietly turn into the preset's other meaning. */
    if (has_parameter && !parameter->len)
        return error_set(error,
                         "write the parameter, or leave out the =", "\"%.*s\" has nothing after the =", SPAN_ARG(use));
    if (span_has_byte(name, ','))
        return error_set(error, "give --use once for each, or write use: [pypi, go]",
                         "\"%.*s\" names more than one preset", SPAN_ARG(span_first(name, 100)));
    struct spelling spelling = {.word = span_trim(name)};
    for (size_t i = 0; i < preset_count; i++) {
        *out = &presets[i];
        if (span_equal_nocase(spelling.word, span_view_string(presets[i].name)))
            return true;
        spelling_offer(&spelling, presets[i].name);
    }
    error_set(error, NULL, "unknown preset \"%.*s\"", SPAN_ARG(span_first(name, 100)));
    return error_set_fix(error, "did you mean \"%s\"? `lychgate presets` lists them", spelling.nearest);
}

static void append_line(struct buffer *out, struct span line, struct span variable, struct span value)
{
    for (size_t at; (at = span_find(line, variable)) != SPAN_NOT_FOUND;) {
        buffer_append(out, span_first(line, at));
        line = span_skip(line, at + variable.len);
        const struct form *form = forms;
        while (!span_drop_prefix(&line, form->suffix))
            form++;
        form->append(out, value);
    }
    buffer_append(out, line);
    buffer_append_byte(out, '\n');
}

static struct span drop_suffix(struct span text, struct span suffix)
{
    return span_ends_with(text, suffix) ? span_first(text, text.len - suffix.len) : text;
}

bool preset_expand(const struct preset *preset, struct span parameter, struct buffer *out, struct error *error)
{
    const struct parameter *kind = parameter_of(preset);
    if (!kind) {
        buffer_append_string(out, preset->text);
        return !parameter.len || error_set(error, "leave it out", "the preset %s takes no parameter", preset->name);
    }
    struct span value = drop_suffix(drop_suffix(parameter, SPAN("/")), kind->needless_suffix);
    if (value.len > PARAMETER_MAX_BYTES)
        return error_set(error, "write rules instead", "a preset's parameter is longer than %d bytes",
                         PARAMETER_MAX_BYTES);
    if (parameter.len ? !kind->is_valid(value) : !kind->is_optional) {
        error_set(error, NULL, "the preset is used as %s%s", preset->name, kind->usage);
        return error_set_fix(error, "write it like %s=%s, with no wildcard or login", preset->name, kind->example);
    }
    struct span variable = span_view_string(kind->variable);
    for (struct span line, rest = span_view_string(preset->text); span_next(&rest, '\n', &line);)
        if (value.len || !span_contains(line, variable))
            append_line(out, line, variable, value);
    return true;
}

bool preset_load(const struct policy_use *use, struct policy **out, struct error *error)
{
    CLEANUP(buffer_free) struct buffer text = {0}, source = {0};
    const struct preset *preset = presets;
    struct span unused;
    buffer_printf(&source, "preset %s", use->name);
    return preset_find(span_view_string(use->name), &preset, &unused, error) &&
           preset_expand(preset, span_view_string(use->parameter), &text, error) &&
           policy_load(&(struct policy_input){.path = buffer_view_string(&source), .text = buffer_view(&text)}, out,
                       error);
}
