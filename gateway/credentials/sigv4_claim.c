#include "gateway/credentials/sigv4_claim.h"

#include "base/clock.h"
#include "base/encoding.h"
#include "base/text.h"

enum { TIME_BYTES = sizeof "20130524T000000Z" - 1, DAY_BYTES = 8, HASH_DIGITS = 64, LONGEST_EXPIRY_S = 7 * 86400 };

struct signature_fields {
    struct span algorithm, credential, signed_headers, time, expires, payload_hash;
};

static const struct parameter {
    struct span name;
    size_t offset;
} parameters[] = {
    {SPAN_INIT("X-Amz-Algorithm"), offsetof(struct signature_fields, algorithm)},
    {SPAN_INIT("X-Amz-Credential"), offsetof(struct signature_fields, credential)},
    {SPAN_INIT("X-Amz-SignedHeaders"), offsetof(struct signature_fields, signed_headers)},
    {SPAN_INIT("X-Amz-Date"), offsetof(struct signature_fields, time)},
    {SPAN_INIT("X-Amz-Expires"), offsetof(struct signature_fields, expires)},
    {SPAN_INIT("X-Amz-Content-Sha256"), offsetof(struct signature_fields, payload_hash)},
};

static const struct named_payload {
    struct span name;
    enum sigv4_payload payload;
} named_payloads[] = {
    {SPAN_INIT("UNSIGNED-PAYLOAD"), SIGV4_PAYLOAD_DECLARED},
    {SPAN_INIT("STREAMING-UNSIGNED-PAYLOAD-TRAILER"), SIGV4_PAYLOAD_DECLARED},
    {SPAN_INIT("STREAMING-AWS4-HMAC-SHA256-PAYLOAD"), SIGV4_PAYLOAD_CHUNKED},
    {SPAN_INIT("STREAMING-AWS4-HMAC-SHA256-PAYLOAD-TRAILER"), SIGV4_PAYLOAD_CHUNKED},
};

/* Leaves no credential where servers could disagree on which one the value names. */
static struct signature_fields read_authorization(struct span value)
{
    struct signature_fields fields = {0};
    size_t count = 0;
    bool has_signature = false;
    span_split(value, ' ', &fields.algorithm, &value);
    for (struct span item; span_next(&value, ',', &item); count++) {
        item = span_trim(item);
        if (span_has_byte(item, ' ') || span_has_byte(item, '\t'))
            continue;
        if (span_drop_prefix(&item, SPAN("Credential=")))
            fields.credential = item;
        else if (span_drop_prefix(&item, SPAN("SignedHeaders=")))
            fields.signed_headers = item;
        else
            has_signature |= span_starts_with(item, SPAN("Signature="));
    }
    if (count != 3 || !has_signature || !fields.signed_headers.len)
        fields.credential = SPAN("");
    return fields;
}

struct span sigv4_claim_key_id(struct span authorization)
{
    if (span_drop_prefix(&authorization, SPAN("AWS ")))
        return span_first(authorization, span_find_byte(authorization, ':'));
    if (!span_starts_with(authorization, SPAN("AWS4-")))
        return SPAN("");
    struct span credential = read_authorization(authorization).credential;
    return span_first(credential, span_find_byte(credential, '/'));
}

static bool read_query(struct span query, struct arena *arena, struct signature_fields *out, struct error *error)
{
    for (struct span pair, name, value; span_next(&query, '&', &pair);) {
        span_split(pair, '=', &name, &value);
        name = form_decode(name, arena);
        for (const struct parameter *row = parameters; row < parameters + COUNT(parameters); row++) {
            struct span *field = (struct span *)((char *)out + row->offset);
            if (!span_equal_nocase(name, row->name))
                continue;
            if (field->ptr)
                return error_set(error, NULL, "the %s parameter is repeated", row->name.ptr);
            *field = form_decode(value, arena);
        }
    }
    return true;
}

