/* The places in a request that carry keys, AWS's signatures and signed chunks, and the answers of token endpoints.
 * A secret goes only into a request within its scope, and leaves that request one well-formed message. */
#include "gateway/credentials/grant.h"
#include "gateway/credentials/keyring.h"
#include "gateway/credentials/sigv4_chunks.h"
#include "gateway/http/http1_reader.h"
#include "gateway/http/syntax.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/witness.h"

#define SECRET "real+secret"
#define ZEROS "0000000000000000000000000000000000000000000000000000000000000000"
#define END " HTTP/1.1\r\nHost: "
#define SIGNED                                                                                                         \
    END "aws.test\r\nX-Amz-Date: 20130524T000000Z\r\nAuthorization: AWS4-HMAC-SHA256 "                                 \
        "Credential=AKIAPLACE/20130524/us-east-1/s3/aws4_request,SignedHeaders=host;x-amz-date,Signature=" ZEROS       \
        "\r\n"

const struct seed fuzz_seeds[] = {
    {"a_bearer_token",
     ACCEPTED("GET /in/a?b=c;d&key=%50H" END "a.test\r\nAuthorization: Bearer PH\r\nCookie: a\r\n\r\n")},
    {"basic", ACCEPTED("GET /in" END "a.test\r\nAuthorization: Basic Z2l0OlBI\r\nX_Api_Key:\r\n\r\n")},
    {"out_of_scope", REFUSED("GET /out?key=PH" END "a.test\r\n\r\n")},
    {"a_foreign_key", REFUSED("GET /in?api%5Fkey[]=theirs" END "a.test\r\n\r\n")},
    {"a_signed_request", ACCEPTED("POST /a%20b/../c?z=1&a=+" SIGNED "Content-Length: 0\r\n\r\n")},
    {"a_presigned_url",
     ACCEPTED("GET /a?X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Credential=AKIAPLACE%2F20130524%2Fus-east-1"
              "%2Fs3%2Faws4_request&X-Amz-Date=20130524T000000Z&X-Amz-Expires=60&"
              "X-Amz-SignedHeaders=host&X-Amz-Signature=" ZEROS END "aws.test\r\n\r\n")},
    {"signed_chunks",
     ACCEPTED("PUT /a" SIGNED "x-amz-content-sha256: STREAMING-AWS4-HMAC-SHA256-PAYLOAD-TRAILER\r\n\r\n"
              "1;chunk-signature=" ZEROS "\r\na\r\n0;chunk-signature=" ZEROS "\r\n"
              "A: b\r\nx-amz-trailer-signature:" ZEROS "\r\n\r\n")},
    {"an_oauth2_grant",
     ACCEPTED("{\"access_token\": \"a\", \"token_type\": \"Bearer\", \"expires_in\": 60, \"refresh_token\": \"b\"}")},
    {"a_github_grant", ACCEPTED("{\"token\": \"a\", \"expires_at\": \"2013-05-24T01:00:00Z\"}")},
    {"an_aws_grant",
     ACCEPTED("{\"Version\": 1, \"AccessKeyId\": \"a\", \"SecretAccessKey\": \"b\", \"SessionToken\": \"c\", "
              "\"Expiration\": \"2013-05-24T03:00:00.5+02:00\"}")},
};
const size_t fuzz_seed_count = COUNT(fuzz_seeds);

enum { NOW_S = 1369353600 };

static const char credentials[] = "allow: [a.test]\ncredentials:\n"
                                  "  a: {secret: {env: A}, header: Authorization, query: key, scope: a.test/in/**}\n"
                                  "  aws: {aws: {credential-process: [p]}, scope: aws.test}\n";

static const struct keyring *keyring_kept(const struct policy *policy)
{
    static struct keyring *kept;
    if (!kept) {
        CLEANUP(lease_free) struct lease lease = {{secret_new(SPAN(SECRET))}, LEASE_NEVER, LEASE_NEVER};
        keyring_set(kept = keyring_new(policy), 0, SPAN("PH"), &lease);
        lease.parts[PART_IDENTITY] = secret_new(SPAN("AKIAREAL"));
        lease.parts[PART_TOKEN] = secret_new(SPAN("session"));
        keyring_set(kept, 1, SPAN("AKIAPLACE"), &lease);
    }
    return kept;
}

