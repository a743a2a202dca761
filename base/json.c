#include "base/json.h"

#include <stdlib.h>

#include "base/encoding.h"

static bool is_space(char byte)
{
    return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t';
}

static char peek(struct span *rest)
{
    while (rest->len && is_space(rest->ptr[0]))
        *rest = span_skip(*rest, 1);
    return rest->len ? rest->ptr[0] : '\0';
}

bool json_enter(struct span *rest, char bracket)
{
    bool is_there = peek(rest) == bracket;
    *rest = span_skip(*rest, is_there);
    return is_there;
}

bool json_has_next(struct span *rest)
{
    return json_enter(rest, ',') || !(json_enter(rest, ']') || json_enter(rest, '}'));
}

static size_t string_length(struct span text)
{
    for (size_t at = 1;; at++) {
        at += span_find_byte(span_skip(text, at), '"');
        size_t backslashes = 0;
        while (text.ptr[at - 1 - backslashes] == '\\')
            backslashes++;
        if (backslashes % 2 == 0)
            return at + 1;
    }
}

static size_t value_length(struct span text)
{
    size_t at = 0;
    for (size_t depth = 0; at < text.len;) {
        char byte = text.ptr[at];
        bool closes = byte == ']' || byte == '}';
        if (!depth && (closes || byte == ',' || byte == ':' || is_space(byte)))
            break;
        depth += (byte == '[' || byte == '{') - closes;
        at += byte == '"' ? string_length(span_skip(text, at)) : 1;
    }
    return at;
}

struct span json_take(struct span *rest)
{
    peek(rest);
    struct span value = span_first(*rest, value_length(*rest));
    *rest = span_skip(*rest, value.len);
    *rest = span_skip(*rest, peek(rest) == ':');
    return value;
}

/* The four hex digits after "\u", or -1. */
static int32_t code_unit(struct span escape)
{
    int32_t unit = escape.len >= 6 && span_starts_with(escape, SPAN("\\u")) ? 0 : -1;
    for (size_t i = 2; unit >= 0 && i < 6; i++)
        unit = hex_digit_value(escape.ptr[i]) < 0 ? -1 : unit * 16 + hex_digit_value(escape.ptr[i]);
    return unit;
}

static void append_utf8(struct buffer *out, uint32_t point)
{
    int following = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    buffer_append_byte(out, (char)((following ? 0xff80 >> following : 0) | point >> 6 * following));
    while (following--)
        buffer_append_byte(out, (char)(0x80 | (point >> 6 * following & 0x3f)));
}

static const char escape_letters[] = "\"\\/bfnrt", escaped_bytes[] = "\"\\/\b\f\n\r\t";

/* Gives the length of the escape. */
static size_t append_unescaped(struct buffer *out, struct span escape)
{
    int32_t first = code_unit(escape), second = code_unit(span_skip(escape, 6));
    if (first < 0) {
        buffer_append_byte(out, escaped_bytes[span_find_byte(span_view_string(escape_letters), escape.ptr[1])]);
        return 2;
    }
    bool is_pair = (first & 0xfc00) == 0xd800 && (second & 0xfc00) == 0xdc00;
    append_utf8(out, is_pair ? 0x10000 + ((first & 0x3ff) << 10) + (second & 0x3ff) : first);
    return is_pair ? 12 : 6;
}

struct span json_text(struct span value, struct buffer *scratch)
{
    if (!json_is_string(value))
        return value;
    struct span rest = {value.ptr + 1, value.len - 2};
    if (!span_has_byte(rest, '\\'))
        return rest;
    buffer_clear(scratch);
    while (rest.len) {
        struct span plain = span_first(rest, span_find_byte(rest, '\\'));
        buffer_append(scratch, plain);
        rest = span_skip(rest, plain.len);
        if (rest.len)
            rest = span_skip(rest, append_unescaped(scratch, rest));
    }
    return buffer_view(scratch);
}

struct checker {
    struct span rest;
    struct buffer key_hashes; /* of all the objects that are open */
    struct buffer scratch;
    const char *fault; /* if it is not one of syntax */
};

static bool check_string(struct span *rest)
{
    if (peek(rest) != '"')
        return false;
    for (size_t at = 1; at < rest->len; at++) {
        unsigned char byte = rest->ptr[at];
        if (byte == '"') {
            *rest = span_skip(*rest, at + 1);
            return true;
        }
        if (byte < ' ')
            return false;
        if (byte != '\\')
            continue;
        struct span escape = span_skip(*rest, at++);
        if (escape.len < 2 ||
            (!span_has_byte(span_view_string(escape_letters), escape.ptr[1]) && code_unit(escape) < 0))
            return false;
    }
    return false;
}

