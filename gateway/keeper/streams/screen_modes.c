#include "gateway/keeper/streams/screen_modes.h"

/* xterm's DECSET and DECRST: this, numbers with ";" between them, and "h" to set or "l" to reset. */
#define OPENING "\033[?"

enum { NUMBER_MAX = 100000 };

static const struct mode {
    unsigned number;
    bool is_usually_set;
} known[] = {
    {47, false},   {1047, false}, {1049, false},                /* the alternate screen */
    {1, false},    {7, true},     {25, true},                   /* cursor keys, line wrap, the cursor */
    {1000, false}, {1002, false}, {1003, false}, {1006, false}, /* mouse reports */
    {1004, false}, {2004, false}, {2026, false},                /* focus reports, bracketed paste, held updates */
};

static void end_number(struct screen_modes *modes)
{
    for (size_t i = 0; i < COUNT(known); i++)
        modes->named |= (unsigned)(known[i].number == modes->number) << i;
    modes->number = 0;
}

static void apply(struct screen_modes *modes, bool is_set)
{
    for (size_t i = 0; i < COUNT(known); i++)
        if (modes->named >> i & 1)
            modes->changed = (modes->changed & ~(1U << i)) | (unsigned)(is_set != known[i].is_usually_set) << i;
}

static void note_byte(struct screen_modes *modes, char byte)
{
    bool is_in_numbers = modes->opening_bytes == strlen(OPENING);
    if (is_in_numbers && ascii_is_digit(byte)) {
        modes->number = modes->number < NUMBER_MAX ? modes->number * 10 + (byte - '0') : NUMBER_MAX;
    } else if (is_in_numbers && byte == ';') {
        end_number(modes);
    } else if (!is_in_numbers && byte == OPENING[modes->opening_bytes]) {
        modes->opening_bytes++;
    } else {
        if (is_in_numbers && (byte == 'h' || byte == 'l')) {
            end_number(modes);
            apply(modes, byte == 'h');
        }
        *modes = (struct screen_modes){.changed = modes->changed, .opening_bytes = byte == OPENING[0]};
    }
}

void screen_modes_note(struct screen_modes *modes, struct span output)
{
    for (size_t i = 0; i < output.len; i++)
        note_byte(modes, output.ptr[i]);
}

void screen_modes_append_undo(const struct screen_modes *modes, struct buffer *out)
{
    for (size_t i = 0; i < COUNT(known); i++)
        if (modes->changed >> i & 1)
            buffer_printf(out, OPENING "%u%c", known[i].number, known[i].is_usually_set ? 'h' : 'l');
    /* Such a program has most likely left its colours too. */
    if (modes->changed)
        buffer_append_string(out, "\033[m");
}
