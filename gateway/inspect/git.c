#include "gateway/inspect/git.h"

#include "base/encoding.h"
#include "rules/method.h"
#include "rules/readings.h"

enum { LENGTH_DIGITS = 4, SHA1_DIGITS = 40, SHA256_DIGITS = 64, MAX_REF_BYTES = 1024, SIDEBAND_BYTES = 995 };

/* One pass over the start of a push. It holds it to the `condition` and keeps its refs in the `arena`, where it has
 * them. */
struct reader {
    struct span rest;
    const struct git_condition *condition;
    struct arena *arena;
    struct git_push push;
    bool has_options, is_cut;
};

static bool is_for_service(const struct subject *subject, struct span ending)
{
    CLEANUP(arena_free) struct arena scratch = {0};
    struct readings readings;
    readings_list(http_target_path(subject->head->target), &scratch, &readings);
    for (size_t i = 0; i < readings.count; i++)
        if (!span_ends_with(readings.items[i].path, ending))
            return false;
    return subject->methods == method_from_name(SPAN("POST"));
}

bool git_is_fetch(const struct subject *subject)
{
    return !(subject->methods & ~(METHOD_GET | METHOD_HEAD)) || is_for_service(subject, SPAN("/git-upload-pack"));
}

static bool unreadable(struct error *error)
{
    return error_set(error, NULL, "the body cannot be read as a git push");
}

/* Gives a pkt-line without its last newline. The flush that ends a section is the only empty one. */
static bool take_line(struct reader *reader, struct span *line, struct error *error)
{
    size_t length = 0;
    for (size_t i = 0; i < LENGTH_DIGITS && i < reader->rest.len; i++) {
        if (hex_digit_value(reader->rest.ptr[i]) < 0)
            return unreadable(error);
        length = length * 16 + hex_digit_value(reader->rest.ptr[i]);
    }
    reader->is_cut = reader->rest.len < LENGTH_DIGITS || reader->rest.len < length;
    if (reader->is_cut)
        return unreadable(error);
    *line = length > LENGTH_DIGITS ? (struct span){reader->rest.ptr + LENGTH_DIGITS, length - LENGTH_DIGITS} : SPAN("");
    line->len -= span_ends_with(*line, SPAN("\n"));
    reader->rest = span_skip(reader->rest, length ? length : LENGTH_DIGITS);
    return line->len || !length || unreadable(error);
}

static bool is_object_id(struct span text)
{
    for (size_t i = 0; i < text.len; i++)
        if (hex_digit_value(text.ptr[i]) < 0)
            return false;
    return text.len == SHA1_DIGITS || text.len == SHA256_DIGITS;
}

/* Enough of git-check-ref-format that no server can take the name for another. */
static bool is_ref_name(struct span name)
{
    for (size_t i = 0; i < name.len; i++)
        if ((unsigned char)name.ptr[i] <= ' ' || span_has_byte(SPAN("\x7f~^:?*[\\"), name.ptr[i]))
            return false;
    return span_starts_with(name, SPAN("refs/")) && !span_ends_with(name, SPAN("/")) &&
           !span_contains(name, SPAN("..")) && !span_contains(name, SPAN("//")) && !span_contains(name, SPAN("/."));
}

static void read_capabilities(struct reader *reader, struct span list)
{
    reader->push.wants_report |= span_contains(list, SPAN("report-status"));
    reader->push.has_sideband |= span_contains(list, SPAN("side-band-64k"));
    reader->has_options |= span_contains(list, SPAN("push-options"));
}

