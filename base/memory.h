/* Allocates from the heap. Running out, here or within a library, ends the process and with it the task, so no caller
 * has to check. */
#pragma once

#include "base/attributes.h"

/* Zeroed. Release with free(). */
__attribute__((returns_nonnull)) void *memory_new(size_t size);

/* Like realloc(): added bytes are not zeroed. */
__attribute__((returns_nonnull)) void *memory_resize(void *memory, size_t count, size_t item_size);

/* For a library's constructor that fails only for lack of memory. Returns its argument. */
__attribute__((returns_nonnull)) void *memory_require(void *allocated);

/* For CLEANUP: takes the address of any pointer that free() accepts. */
void memory_free(void *pointer_address);
