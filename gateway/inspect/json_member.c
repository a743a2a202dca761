#include "gateway/inspect/json_member.h"

#include "rules/pattern.h"

bool json_member(struct span object, const char *name, struct span *value, struct error *error)
{
    CLEANUP(buffer_free) struct buffer scratch = {0};
    *value = SPAN("");
    for (bool is_object = json_enter(&object, '{'); is_object && json_has_next(&object);) {
        struct span key = json_text(json_take(&object), &scratch), found = json_take(&object);
        if (span_equal(key, span_view_string(name)))
            *value = found;
        else if (pattern_names_alike(key, span_view_string(name)))
            return error_set(error, NULL, "the body has a key that some servers would take for \"%s\"", name);
    }
    return true;
}