static bool is_scope_word(struct span word)
{
    return word.len && text_has_only(word, SPAN("-_."));
}

static bool read_scope(struct span credential, struct sigv4_claim *claim, struct error *error)
{
    struct span rest;
    span_split(credential, '/', &claim->key_id, &claim->scope);
    span_split(claim->scope, '/', &claim->day, &rest);
    span_split(rest, '/', &claim->region, &rest);
    span_split(rest, '/', &claim->service, &rest);
    return (is_scope_word(claim->region) && is_scope_word(claim->service) && span_equal(rest, SPAN("aws4_request"))) ||
           error_set(error, NULL, "the signature's credential is not KEY/DAY/REGION/SERVICE/aws4_request");
}

static bool read_time(const struct signature_fields *fields, struct sigv4_claim *claim, struct error *error)
{
    claim->time = fields->time;
    if (claim->time.len != TIME_BYTES || !clock_parse(claim->time, "%Y%m%dT%H%M%SZ", &claim->time_s) ||
        !span_equal(span_first(claim->time, DAY_BYTES), claim->day))
        return error_set(error, NULL, "X-Amz-Date is missing, or is not a time on the signature's day");
    claim->expires_s = LONGEST_EXPIRY_S;
    return !fields->expires.ptr || span_parse_number(fields->expires, LONGEST_EXPIRY_S, &claim->expires_s) ||
           error_set(error, NULL, "X-Amz-Expires is not a number of seconds up to seven days");
}

static bool read_payload(struct span declared, struct sigv4_claim *claim, struct error *error)
{
    if (!declared.len && claim->is_presigned && sigv4_claim_is_for_s3(claim))
        declared = SPAN("UNSIGNED-PAYLOAD");
    claim->payload_hash = declared;
    claim->payload = declared.len ? SIGV4_PAYLOAD_DECLARED : SIGV4_PAYLOAD_HASHED;
    for (size_t i = 0; i < COUNT(named_payloads); i++)
        if (span_equal(declared, named_payloads[i].name)) {
            claim->payload = named_payloads[i].payload;
            return true;
        }
    size_t digits = 0;
    while (digits < declared.len && hex_digit_value(declared.ptr[digits]) >= 0)
        digits++;
    return !declared.len || (digits == declared.len && digits == HASH_DIGITS) ||
           error_set(error, NULL, "X-Amz-Content-Sha256 names a kind of payload that lychgate cannot sign");
}

bool sigv4_claim_read(const struct http_head *request, struct arena *arena, struct sigv4_claim *out,
                      struct error *error)
{
    struct signature_fields fields = {0};
    if (!read_query(http_target_query(request->target), arena, &fields, error))
        return false;
    const struct http_field *authorization = http_fields_find(&request->fields, SPAN("Authorization"));
    if (authorization && fields.credential.ptr)
        return error_set(error, NULL, "the request is signed both in a header and in its query");
    if (authorization) {
        fields = read_authorization(authorization->value);
        fields.time = http_fields_value(&request->fields, SPAN("X-Amz-Date"));
    }
    if (!span_equal(fields.algorithm, SPAN("AWS4-HMAC-SHA256")))
        return error_set(error, NULL,
                         "an AWS key works only with Signature Version 4 (for boto3's presigned URLs, set "
                         "signature_version=\"s3v4\")");
    *out = (struct sigv4_claim){.signed_headers = fields.signed_headers, .is_presigned = !authorization};
    struct span declared = http_fields_value(&request->fields, SPAN("X-Amz-Content-Sha256"));
    return read_scope(fields.credential, out, error) && read_time(&fields, out, error) &&
           read_payload(declared.len ? declared : fields.payload_hash, out, error);
}

bool sigv4_claim_is_for_s3(const struct sigv4_claim *claim)
{
    static const char *const services[] = {"s3", "s3-object-lambda", "s3-outposts", "s3express"};
    return span_is_among(claim->service, services, COUNT(services));
}