static bool skip_one_of(struct span *rest, char a, char b)
{
    bool is_there = rest->len && (rest->ptr[0] == a || rest->ptr[0] == b);
    *rest = span_skip(*rest, is_there);
    return is_there;
}

static bool skip_digits(struct span *rest)
{
    size_t count = 0;
    while (count < rest->len && ascii_is_digit(rest->ptr[count]))
        count++;
    *rest = span_skip(*rest, count);
    return count > 0;
}

static bool check_number(struct span *rest)
{
    skip_one_of(rest, '-', '-');
    if (!(skip_one_of(rest, '0', '0') || skip_digits(rest)) || (skip_one_of(rest, '.', '.') && !skip_digits(rest)))
        return false;
    if (!skip_one_of(rest, 'e', 'E'))
        return true;
    skip_one_of(rest, '+', '-');
    return skip_digits(rest);
}

/* FNV-1a. Whoever makes two keys collide only has their own request refused. */
static uint64_t hash_key(struct span key)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < key.len; i++)
        hash = (hash ^ (unsigned char)key.ptr[i]) * UINT64_C(0x100000001b3);
    return hash;
}

static int compare_hashes(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(uint64_t));
}

static bool has_repeats(char *hashes, size_t count)
{
    qsort(hashes, count, sizeof(uint64_t), compare_hashes);
    for (size_t i = 1; i < count; i++)
        if (compare_hashes(hashes + (i - 1) * sizeof(uint64_t), hashes + i * sizeof(uint64_t)) == 0)
            return true;
    return false;
}

static bool refuse(struct checker *checker, const char *fault)
{
    checker->fault = fault;
    return false;
}

static bool check_value(struct checker *checker, size_t depth);

static bool check_members(struct checker *checker, size_t depth)
{
    struct span *rest = &checker->rest;
    struct buffer *hashes = &checker->key_hashes;
    size_t first = hashes->end;
    do {
        peek(rest);
        struct span key = *rest;
        if (!check_string(rest))
            return false;
        uint64_t hash = hash_key(json_text(span_first(key, key.len - rest->len), &checker->scratch));
        buffer_append(hashes, (struct span){(const char *)&hash, sizeof hash});
        if (buffer_size(hashes) > JSON_MAX_OPEN_KEYS * sizeof hash)
            return refuse(checker, "an object has over a million keys");
        if (!json_enter(rest, ':') || !check_value(checker, depth))
            return false;
    } while (json_enter(rest, ','));
    if (has_repeats(hashes->data + first, (hashes->end - first) / sizeof(uint64_t)))
        return refuse(checker, "an object has a key twice");
    hashes->end = first;
    return json_enter(rest, '}');
}

static bool check_items(struct checker *checker, size_t depth)
{
    do {
        if (!check_value(checker, depth))
            return false;
    } while (json_enter(&checker->rest, ','));
    return json_enter(&checker->rest, ']');
}

static bool check_value(struct checker *checker, size_t depth)
{
    struct span *rest = &checker->rest;
    if (depth == JSON_MAX_DEPTH && (json_enter(rest, '{') || json_enter(rest, '[')))
        return refuse(checker, "it is nested too deeply: more than 256 levels");
    if (json_enter(rest, '{'))
        return json_enter(rest, '}') || check_members(checker, depth + 1);
    if (json_enter(rest, '['))
        return json_enter(rest, ']') || check_items(checker, depth + 1);
    if (json_is_string(*rest))
        return check_string(rest);
    if (ascii_is_letter(peek(rest)))
        return span_drop_prefix(rest, SPAN("true")) || span_drop_prefix(rest, SPAN("false")) ||
               span_drop_prefix(rest, SPAN("null"));
    return check_number(rest);
}

bool json_check(struct span text, struct error *error)
{
    struct checker checker = {.rest = text};
    bool is_valid = check_value(&checker, 0) && span_trim(checker.rest).len == 0;
    buffer_free(&checker.key_hashes);
    buffer_free(&checker.scratch);
    return is_valid || error_set(error, NULL, "%s, near byte %zu",
                                 checker.fault ? checker.fault : "the syntax is wrong", text.len - checker.rest.len);
}
