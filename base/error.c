#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

/* Formats aside first, so that the arguments may point into the error itself. */
PRINTF(3, 0) static void set_cause(struct error *error, const char *detail, const char *format, va_list arguments)
{
    char cause[sizeof error->cause];
    int length = vsnprintf(cause, sizeof cause, format, arguments);
    if (detail[0] && length >= 0 && (size_t)length < sizeof cause)
        snprintf(cause + length, sizeof cause - length, ": %s", detail);
    memcpy(error->cause, cause, sizeof cause);
}

bool error_set(struct error *error, const char *fix, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set_cause(error, "", format, arguments);
    va_end(arguments);
    return error_set_fix(error, "%s", fix ? fix : "");
}

bool error_set_errno(struct error *error, const char *fix, const char *format, ...)
{
    int number = errno;
    va_list arguments;
    va_start(arguments, format);
    set_cause(error, strerror(number), format, arguments);
    va_end(arguments);
    error_set_fix(error, "%s", fix ? fix : "");
    errno = number;
    return false;
}

bool error_wrap(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set_cause(error, error->cause, format, arguments);
    va_end(arguments);
    return false;
}

bool error_set_fix(struct error *error, const char *format, ...)
{
    char fix[sizeof error->fix];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fix, sizeof fix, format, arguments);
    va_end(arguments);
    memcpy(error->fix, fix, sizeof fix);
    return false;
}

void error_report(const struct error *error)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    buffer_append_string(&text, "lychgate: ");
    text_append_printable(&text, span_view_string(error->cause));
    if (error->fix[0]) {
        buffer_append_string(&text, "\n  fix: ");
        text_append_printable(&text, span_view_string(error->fix));
    }
    fprintf(stderr, "%s\n", buffer_view_string(&text));
}