static bool sign_chunks(struct sigv4_chain chain, struct pieces body, struct buffer *out)
{
    CLEANUP(sigv4_chunks_free) struct sigv4_chunks chunks = {.chain = chain};
    struct error error;
    bool is_good = true;
    while (is_good && pieces_next(&body))
        is_good = sigv4_chunks_feed(&chunks, body.piece, out, &error);
    pieces_free(&body);
    return is_good && sigv4_chunks_end(&chunks, &error);
}

static bool check_chunks(struct sigv4_chain chain, struct span body, unsigned chance)
{
    CLEANUP(buffer_free) struct buffer whole = {0}, split = {0};
    bool is_good = sign_chunks(chain, pieces_whole(body), &whole);
    REQUIRE(is_good == sign_chunks(chain, pieces_cut(body, chance), &split));
    REQUIRE_SAME(buffer_view(&whole), buffer_view(&split));
    REQUIRE(!is_good || buffer_size(&whole) == body.len);
    return is_good;
}

static size_t count_secrets(const struct http_head *head)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    message_describe(&(struct message){.head = *head}, &text);
    size_t count = 0;
    for (struct span rest = buffer_view(&text); span_contains(rest, SPAN("real")); count++)
        rest = span_skip(rest, span_find(rest, SPAN("real")) + 1);
    return count;
}

static bool check_request(struct span input, unsigned chance)
{
    static struct policy *policy;
    const struct keyring *keyring = keyring_kept(policy_kept(&policy, credentials));
    CLEANUP(arena_free) struct arena arena = {0};
    struct http1_reader reader = {.arena = &arena};
    struct http_head *head = &reader.head;
    struct host host;
    struct error error;
    if (http1_read(&reader, &input, &error) != HTTP1_HEAD || span_equal(head->method, SPAN("CONNECT")) ||
        !host_parse(http_fields_value(&head->fields, SPAN("Host")), &host, &error))
        return false;
    struct verdict verdict =
        decide_request(policy, &(struct rule_request){SCHEME_HTTPS, &host, 443, head->method, .target = head->target});
    struct keyring_finding finding = keyring_examine(keyring, &verdict, head, &arena);
    if (verdict.reason || finding.reason)
        return false;
    REQUIRE(!(finding.used & ~verdict.in_scope));

    size_t secrets = count_secrets(head);
    keyring_inject(keyring, &verdict, head, &arena);
    REQUIRE(finding.used & 1 || count_secrets(head) <= secrets);
    struct sigv4_chain chain;
    if (finding.claim)
        sigv4_sign(finding.claim, keyring_lease(keyring, finding.signer), input, NOW_S, head, &arena, &chain);
    REQUIRE(http_check_request(head, &error));
    if (!head->body_bytes)
        witness_confirm(&(struct message){.head = *head});
    return !finding.claim || finding.claim->payload != SIGV4_PAYLOAD_CHUNKED || check_chunks(chain, input, chance);
}

static bool check_grant(struct span body)
{
    static bool (*const readers[])(const struct grant_answer *, struct grant *,
                                   struct error *) = {grant_read_oauth2, grant_read_github_app, grant_read_aws_process};
    bool is_read = false;
    for (size_t i = 0; i < COUNT(readers); i++) {
        CLEANUP(grant_free) struct grant grant = {0};
        struct grant_answer answer = {i == 1 ? 201 : 200, SPAN("Fri, 24 May 2013 00:00:00 GMT"), body, 1, NOW_S};
        if (!readers[i](&answer, &grant, &(struct error){0}))
            continue;
        is_read = true;
        REQUIRE(grant.lease.parts[PART_SECRET] && grant.lease.renew_us <= grant.lease.end_us);
        for (size_t part = 0; part < PART_COUNT; part++)
            REQUIRE(!grant.lease.parts[part] || http_is_field_value(secret_expose(grant.lease.parts[part])));
    }
    return is_read;
}

bool fuzz_one(struct span input, unsigned chance)
{
    return span_starts_with(input, SPAN("{")) ? check_grant(input) : check_request(input, chance);
}
