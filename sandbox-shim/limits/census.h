/* Counts what the workload uses, through the sandbox's /proc. For pid 1, where no cgroup does the counting. */
#pragma once

#include "base/attributes.h"

/* Threads and unreaped processes included, as the kernel's limits count them. */
uint64_t census_tasks(void);

/* The memory that the kernel cannot take back: heaps, shared mappings, memfds, System V segments, and the files in the
 * tmpfs `stage`. A result above `doubt_bytes` counts each page once. One below may be too high, and is far cheaper. If
 * there is no telling, it is UINT64_MAX. */
uint64_t census_memory_bytes(int stage, uint64_t doubt_bytes);
