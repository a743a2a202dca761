/* Each parser takes an input that is as large as docs/bounds.md allows, and names the limit for one that is larger. */
#include "base/text.h"
#include "gateway/credentials/aws.h"
#include "gateway/credentials/sigv4_chunks.h"
#include "gateway/http/coding.h"
#include "gateway/http/http1_reader.h"
#include "gateway/http/http2_peek.h"
#include "gateway/inspect/inspect.h"
#include "gateway/proxy/dns_message.h"
#include "gateway/proxy/hello.h"
#include "gateway/proxy/names.h"
#include "rules/document.h"
#include "tests/unit/policy_text.h"

enum { KIB = 1024, MIB = 1024 * KIB };

struct row {
    const char *behaviour;
    size_t limit;
    bool (*accepts)(struct span text, struct error *error);
    /* What stands between < and > is repeated, with a count in the place of its ~. A ^ is the size, and ` the same in
     * hex. */
    const char *pattern;
    size_t fixed; /* how much of the size the rest of the pattern makes up */
    const char *complaint;
};

static struct arena arena;

static void append_repeats(struct buffer *out, struct span text, size_t count)
{
    if (text.len == 1) {
        memset(buffer_reserve(out, count), text.ptr[0], count);
        buffer_commit(out, count);
        return;
    }
    for (size_t i = 0; i < count; i++)
        for (size_t at = 0; at < text.len; at++)
            if (text.ptr[at] == '~')
                buffer_printf(out, "%zu", i);
            else
                buffer_append_byte(out, text.ptr[at]);
}

static struct span spell(const struct row *row, size_t size)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    for (struct span rest = span_view_string(row->pattern), repeated; rest.len;) {
        char sign = rest.ptr[0];
        rest = span_skip(rest, 1);
        if (sign == '<' && span_split(rest, '>', &repeated, &rest))
            append_repeats(&text, repeated, size - row->fixed);
        else if (sign == '^' || sign == '`')
            buffer_printf(&text, sign == '^' ? "%zu" : "%zx", size);
        else
            buffer_append_byte(&text, sign);
    }
    return arena_copy(&arena, buffer_view(&text));
}

static void check_row(void **state)
{
    const struct row *row = *state;
    struct error error = {0};
    if (!row->accepts(spell(row, row->limit), &error))
        fail_msg("refused at the limit: %s", error.cause);
    assert_false(row->accepts(spell(row, row->limit + 1), &error));
    if (row->complaint && !strstr(error.cause, row->complaint) && !strstr(error.fix, row->complaint))
        fail_msg("refused for another reason: %s", error.cause);
    arena_free(&arena);
}

static bool policy(struct span text, struct error *error)
{
    CLEANUP(policy_free) struct policy *loaded = NULL;
    return policy_load(&(struct policy_input){.path = "task.yaml", .text = text}, &loaded, error);
}

static bool yaml(struct span text, struct error *error)
{
    const struct node *root;
    return document_parse("task.yaml", text, &arena, &root, error);
}

static bool duration(struct span text, struct error *error)
{
    return units_parse_duration(text, &(uint64_t){0}, error);
}

static bool amount(struct span text, struct error *error)
{
    return units_parse_size(text, &(uint64_t){0}, error);
}

static bool name(struct span text, UNUSED struct error *error)
{
    return text_is_name(text);
}

static bool host(struct span text, struct error *error)
{
    return host_parse(text, &(struct host){0}, error);
}

static bool question(struct span labels, struct error *error)
{
    CLEANUP(buffer_free) struct buffer message = {0};
    buffer_append(&message, SPAN("\0\1\0\0\0\1\0\0\0\0\0\0"));
    for (struct span label; span_next(&labels, '.', &label);) {
        buffer_append_byte(&message, (char)label.len);
        buffer_append(&message, label);
    }
    buffer_append(&message, SPAN("\0\0\1\0\1"));
    return dns_parse_query(buffer_view(&message), &(struct dns_query){0}, error);
}

