/* Quotes untrusted bytes so that they stay text in a terminal, a JSON document or a shell command. */
#pragma once

#include "base/buffer.h"

/* Valid UTF-8 is kept. Controls, direction overrides and stray bytes become \xNN. */
void text_append_printable(struct buffer *out, struct span text);

/* A JSON string with its quotes. Controls and direction overrides become \uNNNN, and stray bytes the text \xNN. */
void text_append_json(struct buffer *out, struct span text);

/* One printable word for a POSIX shell, in single quotes unless it needs none. */
void text_append_shell_word(struct buffer *out, struct span text);

/* Whether it holds nothing but ASCII letters, digits and bytes of `punctuation`. An empty text does. */
bool text_has_only(struct span text, struct span punctuation);

/* Whether the text needs no quoting at all, in a file's name or a command, and so can name a task or a home. */
bool text_is_name(struct span text);
#define TEXT_NAME_FIX "use at most 64 letters, digits, dots, dashes and underscores, a letter or digit first"

/* Trims white space, and what looks like it or like nothing: no-break and zero-width spaces, and byte-order marks. */
struct span text_trim_unseen(struct span text);
