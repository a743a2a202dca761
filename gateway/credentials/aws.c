#include "gateway/credentials/aws.h"

/* As much as AWS allows. An echoed signature for a later time could be used once the task has ended. */
enum { MAX_AHEAD_S = 15 * 60 };

static bool check_listed(const struct string_list *allowed, const char *key, struct span name, struct error *error)
{
    for (size_t i = 0; i < allowed->count; i++)
        if (span_equal_nocase(name, span_view_string(allowed->items[i])))
            return true;
    return !allowed->count || error_set(error, NULL, "it is signed for %.*s, which is not among the `%s`",
                                        SPAN_ARG(span_first(name, 64)), key);
}

enum reason aws_examine(const struct kind_settings *settings, const struct http_head *request, uint64_t now_s,
                        struct arena *arena, struct sigv4_claim *out, struct error *error)
{
    if (!sigv4_claim_read(request, arena, out, error))
        return REASON_MALFORMED;
    if (out->time_s > now_s + MAX_AHEAD_S) {
        error_set(error, "set the client's clock", "X-Amz-Date lies more than %d minutes in the future",
                  MAX_AHEAD_S / 60);
        return REASON_MALFORMED;
    }
    bool is_listed = check_listed(&settings->services, "services", out->service, error) &&
                     check_listed(&settings->regions, "regions", out->region, error);
    return is_listed ? REASON_NONE : REASON_OUT_OF_SCOPE;
}

bool aws_may_hold_key_in_body(const struct http_head *request, bool has_own_key)
{
    for (size_t i = 0; span_equal_nocase(request->method, SPAN("POST")) && i < request->fields.count; i++) {
        const struct http_field *field = &request->fields.items[i];
        if (span_equal_nocase(field->name, SPAN("Content-Type")) &&
            (span_starts_with_nocase(field->value, SPAN("multipart/")) ||
             (!has_own_key && span_starts_with_nocase(field->value, SPAN("application/x-www-form-urlencoded")))))
            return true;
    }
    return false;
}
