#include "sandbox-shim/limits/field.h"

uint64_t field_number(struct span text, const char *name)
{
    for (struct span line, digits, unit; span_next(&text, '\n', &line);) {
        uint64_t number;
        if (!span_drop_prefix(&line, span_view_string(name)))
            continue;
        span_split(span_trim(line), ' ', &digits, &unit);
        return span_parse_number(digits, UINT64_MAX, &number) ? number : 0;
    }
    return 0;
}
