/* Notes the private modes that a program switches on a terminal, to undo those that it leaves behind: a program that is
 * killed leaves the alternate screen, a hidden cursor or mouse reports for the shell to meet. */
#pragma once

#include "base/buffer.h"

/* All zeros is a terminal as a shell leaves it. */
struct screen_modes {
    unsigned changed; /* a bit for each known mode */
    /* The sequence that is being read. */
    size_t opening_bytes;
    unsigned number, named;
};

/* Takes the output in pieces of any size. */
void screen_modes_note(struct screen_modes *modes, struct span output);

/* Appends nothing if the program cleaned up after itself. */
void screen_modes_append_undo(const struct screen_modes *modes, struct buffer *out);
