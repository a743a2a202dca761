/* Makes the request heads that tests spell out. */
#pragma once

#include "gateway/http/message.h"

/* The text is a target, and then "|Name: value" for each field. The head points into it. */
static inline struct http_head head_from_text(struct span text, struct arena *arena)
{
    struct http_head head = {0};
    span_next(&text, '|', &head.target);
    for (struct span field, name, value; span_next(&text, '|', &field);) {
        span_split(field, ':', &name, &value);
        http_fields_add(&head.fields, arena, name, span_trim(value));
    }
    return head;
}
