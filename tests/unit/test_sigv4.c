/* Signing anew with an AWS key. The expected signatures are the worked examples of the S3 and IAM references. */
#include "gateway/credentials/aws.h"
#include "gateway/credentials/keyring.h"
#include "gateway/credentials/sigv4_chunks.h"
#include "tests/unit/head_text.h"
#include "tests/unit/policy_text.h"

#define ZEROS "0000000000000000000000000000000000000000000000000000000000000000"
#define EMPTY_HASH "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
#define SCOPE "20130524/us-east-1/s3/aws4_request"
#define SIGNED_BY(credential, headers)                                                                                 \
    "|X-Amz-Date: 20130524T000000Z|Authorization: AWS4-HMAC-SHA256 Credential=" credential ",SignedHeaders=" headers   \
    ",Signature=" ZEROS
#define SIGNED(headers) SIGNED_BY("AKIAPLACE/" SCOPE, headers)
#define BUCKET "|Host: examplebucket.s3.amazonaws.com"
#define PRESIGNED_BY(id)                                                                                               \
    "GET /test.txt?X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Credential=" id                                              \
    "%2F20130524%2Fus-east-1%2Fs3%2Faws4_request"                                                                      \
    "&X-Amz-Date=20130524T000000Z&X-Amz-Expires=86400&X-Amz-SignedHeaders=host&X-Amz-Signature=" ZEROS
#define STREAMED                                                                                                       \
    "PUT /examplebucket/chunkObject.txt|Host: s3.amazonaws.com|x-amz-storage-class: REDUCED_REDUNDANCY"                \
    "|Content-Encoding: aws-chunked|x-amz-decoded-content-length: 66560|Content-Length: 66824"

enum { SIGNED_AT_S = 1369353600, DAY_S = 86400 };

static struct arena arena;

/* "METHOD TARGET|Name: value|…" */
static struct http_head parse(const char *request)
{
    struct span method, rest;
    span_split(span_view_string(request), ' ', &method, &rest);
    struct http_head head = head_from_text(rest, &arena);
    head.method = method;
    return head;
}

static struct http_head sign(const char *request, const char *token, uint64_t now_s, struct sigv4_chain *chain)
{
    struct http_head head = parse(request);
    struct sigv4_claim claim;
    struct error error;
    if (!sigv4_claim_read(&head, &arena, &claim, &error))
        fail_msg("%s", error.cause);
    const char *secret = sigv4_claim_is_for_s3(&claim) ? "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"
                                                       : "wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY";
    CLEANUP(lease_free)
    struct lease key = {.parts = {[PART_SECRET] = secret_new(span_view_string(secret)),
                                  [PART_IDENTITY] = secret_new(SPAN("AKIAIOSFODNN7EXAMPLE")),
                                  [PART_TOKEN] = token ? secret_new(span_view_string(token)) : NULL}};
    sigv4_sign(&claim, &key, SPAN(""), now_s, &head, &arena, chain);
    return head;
}

#define GET_OBJECT "f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41"
#define LIST_USERS(target)                                                                                             \
    "GET " target "|Host: iam.amazonaws.com|Content-Type: application/x-www-form-urlencoded;  \tcharset=utf-8"         \
    "|X-Amz-Date: 20150830T123600Z|Authorization: AWS4-HMAC-SHA256 "                                                   \
    "Credential=AKIAPLACE/20150830/us-east-1/iam/aws4_request, SignedHeaders=content-type;host;x-amz-date, "           \
    "Signature=0"
#define LISTED_USERS "5d672d79c15b13162d9279b0855cfba6789a8edb4c82c400e06b5924a6f2b5d7"

