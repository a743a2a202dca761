/* The few macros that every file uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Calls `release` with the variable's address when it leaves scope. */
#define CLEANUP(release) __attribute__((cleanup(release), unused))
#define MUST_USE __attribute__((warn_unused_result))
#define PRINTF(format_index, first_index) __attribute__((format(printf, format_index, first_index)))
#define UNUSED __attribute__((unused))

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer) - offsetof(type, member)))

/* The exit status of a run in which lychgate itself failed. */
enum { EXIT_LYCHGATE_FAILED = 125 };