static uint64_t number_in(struct span text)
{
    uint64_t number = 0;
    assert_true(span_parse_number(text, UINT32_MAX, &number));
    return number;
}

/* One record, whose hello is all padding. */
static bool hello(struct span size_text, UNUSED struct error *error)
{
    size_t size = number_in(size_text);
    char *record = arena_alloc(&arena, size, 1);
    record[0] = 22;
    record[5] = 1;
    static const size_t length_offsets[] = {3, 7, 47, 51};
    for (const size_t *at = length_offsets; at < length_offsets + COUNT(length_offsets); at++) {
        record[*at] = (char)((size - *at - 2) >> 8);
        record[*at + 1] = (char)(size - *at - 2);
    }
    record[50] = 21;
    return hello_read((struct span){record, size}, &(struct host){0}) == HELLO_UNNAMED;
}

static bool lookups(struct span hosts, struct error *error)
{
    struct address_range range = {address_from_ipv4(28U << 24), 96 + 8};
    CLEANUP(names_free) struct names *names = names_new(&range);
    for (struct span text; span_next(&hosts, ' ', &text) && text.len;) {
        struct host one;
        assert_true(host_parse(text, &one, error));
        if (!names_assign(names, &one, true, &(struct address){0}))
            return false;
    }
    return true;
}

/* The request is in the last bytes, after a frame of a type that is ignored. */
static bool http2_start(struct span size_text, struct error *error)
{
    struct span preface = SPAN("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0");
    struct span request = SPAN("\0\0\6\1\5\0\0\0\1\x82\x86\x84\1\1a");
    size_t size = number_in(size_text), ignored_bytes = size - preface.len - request.len - 9;
    char *bytes = memcpy(arena_alloc(&arena, size, 1), preface.ptr, preface.len);
    memcpy(bytes + preface.len, (char[]){0, (char)(ignored_bytes >> 8), (char)ignored_bytes, 99}, 4);
    memcpy(bytes + size - request.len, request.ptr, request.len);
    return http2_peek((struct span){bytes, size}, &(struct http_head){0}, &arena, error) == HTTP1_HEAD;
}

/* An empty frame that asks for a window of 2 to this power. */
static bool zstd_window(struct span bits, struct error *error)
{
    const char frame[] = {0x28, (char)0xb5, 0x2f, (char)0xfd, 0, (char)((number_in(bits) - 10) << 3), 1, 0, 0};
    struct http_fields fields = {0};
    http_fields_add(&fields, &arena, SPAN("Content-Encoding"), SPAN("zstd"));
    CLEANUP(coding_decoder_free) struct coding_decoder *decoder = NULL;
    assert_true(coding_decoder_new(&fields, &decoder, error));
    return coding_decoder_step(decoder, &(struct span){frame, sizeof frame}, &(struct span){0}, error);
}

static bool http(struct span wire, struct error *error)
{
    struct http1_reader reader = {.arena = &arena};
    enum http1_event event;
    while ((event = http1_read(&reader, &wire, error)) == HTTP1_HEAD || event == HTTP1_DATA)
        continue;
    return event == HTTP1_END;
}

static bool looks_like_http(struct span start, UNUSED struct error *error)
{
    return http1_sniff(start) == HTTP1_LIKE;
}

static bool signed_chunks(struct span body, struct error *error)
{
    CLEANUP(buffer_free) struct buffer out = {0};
    CLEANUP(sigv4_chunks_free) struct sigv4_chunks chunks = {0};
    return sigv4_chunks_feed(&chunks, body, &out, error);
}