static const struct signature_row {
    const char *behaviour, *request, *signature;
} signature_rows[] = {
    {"declared_hash", "GET /test.txt" BUCKET "|Range: bytes=0-9|x-amz-content-sha256: " EMPTY_HASH SIGNED("host;range"),
     GET_OBJECT},
    {"headers_that_were_dropped_or_never_signed_are_left_out",
     "GET /test.txt" BUCKET "|Range: bytes=0-9|Accept: a|X-Amz-Security-Token: theirs"
     "|x-amz-content-sha256: " EMPTY_HASH SIGNED("authorization;connection;range;x-amz-security-token"),
     GET_OBJECT},
    {"parameter_without_a_value", "GET /?lifecycle" BUCKET "|x-amz-content-sha256: " EMPTY_HASH SIGNED("host"),
     "fea454ca298b7da1c68078a5d1bdbfbbe0d65c699e0f91ac7a200a0136783543"},
    {"parameters_are_sorted_and_spelled_one_way",
     "GET /?prefix=%4a&max-keys=2" BUCKET "|x-amz-content-sha256: " EMPTY_HASH SIGNED("host"),
     "34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7"},
    {"hashed_body", LIST_USERS("/?Action=ListUsers&Version=2010-05-08"), LISTED_USERS},
    {"path_is_normalised_outside_s3", LIST_USERS("//a/./../?Action=ListUsers&Version=2010-05-08"), LISTED_USERS},
    {"presigned", PRESIGNED_BY("AKIAPLACE") BUCKET, "aeeed9bbccd4d02ee5c0109b86d86835f995330da4c265957d157751f604d404"},
};

static void check_signature(void **state)
{
    const struct signature_row *row = *state;
    struct sigv4_chain chain;
    struct http_head head = sign(row->request, NULL, SIGNED_AT_S + DAY_S, &chain);
    struct span carrier = http_fields_value(&head.fields, SPAN("Authorization"));
    carrier = carrier.len ? carrier : head.target;
    assert_span_equal(span_skip(carrier, carrier.len - SIGV4_HEX_BYTES), row->signature);
    assert_true(span_contains(carrier, SPAN("Credential=AKIAIOSFODNN7EXAMPLE")));
}

static void session_token_is_sent_and_signed(UNUSED void **state)
{
    struct sigv4_chain chain;
    struct http_head head = sign("GET /" BUCKET "|X-Amz-Security-Token: theirs" SIGNED("host"), "a+b", 0, &chain);
    assert_span_equal(http_fields_value(&head.fields, SPAN("X-Amz-Security-Token")), "a+b");
    assert_true(span_contains(http_fields_value(&head.fields, SPAN("Authorization")),
                              SPAN("SignedHeaders=host;x-amz-date;x-amz-security-token,")));
}

static void real_presigned_url_is_brief(UNUSED void **state)
{
    struct sigv4_chain chain;
    struct span target =
        sign(PRESIGNED_BY("AKIAPLACE") "&X-Amz-Security-Token=theirs" BUCKET, "a+b", SIGNED_AT_S + 7, &chain).target;
    assert_true(span_contains(target, SPAN("&X-Amz-Expires=307&X-Amz-Security-Token=a%2Bb&X-Amz-SignedHeaders=host&")));
    assert_false(span_contains(target, SPAN(ZEROS)) || span_contains(target, SPAN("theirs")));
}

static const struct stream_row {
    const char *behaviour, *request, *trailers, *signatures[4];
} stream_rows[] = {
    {"chunks",
     STREAMED "|x-amz-content-sha256: STREAMING-AWS4-HMAC-SHA256-PAYLOAD" SIGNED("content-encoding;content-length"),
     NULL,
     {"ad80c730a21e5b8d04586a2213dd63b9a0e99e0e2307b0ade35a65485a288648",
      "0055627c9e194cb4542bae2aa5492e3c1575bbb81b612b7d234b86a503ef5497",
      "b6c6ea8a5354eaf15b3cb7646744f4275b71ea724fed81ceb9323e279d449df9"}},
    {"chunks_and_trailers",
     STREAMED "|x-amz-content-sha256: STREAMING-AWS4-HMAC-SHA256-PAYLOAD-TRAILER"
              "|x-amz-trailer: x-amz-checksum-crc32c" SIGNED("content-encoding"),
     "x-amz-checksum-crc32c:sOO8/Q==\r\n",
     {"b474d8862b1487a5145d686f57f013e54db672cee1c953b3010fb58501ef5aa2",
      "1c1344b170168f8e65b41376b44b20fe354e373826ccbbe2c1d40a8cae51e5c7",
      "2ca2aba2005185cf7159c6277faf83795951dd77a3a99e6e65d5c9f85863f992",
      "d81f82fc3505edab99d459891051a732e8730629a2e4a59689829ca17fe2e435"}},
};

