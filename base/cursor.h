/* Reads binary formats with bounds checks. */
#pragma once

#include "base/span.h"

/* Reading past the end gives zeros and empty spans and sets `failed`, so a parser checks once, when it is done. */
struct cursor {
    struct span rest;
    bool failed;
};

struct span cursor_bytes(struct cursor *cursor, size_t count);

/* A big-endian number of `width` bytes, at most 8. */
uint64_t cursor_number(struct cursor *cursor, size_t width);

/* Bytes that follow their length, itself `width` bytes wide. */
struct span cursor_counted(struct cursor *cursor, size_t width);
