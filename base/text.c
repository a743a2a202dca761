#include "base/text.h"

enum { NOT_UTF8 = -1 };

/* Moves one character, or one stray byte, from the front of a non-empty `text` to `bytes`. */
static int32_t next_character(struct span *text, struct span *bytes)
{
    static const int32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    uint8_t lead = (uint8_t)text->ptr[0];
    size_t length = lead < 0x80 ? 1 : lead < 0xc0 ? 0 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : lead < 0xf8 ? 4 : 0;
    int32_t code = length > 1 ? lead & (0x7f >> length) : lead;
    bool valid = length && length <= text->len;
    for (size_t i = 1; valid && i < length; i++) {
        valid = (text->ptr[i] & 0xc0) == 0x80;
        code = code << 6 | (text->ptr[i] & 0x3f);
    }
    valid = valid && code >= smallest[length] && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
    *bytes = span_first(*text, valid ? length : 1);
    *text = span_skip(*text, bytes->len);
    return valid ? code : NOT_UTF8;
}

/* Controls, line separators, and the marks that reorder the text around them. */
static bool steers_display(int32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || code == 0x61c || code == 0x200e || code == 0x200f ||
           (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

void text_append_printable(struct buffer *out, struct span text)
{
    for (struct span bytes; text.len;) {
        int32_t code = next_character(&text, &bytes);
        if (code != NOT_UTF8 && !steers_display(code)) {
            buffer_append(out, bytes);
            continue;
        }
        for (size_t i = 0; i < bytes.len; i++)
            buffer_printf(out, "\\x%02x", (uint8_t)bytes.ptr[i]);
    }
}

/* Printable ASCII, but for the quote and the backslash. */
static const bool is_plain_json[256] = {[' ' ... '!'] = true, ['#' ... '['] = true, [']' ... '~'] = true};

void text_append_json(struct buffer *out, struct span text)
{
    buffer_append_byte(out, '"');
    for (;;) {
        struct span bytes = span_first(text, span_count_leading(text, is_plain_json));
        buffer_append(out, bytes);
        text = span_skip(text, bytes.len);
        if (text.len == 0)
            break;
        int32_t code = next_character(&text, &bytes);
        if (code == NOT_UTF8)
            buffer_printf(out, "\\\\x%02x", (uint8_t)bytes.ptr[0]);
        else if (code == '"' || code == '\\' || code == '\n')
            buffer_printf(out, "\\%c", code == '\n' ? 'n' : code);
        else if (steers_display(code))
            buffer_printf(out, "\\u%04x", code);
        else
            buffer_append(out, bytes);
    }
    buffer_append_byte(out, '"');
}

void text_append_shell_word(struct buffer *out, struct span text)
{
    if (text.len && text_has_only(text, SPAN("-_./:,=@%+"))) {
        buffer_append(out, text);
        return;
    }
    struct span before;
    buffer_append_byte(out, '\'');
    while (span_split(text, '\'', &before, &text)) {
        text_append_printable(out, before);
        buffer_append_string(out, "'\\''");
    }
    text_append_printable(out, before);
    buffer_append_byte(out, '\'');
}

bool text_has_only(struct span text, struct span punctuation)
{
    for (size_t i = 0; i < text.len; i++)
        if (!ascii_is_letter(text.ptr[i]) && !ascii_is_digit(text.ptr[i]) && !span_has_byte(punctuation, text.ptr[i]))
            return false;
    return true;
}

bool text_is_name(struct span text)
{
    enum { NAME_MAX_BYTES = 64 };
    return text.len <= NAME_MAX_BYTES && text_has_only(span_first(text, 1), SPAN("")) &&
           text_has_only(text, SPAN("._-"));
}

struct span text_trim_unseen(struct span text)
{
    static const struct span unseen[] = {SPAN_INIT("\xc2\xa0"), SPAN_INIT("\xe2\x80\x8b"), SPAN_INIT("\xef\xbb\xbf")};
    for (size_t before = SIZE_MAX; text.len < before;) {
        before = text.len;
        text = span_trim(text);
        for (size_t i = 0; i < COUNT(unseen); i++) {
            span_drop_prefix(&text, unseen[i]);
            text.len -= span_ends_with(text, unseen[i]) ? unseen[i].len : 0;
        }
    }
    return text;
}