static struct span spell_stream(const char *trailers, const char *const signatures[4])
{
    static const size_t sizes[] = {65536, 1024, 0};
    CLEANUP(buffer_free) struct buffer body = {0};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        buffer_printf(&body, "%zx;chunk-signature=%s\r\n", sizes[i], signatures[i]);
        memset(buffer_reserve(&body, sizes[i]), 'a', sizes[i]);
        buffer_commit(&body, sizes[i]);
        if (!sizes[i] && trailers)
            buffer_printf(&body, "%sx-amz-trailer-signature:%s\r\n", trailers, signatures[3]);
        buffer_append_string(&body, "\r\n");
    }
    return arena_copy(&arena, buffer_view(&body));
}

static void check_stream(void **state)
{
    const struct stream_row *row = *state;
    struct span body = spell_stream(row->trailers, (const char *[]){ZEROS, ZEROS, ZEROS, ZEROS});
    for (size_t piece = 1; piece < 7 * body.len; piece *= 7) {
        CLEANUP(sigv4_chunks_free) struct sigv4_chunks chunks = {0};
        CLEANUP(buffer_free) struct buffer out = {0};
        struct error error;
        sign(row->request, NULL, 0, &chunks.chain);
        for (struct span rest = body; rest.len; rest = span_skip(rest, piece))
            assert_true(sigv4_chunks_feed(&chunks, span_first(rest, piece), &out, &error));
        assert_true(sigv4_chunks_end(&chunks, &error));
        assert_true(span_equal(buffer_view(&out), spell_stream(row->trailers, row->signatures)));
    }
}

#define SIGNATURE ";chunk-signature=" ZEROS "\r\n"

static const struct broken_row {
    const char *behaviour, *body, *cause;
} broken_rows[] = {
    {"no_signature", "1\r\na\r\n", "does not start with"},
    {"no_size", SIGNATURE, "does not start with"},
    {"short_signature", "1;chunk-signature=00\r\n", "does not start with"},
    {"huge_chunk", "800001" SIGNATURE, "larger than 8 MiB"},
    {"size_that_overflows", "10000000000000001" SIGNATURE, "larger than 8 MiB"},
    {"wrong_size", "1" SIGNATURE "abc", "not as long"},
    {"endless_line",
     ZEROS ZEROS ZEROS ZEROS ZEROS ZEROS ZEROS ZEROS ZEROS ZEROS ZEROS ZEROS ZEROS ZEROS ZEROS ZEROS "0",
     "longer than 1024"},
    {"no_last_chunk", "1" SIGNATURE "a\r\n", "ends before"},
    {"cut_trailer", "0" SIGNATURE "x-amz-checksum", "ends before"},
    {"short_trailer_signature", "0" SIGNATURE "x-amz-trailer-signature:0\r\n", "not 64 digits"},
};

static void check_broken(void **state)
{
    const struct broken_row *row = *state;
    CLEANUP(sigv4_chunks_free) struct sigv4_chunks chunks = {0};
    CLEANUP(buffer_free) struct buffer out = {0};
    struct error error = {0};
    assert_false(sigv4_chunks_feed(&chunks, span_view_string(row->body), &out, &error) &&
                 sigv4_chunks_end(&chunks, &error));
    assert_non_null(strstr(error.cause, row->cause));
}

