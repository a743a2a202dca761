#include "gateway/cli/learn/fold.h"

#include "base/encoding.h"
#include "rules/method.h"

enum { HEX_ID_MIN_BYTES = 7, TOKEN_MIN_BYTES = 20, SEGMENT_MAX_BYTES = 100, MAX_DEPTH = 16, MAX_SIBLINGS = 8 };

uint32_t fold_methods(const struct rule_request *request)
{
    return scheme_is_relayed(request->scheme) ? 0 : methods_of_request(request->method, NULL, 0, request->is_websocket);
}

/* Some servers read it as several segments, or as none, so a star would not cover it. */
static bool is_ambiguous(struct span segment)
{
    for (struct span rest = segment; rest.len; rest = span_skip(rest, 1))
        if (span_starts_with_nocase(rest, SPAN("%2f")) || span_starts_with_nocase(rest, SPAN("%5c")))
            return true;
    return !segment.len || span_has_byte(segment, '\\') || span_equal(segment, SPAN(".")) ||
           span_equal(segment, SPAN(".."));
}

/* A number, a hash or UUID, or a long token with no dot. */
static bool is_id(struct span text)
{
    size_t digits = 0, hex = 0, word = 0;
    for (size_t i = 0; i < text.len; i++) {
        char byte = text.ptr[i];
        digits += ascii_is_digit(byte);
        hex += hex_digit_value(byte) >= 0 || byte == '-';
        word += ascii_is_digit(byte) || ascii_is_letter(byte) || byte == '_' || byte == ':';
    }
    return digits && (digits == text.len || (hex == text.len && text.len >= HEX_ID_MIN_BYTES) ||
                      (word == text.len && text.len >= TOKEN_MIN_BYTES && digits > 1));
}

static bool can_be_spelled(struct span segment)
{
    for (size_t i = 0; i < segment.len; i++)
        if (segment.ptr[i] <= ' ' || segment.ptr[i] > '~' || segment.ptr[i] == '*')
            return false;
    return segment.len <= SEGMENT_MAX_BYTES;
}

static void append_segment(struct buffer *out, struct span segment)
{
    struct span stem, extension;
    span_split(segment, '.', &stem, &extension);
    bool is_version = extension.len && ascii_is_digit(extension.ptr[0]);
    if (!can_be_spelled(segment))
        buffer_append_byte(out, '*');
    else if (is_id(stem) && !is_version && !is_ambiguous(segment))
        buffer_printf(out, "*%.*s", SPAN_ARG(span_skip(segment, stem.len)));
    else
        buffer_append(out, segment);
}

void fold_ids(struct buffer *out, struct span path)
{
    struct span segment;
    bool has_more = span_drop_prefix(&path, SPAN("/"));
    for (size_t depth = 0; has_more && depth < MAX_DEPTH; depth++) {
        has_more = span_split(path, '/', &segment, &path);
        buffer_append_byte(out, '/');
        append_segment(out, segment);
    }
    buffer_append_string(out, has_more ? "/**" : "");
}

/* The reads of one origin whose paths agree up to a segment. */
struct crowd {
    struct span names[MAX_SIBLINGS];
    size_t count; /* one more than `names` holds, once there are too many */
};

static void join_crowd(struct crowd *crowd, struct span name)
{
    for (size_t i = 0; i < crowd->count && i < MAX_SIBLINGS; i++)
        if (span_equal(crowd->names[i], name))
            return;
    if (crowd->count < MAX_SIBLINGS)
        crowd->names[crowd->count] = name;
    crowd->count += crowd->count <= MAX_SIBLINGS;
}

/* False unless the need is an unmet read with a segment at that depth that a star can stand for. */
static bool find_segment(const struct need *need, size_t depth, struct span *segment)
{
    struct span rest = span_skip(need->path, 1);
    for (size_t i = 0; i <= depth; i++)
        if (!span_next(&rest, '/', segment))
            return false;
    return !need->is_met && !(fold_methods(&need->request) & ~(METHOD_GET | METHOD_HEAD)) && !is_ambiguous(*segment);
}

static void fold_depth(const struct need_list *needs, size_t depth, struct arena *arena)
{
    CLEANUP(arena_free) struct arena scratch = {0};
    CLEANUP(map_free) struct map crowds = {0};
    for (int is_folding = false; is_folding <= true; is_folding++) {
        for (size_t i = 0; i < needs->count; i++) {
            struct need *need = needs->items[i];
            struct span segment;
            if (!find_segment(need, depth, &segment))
                continue;
            struct span before = span_first(need->path, segment.ptr - need->path.ptr);
            struct span after = span_skip(need->path, before.len + segment.len);
            struct span key =
                arena_printf(&scratch, "%d%.*s%.*s", after.len > 0, SPAN_ARG(need->origin), SPAN_ARG(before));
            struct crowd *crowd = map_get(&crowds, key);
            if (!crowd)
                map_put(&crowds, key, crowd = arena_alloc(&scratch, 1, sizeof *crowd));
            if (!is_folding)
                join_crowd(crowd, segment);
            else if (crowd->count > MAX_SIBLINGS)
                need->path = arena_printf(arena, "%.*s*%.*s", SPAN_ARG(before), SPAN_ARG(after));
        }
    }
}

void fold_crowds(const struct need_list *needs, struct arena *arena)
{
    for (size_t depth = 0; depth < MAX_DEPTH; depth++)
        fold_depth(needs, depth, arena);
}
