/* Has the shim read the arguments of an `execve` from a process whose memory is made up. */
#pragma once

#include "base/arena.h"

/* The memory is `pattern` over and over, for three pages from address 0. The pattern's first two bytes are the address
 * of `argv`, and the next two that of the path. Requires that the shim finds what a reader of single bytes does, with
 * pointers of either width. Says whether it found all the arguments with either. */
bool exec_memory_check(struct span pattern, struct arena *arena);