static const struct verdict_row {
    const char *behaviour, *request;
    enum reason reason;
    const char *cause; /* for no reason: NULL if the request leaves unsigned */
} verdict_rows[] = {
    {"own_key", "GET /" SIGNED("host"), REASON_NONE, ""},
    {"own_presigned_url", PRESIGNED_BY("AKIAPLACE"), REASON_NONE, ""},
    {"no_key", "GET /", REASON_NONE, NULL},
    {"other_service", "GET /" SIGNED_BY("AKIAPLACE/20130524/us-east-1/iam/aws4_request", "host"), REASON_OUT_OF_SCOPE,
     "iam, which is not among the `services`"},
    {"other_region", "GET /" SIGNED_BY("AKIAPLACE/20130524/eu-west-1/s3/aws4_request", "host"), REASON_OUT_OF_SCOPE,
     "`regions`"},
    {"their_key", "GET /" SIGNED_BY("AKIATHEIRS/" SCOPE, "host"), REASON_FOREIGN_CREDENTIAL, "Authorization"},
    {"their_key_after_ours", "GET /" SIGNED_BY("AKIAPLACE/" SCOPE ",Credential=AKIATHEIRS/" SCOPE, "host"),
     REASON_FOREIGN_CREDENTIAL, "Authorization"},
    {"their_presigned_url", PRESIGNED_BY("AKIATHEIRS"), REASON_FOREIGN_CREDENTIAL, "X-Amz-Credential"},
    {"their_url_with_our_header", PRESIGNED_BY("AKIATHEIRS") SIGNED("host"), REASON_FOREIGN_CREDENTIAL, "parameter"},
    {"their_version_2_header", "GET /|Authorization: AWS AKIATHEIRS:abc", REASON_FOREIGN_CREDENTIAL, "Authorization"},
    {"their_version_2_url", "GET /?AWSAccessKeyId=AKIATHEIRS", REASON_FOREIGN_CREDENTIAL, "AWSAccessKeyId"},
    {"unsigned_form", "POST /|Content-Type: Multipart/form-data; boundary=a", REASON_FOREIGN_CREDENTIAL, "form"},
    {"signed_browser_upload", "POST /|Content-Type: multipart/form-data" SIGNED("host"), REASON_FOREIGN_CREDENTIAL,
     "form"},
    {"unsigned_query_call", "POST /|Content-Type: application/x-www-form-urlencoded", REASON_FOREIGN_CREDENTIAL,
     "form"},
    {"signed_query_call", "POST /|Content-Type: application/x-www-form-urlencoded" SIGNED("host"), REASON_NONE, ""},
    {"object_that_is_a_form", "PUT /|Content-Type: multipart/form-data" SIGNED("host"), REASON_NONE, ""},
    {"own_version_2_url", "GET /?AWSAccessKeyId=AKIAPLACE", REASON_MALFORMED, "s3v4"},
    {"own_key_as_a_bearer_token", "GET /|Authorization: Bearer AKIAPLACE", REASON_MALFORMED, "Version 4"},
    {"signed_twice", PRESIGNED_BY("AKIAPLACE") SIGNED("host"), REASON_MALFORMED, "both"},
    {"repeated_time", PRESIGNED_BY("AKIAPLACE") "&x-amz-date=1", REASON_MALFORMED, "repeated"},
    {"odd_scope", "GET /" SIGNED_BY("AKIAPLACE/20130524/us-east-1/s3/more/aws4_request", "host"), REASON_MALFORMED,
     "DAY"},
    {"other_day", "GET /" SIGNED_BY("AKIAPLACE/20130525/us-east-1/s3/aws4_request", "host"), REASON_MALFORMED, "day"},
    {"signed_for_later",
     "GET /|X-Amz-Date: 99990524T000000Z" SIGNED_BY("AKIAPLACE/99990524/us-east-1/s3/aws4_request", "host"),
     REASON_MALFORMED, "future"},
    {"event_stream", "GET /|x-amz-content-sha256: STREAMING-AWS4-HMAC-SHA256-EVENTS" SIGNED("host"), REASON_MALFORMED,
     "payload"},
};

static void check_verdict(void **state)
{
    const struct verdict_row *row = *state;
    CLEANUP(policy_free)
    struct policy *policy = load_text(
        "credentials: {s3: {scope: a.com, aws: {credential-process: [p], services: s3, regions: us-east-1}}}");
    CLEANUP(keyring_free) struct keyring *keyring = keyring_new(policy);
    keyring_set(keyring, 0, SPAN("AKIAPLACE"), &(struct lease){0});
    struct http_head head = parse(row->request);
    struct verdict verdict = ask(policy, "a.com");
    struct keyring_finding finding = keyring_examine(keyring, &verdict, &head, &arena);
    assert_int_equal(finding.reason, row->reason);
    if (row->reason)
        assert_non_null(strstr(finding.explanation, row->cause));
    else
        assert_true(!finding.claim == !row->cause && finding.used == (row->cause != NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(session_token_is_sent_and_signed),
                                       cmocka_unit_test(real_presigned_url_is_brief)};
    int failures = RUN_ROWS(signature_rows, check_signature) + RUN_ROWS(stream_rows, check_stream) +
                   RUN_ROWS(broken_rows, check_broken) + RUN_ROWS(verdict_rows, check_verdict) +
                   cmocka_run_group_tests(tests, NULL, NULL);
    arena_free(&arena);
    return failures;
}