static bool read_command(struct reader *reader, struct span line, struct error *error)
{
    struct span capabilities, old, new, ref;
    span_split(line, '\0', &line, &capabilities);
    read_capabilities(reader, capabilities);
    if (span_equal(line, SPAN("push-cert")))
        return error_set(error, NULL, "a signed push cannot be read");
    span_split(line, ' ', &old, &line);
    span_split(line, ' ', &new, &ref);
    if (span_equal(old, SPAN("shallow")) && is_object_id(line))
        return true;
    if (ref.len > MAX_REF_BYTES)
        return error_set(error, NULL, "a ref's name is longer than %d bytes", MAX_REF_BYTES);
    if (!is_object_id(old) || !is_object_id(new) || !is_ref_name(ref))
        return unreadable(error);
    if (reader->arena)
        *ARENA_PUSH(reader->arena, reader->push.refs, reader->push.ref_count) = arena_copy(reader->arena, ref);
    if (!reader->condition)
        return true;
    if (!patterns_match_segments(&reader->condition->refs, ref))
        return error_set(error, NULL, "a push to %.*s is not allowed", SPAN_ARG(ref));
    /* A space follows the id, so this stays within it. */
    return strspn(new.ptr, "0") < new.len || reader->condition->may_delete ||
           error_set(error, NULL, "deleting %.*s is not allowed", SPAN_ARG(ref));
}

/* With these GitLab opens a merge request and merges it, which changes a ref that the push does not name. */
static bool read_option(struct reader *reader, struct span line, struct error *error)
{
    return patterns_match(&reader->condition->options, line) ||
           error_set(error, NULL, "a push option is not among those allowed");
}

static bool read_section(struct reader *reader, bool (*read)(struct reader *, struct span, struct error *),
                         struct error *error)
{
    for (struct span line = {0}; take_line(reader, &line, error);) {
        if (!line.len)
            return true;
        if (!read(reader, line, error))
            return false;
    }
    return false;
}

bool git_meets(struct subject *subject, const struct terms *terms, struct error *error)
{
    if (git_is_fetch(subject))
        return true;
    if (!is_for_service(subject, SPAN("/git-receive-pack")))
        return error_set(error, NULL, "it is neither a fetch nor a push");
    /* Before a large push, git tries its login with a lone flush. */
    if (span_starts_with(subject->body, SPAN("0000"))) {
        subject->wants_more = !subject->is_whole && subject->body.len == LENGTH_DIGITS;
        return (subject->is_whole && subject->body.len == LENGTH_DIGITS) || unreadable(error);
    }
    struct reader reader = {.rest = subject->body, .condition = &terms->git};
    struct reader whole = {.rest = subject->body};
    /* A refusal has to name every ref, so none is given before the last is in. */
    bool is_met = read_section(&whole, read_command, error) && read_section(&reader, read_command, error) &&
                  (!reader.has_options || read_section(&reader, read_option, error));
    subject->wants_more = (whole.is_cut || reader.is_cut) && !subject->is_whole;
    return is_met;
}

struct git_push git_push_read(const struct subject *subject)
{
    struct reader reader = {.rest = subject->body, .arena = subject->arena};
    bool is_push =
        is_for_service(subject, SPAN("/git-receive-pack")) && read_section(&reader, read_command, &(struct error){0});
    return is_push ? reader.push : (struct git_push){0};
}

static void append_line(struct buffer *out, struct span start, struct span middle, struct span end)
{
    buffer_printf(out, "%04zx", LENGTH_DIGITS + start.len + middle.len + end.len);
    buffer_append(out, start);
    buffer_append(out, middle);
    buffer_append(out, end);
}

static void append_band(struct buffer *out, struct span band, struct span bytes)
{
    for (; bytes.len; bytes = span_skip(bytes, SIDEBAND_BYTES))
        append_line(out, band, span_first(bytes, SIDEBAND_BYTES), SPAN(""));
}

struct span git_report_refusal(const struct git_push *push, struct span message, struct arena *arena)
{
    CLEANUP(buffer_free) struct buffer report = {0}, bands = {0};
    append_line(&report, SPAN("unpack "), SPAN("ok"), SPAN("\n"));
    for (size_t i = 0; i < push->ref_count; i++)
        append_line(&report, SPAN("ng "), push->refs[i], SPAN(" refused by lychgate\n"));
    buffer_append(&report, SPAN("0000"));
    append_band(&bands, SPAN("\2"), message);
    append_band(&bands, SPAN("\2"), SPAN("\n"));
    append_band(&bands, SPAN("\1"), buffer_view(&report));
    buffer_append(&bands, SPAN("0000"));
    return arena_copy(arena, buffer_view(push->has_sideband ? &bands : &report));
}
