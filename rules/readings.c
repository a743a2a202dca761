#include "rules/readings.h"

#include "base/encoding.h"

enum { DECODINGS = 3 };

static void capitalise_escapes(struct buffer *out, struct span path)
{
    for (size_t i = 0; i < path.len; i++) {
        buffer_append_byte(out, path.ptr[i]);
        if (path.ptr[i] != '%' || i + 2 >= path.len)
            continue;
        int high = hex_digit_value(path.ptr[i + 1]), low = hex_digit_value(path.ptr[i + 2]);
        if (high < 0 || low < 0)
            continue;
        buffer_append_byte(out, "0123456789ABCDEF"[high]);
        buffer_append_byte(out, "0123456789ABCDEF"[low]);
        i += 2;
    }
}

/* Each step writes its reading of `path`, which starts with "/", to `out`, and gives the length. None adds bytes. */

static size_t turn_backslashes(struct span path, char *out)
{
    for (size_t i = 0; i < path.len; i++)
        out[i] = path.ptr[i] == '\\' ? '/' : path.ptr[i];
    return path.len;
}

static size_t drop_parameters(struct span path, char *out)
{
    size_t length = 0;
    bool is_dropping = false;
    for (size_t i = 0; i < path.len; i++) {
        is_dropping = path.ptr[i] == ';' || (is_dropping && path.ptr[i] != '/');
        if (!is_dropping)
            out[length++] = path.ptr[i];
    }
    return length;
}

static size_t merge_slashes(struct span path, char *out)
{
    size_t length = 0;
    for (size_t i = 0; i < path.len; i++)
        if (i == 0 || path.ptr[i] != '/' || path.ptr[i - 1] != '/')
            out[length++] = path.ptr[i];
    return length;
}

size_t reading_resolve_dots(struct span path, char *out)
{
    size_t length = 0;
    struct span segment, rest = span_skip(path, 1);
    for (bool more = true; more;) {
        more = span_split(rest, '/', &segment, &rest);
        bool is_parent = span_equal(segment, SPAN("..")), is_dots = is_parent || span_equal(segment, SPAN("."));
        while (is_parent && length && out[--length] != '/')
            continue;
        if (!is_dots || !more)
            out[length++] = '/';
        if (!is_dots) {
            memcpy(out + length, segment.ptr, segment.len);
            length += segment.len;
        }
    }
    return length;
}

static const struct step {
    struct span sign; /* without which the step changes nothing */
    size_t (*take)(struct span path, char *out);
} steps[] = {
    {SPAN_INIT("\\"), turn_backslashes},
    {SPAN_INIT(";"), drop_parameters},
    {SPAN_INIT("//"), merge_slashes},
    {SPAN_INIT("/."), reading_resolve_dots},
};

static bool is_plain(struct span path)
{
    char previous = '\0';
    for (size_t i = 0; i < path.len; previous = path.ptr[i++]) {
        char byte = path.ptr[i];
        if (byte == '%' || byte == '\\' || byte == ';' || (previous == '/' && (byte == '/' || byte == '.')))
            return false;
    }
    return true;
}

static void add(struct readings *readings, struct span path, uint64_t ways)
{
    size_t i = 0;
    while (i < readings->count && !span_equal(readings->items[i].path, path))
        i++;
    if (i == readings->count)
        readings->items[readings->count++] = (struct reading){.path = path};
    readings->items[i].ways |= ways;
}

static void add_decodings(struct span path, struct arena *arena, struct readings *readings)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    for (unsigned times = 0; times < DECODINGS; times++) {
        if (span_has_byte(path, '%')) {
            buffer_clear(&text);
            (times ? percent_decode : capitalise_escapes)(&text, path);
            path = arena_copy(arena, buffer_view(&text));
        }
        add(readings, path, UINT64_C(1) << times);
    }
}

/* Doubles the `way_count` ways so far: each goes on without the step, and with it. */
static void add_step(const struct step *step, unsigned way_count, struct arena *arena, struct readings *readings)
{
    uint64_t ways_so_far = (UINT64_C(1) << way_count) - 1;
    for (size_t i = 0, count = readings->count; i < count; i++) {
        struct span path = readings->items[i].path;
        if (span_contains(path, step->sign)) {
            char *room = arena_alloc(arena, path.len, 1);
            path = (struct span){room, step->take(path, room)};
        }
        add(readings, path, (readings->items[i].ways & ways_so_far) << way_count);
    }
}

void readings_list(struct span path, struct arena *arena, struct readings *out)
{
    out->count = 0;
    if (is_plain(path)) {
        add(out, path, READING_ALL_WAYS);
        return;
    }
    add_decodings(path, arena, out);
    for (size_t i = 0; i < COUNT(steps); i++)
        add_step(&steps[i], DECODINGS << i, arena, out);
}

struct span reading_widen(struct span path, char *room)
{
    if (path.len > 1 && path.ptr[path.len - 1] == '/')
        path.len--;
    for (size_t i = 0; i < path.len; i++)
        room[i] = ascii_lower(path.ptr[i]);
    return (struct span){room, path.len};
}