static bool examine_presigned(struct span expires, uint64_t ahead_s, struct error *error)
{
    enum { SIGNED_AT_S = 1369353600 };
    struct http_head head = {.method = SPAN("GET")};
    head.target = arena_printf(&arena,
                               "/?X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Credential=A/20130524/r/s3/aws4_request"
                               "&X-Amz-Date=20130524T000000Z&X-Amz-SignedHeaders=host&X-Amz-Signature=0"
                               "&X-Amz-Expires=%.*s",
                               SPAN_ARG(expires));
    return !aws_examine(&(struct kind_settings){0}, &head, SIGNED_AT_S - ahead_s, &arena, &(struct sigv4_claim){0},
                        error);
}

static bool signed_ahead(struct span seconds, struct error *error)
{
    return examine_presigned(SPAN("1"), number_in(seconds), error);
}

static bool signed_for(struct span seconds, struct error *error)
{
    return examine_presigned(seconds, 0, error);
}

/* Ids that are yet to be looked up have passed every limit. */
static bool meets(const char *condition, struct span body, struct error *error)
{
    CLEANUP(policy_free)
    struct policy *loaded = load_text(arena_printf(&arena, "allow: [{rule: h.test, %s}]", condition).ptr);
    struct question asked;
    struct rule_matches matches = {0};
    assert_true(question_parse(SPAN("POST h.test/git-receive-pack"), &arena, &asked, error));
    assert_false(question_explain(loaded, &asked, &arena, &matches, error).reason);
    struct http_head head = {.target = asked.request.target, .body = HTTP_BODY_STREAMED};
    http_fields_add(&head.fields, &arena, SPAN("Content-Type"), SPAN("application/json"));
    return inspect(&(struct inspection){&head, &matches, .arena = &arena}, body, true, error) != INSPECT_UNMET;
}

static bool json(struct span body, struct error *error)
{
    return meets("json: {z: absent}", body, error);
}

static bool mcp(struct span body, struct error *error)
{
    return meets("mcp: {tools: ['*']}", body, error);
}

static bool graphql(struct span document, struct error *error)
{
    return meets("graphql: {operations: [query]}", arena_printf(&arena, "{\"query\":\"%s\"}", document.ptr), error);
}

static bool github(struct span body, struct error *error)
{
    return meets("graphql: {repository: acme/app}", body, error);
}

#define OBJECT "1111111111111111111111111111111111111111 "

static bool pushed_ref(struct span ref, struct error *error)
{
    size_t length = strlen("0000" OBJECT OBJECT) + ref.len;
    return meets("git: {push: '**'}", arena_printf(&arena, "%04zx" OBJECT OBJECT "%s0000", length, ref.ptr), error);
}

static bool pushed_refs(struct span size_text, struct error *error)
{
    CLEANUP(buffer_free) struct buffer body = {0};
    for (size_t left = number_in(size_text) - strlen("0000"), length; left; left -= length) {
        length = left < KIB ? left : KIB / 2;
        buffer_printf(&body, "%04zx" OBJECT OBJECT "refs/", length);
        append_repeats(&body, SPAN("a"), length - strlen("0000" OBJECT OBJECT "refs/"));
    }
    buffer_append_string(&body, "0000PACK");
    return meets("git: {push: '**'}", buffer_view(&body), error);
}

#define SIXTY "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"
#define LONG_HOST SIXTY "." SIXTY "." SIXTY "." SIXTY ".<a>"
#define RULE(terms) "allow: [{rule: h.test, " terms "}]"
#define KEY(settings) "{secret: {env: K}, scope: [h.test], " settings "}"
#define CHUNKED "POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n"
#define SIGNATURE ";chunk-signature=" SIXTY "aaaa\r\n"
#define NODES(ids) "{\"query\":\"{nodes(ids:[" ids "]){id}}\",\"variables\":{\"v\":\"I\"}}"
/* A node counts for 32 bytes besides its text. */
#define ALIASES "[&a [" SIXTY SIXTY SIXTY "aaaaaaaaaaaa], <*a,>]"

