#include "base/encoding.h"

#define BASE64_SHARED "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

/* A table, since no branch predictor can tell whether a hash goes on with a digit or a letter. */
int hex_digit_value(char digit)
{
    static const uint8_t value_plus_one[UINT8_MAX + 1] = {
        ['0'] = 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, ['A'] = 11, 12, 13, 14, 15, 16, ['a'] = 11, 12, 13, 14, 15, 16};
    return value_plus_one[(uint8_t)digit] - 1;
}

void hex_encode(struct buffer *out, struct span bytes)
{
    char *digits = buffer_reserve(out, 2 * bytes.len);
    for (size_t i = 0; i < bytes.len; i++) {
        digits[2 * i] = "0123456789abcdef"[(uint8_t)bytes.ptr[i] >> 4];
        digits[2 * i + 1] = "0123456789abcdef"[bytes.ptr[i] & 15];
    }
    buffer_commit(out, 2 * bytes.len);
}

static void encode_sextets(struct buffer *out, struct span bytes, const char *alphabet)
{
    uint32_t bits = 0, count = 0;
    for (size_t i = 0; i < bytes.len; i++) {
        bits = bits << 8 | (uint8_t)bytes.ptr[i];
        for (count += 8; count >= 6; count -= 6)
            buffer_append_byte(out, alphabet[bits >> (count - 6) & 63]);
    }
    if (count)
        buffer_append_byte(out, alphabet[bits << (6 - count) & 63]);
}

void base64_encode(struct buffer *out, struct span bytes)
{
    encode_sextets(out, bytes, BASE64_SHARED "+/");
    buffer_append(out, span_first(SPAN("=="), (3 - bytes.len % 3) % 3));
}

void base64url_encode(struct buffer *out, struct span bytes)
{
    encode_sextets(out, bytes, BASE64_SHARED "-_");
}

bool base64_decode(struct buffer *out, struct span text)
{
    for (int padding = 0; padding < 2 && span_ends_with(text, SPAN("=")); padding++)
        text.len--;
    uint32_t bits = 0, count = 0;
    for (size_t i = 0; i < text.len; i++) {
        size_t value = span_find_byte(SPAN(BASE64_SHARED "+/-_"), text.ptr[i]);
        if (value == SPAN_NOT_FOUND)
            return false;
        bits = bits << 6 | (uint32_t)(value < 64 ? value : value - 2);
        count += 6;
        if (count >= 8) {
            count -= 8;
            buffer_append_byte(out, (char)(bits >> count));
        }
    }
    return text.len % 4 != 1;
}

void percent_encode(struct buffer *out, struct span bytes)
{
    for (size_t i = 0; i < bytes.len; i++) {
        char byte = bytes.ptr[i];
        if (ascii_is_letter(byte) || ascii_is_digit(byte) || span_has_byte(SPAN("-._~"), byte))
            buffer_append_byte(out, byte);
        else
            buffer_printf(out, "%%%02X", (uint8_t)byte);
    }
}

void percent_decode(struct buffer *out, struct span text)
{
    for (size_t i = 0; i < text.len; i++) {
        int high = text.ptr[i] == '%' && i + 2 < text.len ? hex_digit_value(text.ptr[i + 1]) : -1;
        int low = high >= 0 ? hex_digit_value(text.ptr[i + 2]) : -1;
        buffer_append_byte(out, low >= 0 ? (char)(high << 4 | low) : text.ptr[i]);
        i += low >= 0 ? 2 : 0;
    }
}

struct span form_decode(struct span text, struct arena *arena)
{
    CLEANUP(buffer_free) struct buffer plain = {0};
    struct span word;
    while (span_split(text, '+', &word, &text)) {
        percent_decode(&plain, word);
        buffer_append_byte(&plain, ' ');
    }
    percent_decode(&plain, word);
    return arena_copy(arena, buffer_view(&plain));
}
