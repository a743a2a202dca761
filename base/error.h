/* The one error type: what went wrong, and what a person can do about it. */
#pragma once

#include "base/attributes.h"

/* Longer texts are cut. */
struct error {
    char cause[768];
    char fix[512];
};

/* These all return false, so that a failing function can end with `return error_set(…)`. `fix` may be NULL. */
PRINTF(3, 4) bool error_set(struct error *error, const char *fix, const char *format, ...);

/* As `error_set`, with ": " and errno's text after the cause. errno is kept. */
PRINTF(3, 4) bool error_set_errno(struct error *error, const char *fix, const char *format, ...);

/* Puts context and ": " before the cause. */
PRINTF(2, 3) bool error_wrap(struct error *error, const char *format, ...);

/* Replaces the fix, for one that needs formatting. */
PRINTF(2, 3) bool error_set_fix(struct error *error, const char *format, ...);

/* Prints the error on standard error, with control characters escaped. */
void error_report(const struct error *error);
