#include "gateway/credentials/escapes.h"

#include "base/encoding.h"

enum { BLOCK_BYTES = 256, RARE_START_BYTES = sizeof "\\u007" - 1 };

/* An escape of `length` bytes, which stands for `count` others. A length of 0 means that there is none. */
struct escape {
    uint8_t length, count;
    char bytes[4];
};

static int32_t hex_at(struct span text, size_t offset, size_t digits)
{
    int32_t number = offset + digits <= text.len ? 0 : -1;
    for (size_t i = 0; i < digits && number >= 0; i++) {
        int digit = hex_digit_value(text.ptr[offset + i]);
        number = digit < 0 ? -1 : number << 4 | digit;
    }
    return number;
}

static struct escape read_percent(struct span text)
{
    int32_t byte = hex_at(text, 1, 2);
    return (struct escape){.length = byte < 0 ? 0 : 3, .count = 1, .bytes = {(char)byte}};
}

static struct escape as_utf8(uint8_t length, uint32_t character)
{
    static const uint8_t lead_bits[] = {0, 0, 0xc0, 0xe0, 0xf0};
    struct escape escape = {length, 1 + (character >= 0x80) + (character >= 0x800) + (character >= 0x10000), {0}};
    for (size_t i = escape.count - 1; i > 0; i--, character >>= 6)
        escape.bytes[i] = (char)(0x80 | (character & 0x3f));
    escape.bytes[0] = (char)(lead_bits[escape.count] | character);
    return escape;
}

static struct escape read_json(struct span text)
{
    char letter = text.len > 1 ? text.ptr[1] : '\0';
    if (letter == '"' || letter == '\\' || letter == '/')
        return (struct escape){.length = 2, .count = 1, .bytes = {letter}};
    int32_t unit = letter == 'u' ? hex_at(text, 2, 4) : -1;
    if (unit < 0)
        return (struct escape){0};
    /* RFC 8259, 7: a character past U+FFFF is written as a pair of surrogates. */
    int32_t low = unit >> 10 == 0x36 && span_starts_with(span_skip(text, 6), SPAN("\\u")) ? hex_at(text, 8, 4) : 0;
    return low > 0 && low >> 10 == 0x37 ? as_utf8(12, 0x10000 + ((unit & 0x3ff) << 10 | (low & 0x3ff)))
                                        : as_utf8(6, unit);
}

static inline uint8_t begins_rare_json(const char bytes[static RARE_START_BYTES])
{
    uint8_t is_ascii_unit = (bytes[1] == 'u') & (bytes[2] == '0') & (bytes[3] == '0') & (bytes[4] < '8');
    return (bytes[0] == '\\') & (is_ascii_unit | (bytes[1] == '/'));
}

/* In JSON that is quoted in JSON, the escape's own backslash is doubled, and a slash may get one more. */
static struct escape read_rare_json(struct span text)
{
    uint8_t extra = span_starts_with(text, SPAN("\\\\\\/")) ? 2 : span_starts_with(text, SPAN("\\\\"));
    text = span_skip(text, extra);
    bool is_rare = text.len >= RARE_START_BYTES ? begins_rare_json(text.ptr) : span_starts_with(text, SPAN("\\/"));
    struct escape escape = is_rare ? read_json(text) : (struct escape){0};
    escape.length += escape.length ? extra : 0;
    return escape;
}

/* Stopping at each "\n" in JSON would cost more than all the rest. Compilers vectorise the inner loop. */
static size_t skip_common_json(struct span text, size_t from)
{
    for (; text.len - from >= BLOCK_BYTES + RARE_START_BYTES; from += BLOCK_BYTES) {
        uint8_t count = 0;
        for (size_t i = 0; i < BLOCK_BYTES; i++)
            count += begins_rare_json(text.ptr + from + i);
        if (count)
            break;
    }
    return from;
}

static const struct {
    char mark;
    struct escape (*read)(struct span text);
} kinds[] = {
    [ESCAPE_PERCENT] = {'%', read_percent},
    [ESCAPE_JSON] = {'\\', read_json},
    [ESCAPE_JSON_RARE] = {'\\', read_rare_json},
};

/* Gives the length of `text` if it has no more escapes. */
static size_t next_escape(enum escape_kind kind, struct span text, size_t from, struct escape *escape)
{
    for (const char *mark; from < text.len && (mark = memchr(text.ptr + from, kinds[kind].mark, text.len - from));) {
        from = mark - text.ptr;
        *escape = kinds[kind].read(span_skip(text, from));
        if (escape->length)
            return from;
        from = kind == ESCAPE_JSON_RARE ? skip_common_json(text, from + 1) : from + 1;
    }
    *escape = (struct escape){0};
    return text.len;
}

size_t escapes_find(enum escape_kind kind, struct span text, size_t from)
{
    struct escape escape;
    size_t offset = next_escape(kind, text, from, &escape);
    return escape.length ? offset : SPAN_NOT_FOUND;
}

void escapes_decode(enum escape_kind kind, struct span text, struct buffer *out, size_t *origins)
{
    char *decoded = buffer_reserve(out, text.len + sizeof((struct escape){0}.bytes));
    size_t count = 0;
    for (size_t from = 0; from < text.len;) {
        struct escape escape;
        size_t plain = next_escape(kind, text, from, &escape) - from;
        memcpy(decoded + count, text.ptr + from, plain);
        memcpy(decoded + count + plain, escape.bytes, sizeof escape.bytes);
        for (size_t i = 0; origins && i < plain + escape.count; i++)
            origins[count + i] = from + (i < plain ? i : plain);
        count += plain + escape.count;
        from += plain + escape.length;
    }
    if (origins)
        origins[count] = text.len;
    buffer_commit(out, count);
}