/* clang-format off */
static const struct row rows[] = {
    {"policy_size", 4 * MIB, policy, "#<a>", 1, "4 MiB"},
    {"policy_aliases", 16 * MIB / 256 - 1, yaml, ALIASES, 1, "16 MiB"},
    {"policy_depth", 32, yaml, "<[><]>", 0, "32 levels"},
    {"rule_size", 1024, policy, "allow: [h.test/<a>]", 7, "1024 bytes"},
    {"pattern_size", 1024, policy, RULE("mcp: {tools: [<a>]}"), 0, "1024 bytes"},
    {"condition_fields", 64, policy, RULE("json: {<f~: a,>}"), 0, "1 to 64 names"},
    {"condition_steps", 16, policy, RULE("json: {a<.a>: a}"), 1, "16 names"},
    {"credential_count", 64, policy, "credentials: {<c~: {secret: {env: K}, scope: [h.test], env: K~},>}", 0, "64 credentials"},
    {"preset_count", 64, policy, "use: [<gitlab=a/r~,>]", 0, "64 presets"},
    {"preset_parameter", 256, policy, "use: gitlab=a/<a>", 2, "256 bytes"},
    {"receiver_count", 16, policy, "alerts: [<{webhook: 'https://h.test/~'},>]", 0, "16 receivers"},
    {"word_size", 64, policy, "credentials: {<a>: " KEY("env: K") "}", 0, "64 bytes"},
    {"name_size", 64, name, "<a>", 0, NULL},
    {"made_file_size", 64 * KIB, policy, "sandbox: {files: [{path: /etc/a, text: <a>}]}", 0, "64 KiB"},
    {"rate_count", 100000000, policy, RULE("rate: ^/day"), 0, "100000000"},
    {"duration_count", 10000000, duration, "^s", 0, "more than 10000000"},
    {"amount_digits", 18, amount, "<1>", 0, NULL},
    {"shared_budget", 1ULL << 51, policy, "credentials: {c: " KEY("shared-budget: {upload: ^}") "}", 0, "2048T"},
    {"most_memory", 1ULL << 50, policy, "sandbox: {memory: ^}", 0, "at most"},
    {"most_disk", 1ULL << 50, policy, "sandbox: {disk: ^}", 0, "at most"},
    {"most_log", 1ULL << 50, policy, "audit: {max-size: ^}", 0, "at most"},
    {"most_cpus", 8192, policy, "sandbox: {cpus: ^}", 0, "at most 8192"},
    {"most_pids", 4 * MIB, policy, "sandbox: {pids: ^}", 0, "at most 4194304"},
    {"fewest_addresses", 24, policy, "sandbox: {addresses: 28.0.0.0/^}", 0, "/8 to /24"},
    {"most_time", 87600, policy, "sandbox: {timeout: ^h}", 0, "at most 87600h"},

    {"host_size", 253, host, LONG_HOST, 244, "253 characters"},
    {"label_size", 63, host, "<a>.test", 0, "63 characters"},
    {"question_size", 253, question, LONG_HOST, 244, "253 bytes"},
    {"question_label_size", 63, question, "<a>.test", 0, "63 bytes"},
    {"name_count", 65533, lookups, "<h~ >", 0, NULL},
    {"hello_size", 32 * KIB, hello, "^", 0, NULL},
    {"http2_start_size", 16 * KIB, http2_start, "^", 0, "16 KiB"},
    {"zstd_window_bits", 23, zstd_window, "^", 0, NULL},
    {"head_size", 64 * KIB, http, "GET /<a> HTTP/1.1\r\nHost: a\r\n\r\n", 27, "64 KiB"},
    {"field_count", 256, http, "GET / HTTP/1.1\r\nHost: a\r\n<A: b\r\n>\r\n", 1, "256 headers"},
    {"trailers_size", 64 * KIB, http, CHUNKED "0\r\nA: <a>\r\n\r\n", 7, "64 KiB"},
    {"trailer_count", 256, http, CHUNKED "0\r\n<A: b\r\n>\r\n", 0, "256 headers"},
    {"connection_options", 32, http, "GET / HTTP/1.1\r\nHost: a\r\nConnection: a<,a~>\r\n\r\n", 1, "32 items"},
    {"chunk_line_size", KIB, http, CHUNKED "0;<a>\r\n\r\n", 4, "1 KiB"},
    {"chunk_digits", 16, http, CHUNKED "<0>\r\n\r\n", 0, NULL},
    {"first_method_size", 24, looks_like_http, "<A> /", 0, NULL},

    {"judged_body_size", 40 * MIB, json, "{}< >", 2, "40 MiB"},
    {"json_depth", 256, json, "{\"a\":<[><]>}", 1, "256 levels"},
    {"json_depth_around_a_value", 256, json, "{\"a\":<[>1<]>}", 1, "256 levels"},
    {"json_keys", MIB, json, "{<\"~\":0,>\"\":0}", 1, "a million keys"},
    {"tool_name_size", 256, mcp, "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"tools/call\",\"params\":{\"name\":\"<a>\"}}", 0, "256 bytes"},
    {"graphql_size", MIB, graphql, "{a}< >", 3, "1 MiB"},
    {"graphql_depth", 128, graphql, "<{a><}>", 0, "128 levels"},
    {"graphql_argument_depth", 128, graphql, "{a(b:<[><]>)}", 1, "128 levels"},
    {"github_body_size", MIB, github, NODES("$v") "< >", 55, "1 MiB"},
    {"github_id_count", 100, github, NODES("<\\\"I~\\\",>"), 0, "100 ids"},
    {"github_id_size", 256, github, NODES("\\\"<a>\\\""), 0, "256 bytes"},
    {"github_variable_uses", 256, github, NODES("<$v,>"), 0, "256 times"},
    {"ref_size", 1024, pushed_ref, "refs/<a>", 5, "1024 bytes"},
    {"refs_size", MIB, pushed_refs, "^", 0, "1 MiB"},

    {"signed_chunk_size", 8 * MIB, signed_chunks, "`" SIGNATURE "<a>\r\n", 0, "8 MiB"},
    {"signed_line_size", KIB, signed_chunks, "0" SIGNATURE "a:<a>\r\n", 4, "1024 bytes"},
    {"signed_trailers_size", 8 * KIB / 4, signed_chunks, "0" SIGNATURE "<a:b\r\n>", 0, "8192 bytes"},
    {"signature_ahead", 15 * 60, signed_ahead, "^", 0, "15 minutes"},
    {"signature_expiry", 7 * 86400, signed_for, "^", 0, "seven days"},
};
/* clang-format on */

static void least_limits(UNUSED void **state)
{
    static const char *const pairs[][2] = {
        {"sandbox: {memory: 4M}", "sandbox: {memory: 4194303}"}, {"sandbox: {cpus: 0.01}", "sandbox: {cpus: 0.009}"},
        {"sandbox: {disk: 64K}", "sandbox: {disk: 65535}"},      {"sandbox: {pids: 1}", "sandbox: {pids: 0}"},
        {"sandbox: {timeout: 1ms}", "sandbox: {timeout: 0ms}"},  {"audit: {max-size: 4K}", "audit: {max-size: 4095}"},
    };
    for (size_t i = 0; i < COUNT(pairs); i++) {
        struct error error = {0};
        assert_true(policy(span_view_string(pairs[i][0]), &error));
        assert_false(policy(span_view_string(pairs[i][1]), &error));
        assert_non_null(strstr(error.fix, "at least"));
    }
    assert_true(policy(SPAN("sandbox: {addresses: 28.0.0.0/8}"), &(struct error){0}));
    assert_false(policy(SPAN("sandbox: {addresses: 28.0.0.0/7}"), &(struct error){0}));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(least_limits)};
    return RUN_ROWS(rows, check_row) + cmocka_run_group_tests(tests, NULL, NULL);
}
