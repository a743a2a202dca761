#include "gateway/proxy/token.h"

#include <openssl/crypto.h>

#include "base/encoding.h"
#include "base/sandbox_events.h"

static bool is_token(const struct secret *token, struct span guess)
{
    struct span truth = secret_expose(token);
    return guess.len == truth.len && CRYPTO_memcmp(guess.ptr, truth.ptr, truth.len) == 0;
}

bool token_is_password(const struct secret *token, const struct http_fields *fields)
{
    struct span scheme, value, user, password;
    span_split(http_fields_value(fields, SPAN("Proxy-Authorization")), ' ', &scheme, &value);
    if (span_equal_nocase(scheme, SPAN("Bearer")))
        return is_token(token, span_trim(value));
    CLEANUP(buffer_wipe) struct buffer pair = {0};
    return span_equal_nocase(scheme, SPAN("Basic")) && base64_decode(&pair, span_trim(value)) &&
           span_split(buffer_view(&pair), ':', &user, &password) && is_token(token, password);
}

bool token_leads_target(const struct secret *token, struct span target, struct span *rest)
{
    if (!span_drop_prefix(&target, SPAN(SANDBOX_DOOR_PATH)))
        return false;
    struct span segment = span_first(http_target_path(target), span_find_byte(target, '/'));
    *rest = span_skip(target, segment.len);
    return is_token(token, segment);
}

static void mask(struct span token, struct span text)
{
    for (size_t found; text.len >= token.len && (found = span_find(text, token)) != SPAN_NOT_FOUND;
         text = span_skip(text, found + token.len))
        memset((char *)text.ptr + found, '*', token.len);
}

void token_mask(const struct secret *token, const struct http_head *head)
{
    struct span bytes = secret_expose(token);
    mask(bytes, head->method);
    mask(bytes, head->target);
    mask(bytes, head->authority);
    for (size_t i = 0; i < head->fields.count; i++) {
        mask(bytes, head->fields.items[i].name);
        mask(bytes, head->fields.items[i].value);
    }
}
