/* Conditions, from a policy's text to the verdict on a body. */
#include <zlib.h>
#include <zstd.h>

#include "gateway/inspect/inspect.h"
#include "tests/unit/policy_text.h"

struct row {
    const char *behaviour, *policy, *request;
    struct span body;
    const char *fault; /* part of the refusal, or NULL if the request is allowed */
    const char *type;  /* application/json if NULL */
};

struct trial {
    struct policy *policy;
    struct arena arena;
    struct rule_matches matches;
    struct http_head head;
    struct inspection inspection;
    struct error error;
    bool is_refused;
};

static void begin(struct trial *trial, const char *policy, const char *request, const char *type)
{
    struct question question;
    *trial = (struct trial){.policy = load_text(policy), .head.body = HTTP_BODY_STREAMED};
    assert_true(question_parse(span_view_string(request), &trial->arena, &question, &trial->error));
    trial->is_refused =
        question_explain(trial->policy, &question, &trial->arena, &trial->matches, &trial->error).reason;
    trial->head.target = question.request.target;
    http_fields_add(&trial->head.fields, &trial->arena, SPAN("Content-Type"),
                    span_view_string(type ? type : "application/json"));
    trial->inspection = (struct inspection){&trial->head, &trial->matches, .arena = &trial->arena};
}

static enum inspect_status show(struct trial *trial, struct span body, bool is_whole)
{
    return trial->is_refused ? INSPECT_UNMET : inspect(&trial->inspection, body, is_whole, &trial->error);
}

static void end(struct trial *trial, enum inspect_status status, const char *fault)
{
    policy_free(&trial->policy);
    arena_free(&trial->arena);
    if (status != (fault ? INSPECT_UNMET : INSPECT_MET) || (fault && !strstr(trial->error.cause, fault)))
        fail_msg("status %d: %s", status, trial->error.cause);
}

/* Byte by byte, so that no verdict may come too early. */
static void check_row(void **state)
{
    const struct row *row = *state;
    struct trial trial;
    begin(&trial, row->policy, row->request, row->type);
    enum inspect_status status = INSPECT_MORE;
    for (size_t size = 0; size <= row->body.len && status == INSPECT_MORE; size++)
        status = show(&trial, span_first(row->body, size), size == row->body.len);
    end(&trial, status, row->fault);
}

#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
/* clang-format off */
#define RULE(terms) "allow: [{rule: h.test, " terms "}]"
#define TEXT(...) SPAN_INIT(#__VA_ARGS__)
#define NONE SPAN_INIT("")
#define POST "POST h.test/"

#define MODEL RULE("json: {model: [small-*]}"), POST
#define TOOLS RULE("json: {'tools[].type': [plain], mcp_servers: absent}"), POST
#define GUARD "guards: [{rule: h.test, json: {'servers[]': absent, link: absent}}]\n"
static const struct row json_rows[] = {
    {"a_listed_value_passes", MODEL, TEXT({"n": -1.5e+3, "m": [true, null, {}], "model" : "small-1"})},
    {"another_value_is_refused", MODEL, TEXT({"model": "large"}), "model has a value"},
    {"a_field_must_be_there", MODEL, TEXT({"a": {"model": "small-1"}}), "is missing"},
    {"it_must_be_there_in_its_own_spelling", MODEL, TEXT({"Model": "small-1"}), "is missing"},
    {"no_body_has_no_fields", MODEL, NONE, "is missing"},
    {"absent_in_a_list_makes_it_optional", RULE("json: {model: [a, absent]}"), POST, TEXT({})},
    {"escapes_are_decoded", MODEL, SPAN_INIT("{\"\\u006dodel\": \"small\\u002d\\\"\\\\\"}")},
    {"surrogate_pairs_are_joined", RULE("json: {a: [\"\xf0\x9f\x98\x80\"]}"), POST, SPAN_INIT("{\"a\":\"\\ud83d\\ude00\"}")},
    {"a_nul_in_a_value_matches_nothing", RULE("json: {a: ['*-mini']}"), POST, SPAN_INIT("{\"a\":\"big\\u0000-mini\"}"), "has a value"},
    {"a_key_may_not_repeat", MODEL, SPAN_INIT("{\"model\":\"small-1\",\"x\":{\"a\":1,\"b\":2,\"\\u0061\":3}}"), "key twice"},
    {"two_objects_may_share_a_key", MODEL, TEXT({"a": {"a": 1}, "b": {"a": 1}, "model": "small-1"})},
    {"another_case_counts", MODEL, TEXT({"model": "small-1", "MODEL": "large"}), "has a value"},
    {"camel_case_counts", TOOLS, TEXT({"mcpServers": []}), "must be absent"},
    {"the_long_s_counts", TOOLS, SPAN_INIT("{\"mcp_server\xc5\xbf\": 1}"), "must be absent"},
    {"a_key_counts_up_to_a_nul", TOOLS, SPAN_INIT("{\"mcp_servers\\u0000x\": 1}"), "must be absent"},
    {"null_is_not_absent", TOOLS, TEXT({"mcp_servers": null}), "must be absent"},
    {"a_list_may_be_missing", TOOLS, TEXT({})},
    {"an_item_may_lack_the_field", TOOLS, TEXT({"tools": [{"type": "plain"}, {"name": "fetch"}, 1]})},
    {"every_item_counts", TOOLS, TEXT({"tools": [{"type": "plain"}, {"type": "fetch"}]}), "tools[].type"},
    {"a_lone_object_counts_as_a_list", TOOLS, TEXT({"tools": {"type": "fetch"}}), "tools[].type"},
    {"lists_in_lists_count", TOOLS, TEXT([{"tools": [[{"type": "fetch"}]]}]), "tools[].type"},
    {"a_list_is_no_value", MODEL, TEXT({"model": ["small-1"]}), "is a list"},
    {"an_object_is_no_text", MODEL, TEXT({"model": {"small-1": 1}}), "has a value"},
    {"numbers_and_words_match_as_written", RULE("json: {n: 1, stream: false}"), POST, TEXT({"n":1,"stream":false})},
    {"an_exception_ignores_case", RULE("json: {a: ['!fetch*']}"), POST, TEXT({"a": "Fetch_2"}), "has a value"},
    {"exceptions_alone_allow_the_rest", RULE("json: {a: ['!fetch*']}"), POST, TEXT({"a": "b"})},
    {"the_query_cannot_stand_in", RULE("json: {model: a}"), POST "?model=b", TEXT({"model": "a"}), "in the query"},
    {"a_second_value_is_unreadable", TOOLS, TEXT({} {"mcp_servers": 1}), "syntax"},
    {"a_last_comma_is_unreadable", TOOLS, TEXT({"a": 1,}), "syntax"},
    {"a_cut_string_is_unreadable", TOOLS, SPAN_INIT("{\"a\": \"b\\"), "syntax"},
    {"utf16_is_unreadable", TOOLS, SPAN_INIT("{\0}\0"), "syntax"},
    {"another_charset_is_refused", TOOLS, TEXT({}), "charset", "application/json; charset=utf-7"},
    {"utf8_may_be_named", TOOLS, TEXT({}), NULL, "Application/JSON; charset=\"UTF-8\""},
    {"multipart_is_refused", TOOLS, TEXT({}), "Content-Type", "multipart/form-data; boundary=x"},
    {"two_types_are_refused", TOOLS, TEXT({}), "Content-Type", "application/json;a=b, text/yaml"},
    {"curls_default_type_passes", TOOLS, TEXT({"a": 1}), NULL, "application/x-www-form-urlencoded"},
    {"json_that_is_also_a_form_is_refused", TOOLS, TEXT({"a": "&mcp_servers=x"}), "Content-Type", "application/x-www-form-urlencoded"},
    {"a_guard_holds_over_a_plain_rule", GUARD "allow: [h.test]", POST, TEXT({"servers": [1]}), "guard"},
    {"a_guard_allows_nothing", GUARD, POST, TEXT({}), ""},
    {"a_guard_outlasts_a_condition_on_another_field", GUARD RULE("json: {m: a}"), POST, TEXT({"m": "a", "link": 1}), "guard"},
    {"a_guard_lifts_no_condition", GUARD RULE("json: {m: a}"), POST, TEXT({"m": "b"}), "m has a value"},
    {"a_guard_yields_the_field_that_a_rule_names", GUARD RULE("json: {'servers[].url': a}"), POST, TEXT({"servers": [{"url": "a"}]})},
    {"a_guard_keeps_its_other_fields", GUARD RULE("json: {'servers[].url': a}"), POST, TEXT({"link": 1}), "guard"},
    {"a_guard_yields_to_no_unmet_rule", GUARD "allow: [{rule: h.test, json: {link: a}}, {rule: h.test, json: {m: a}}]", POST, TEXT({"m": "a", "link": "b"}), "guard"},
};

#define MCP RULE("mcp: {tools: [read_*]}"), POST
static const struct row mcp_rows[] = {
    {"a_listed_tool_is_called", MCP, TEXT({"method": "tools/call", "params": {"arguments": {"name": "x"}, "name": "read_file"}})},
    {"another_tool_is_refused", MCP, TEXT({"method": "tools/call", "params": {"name": "write"}}), "tool write"},
    {"a_batch_is_read_whole", MCP, TEXT([{"method": "ping"}, {"method": "tools\/call", "params": {"name": "write"}}]), "tool write"},
    {"other_messages_pass", MCP, TEXT([{"method": "tools/list"}, {"id": 1, "result": {}}])},
    {"the_servers_stream_opens", RULE("mcp: {tools: []}"), "GET h.test/", NONE},
    {"no_tools_means_none", RULE("mcp: {tools: []}"), POST, TEXT({"method": "tools/call", "params": {"name": "a"}}), "tool a"},
    {"a_second_spelling_of_name_is_refused", MCP, TEXT({"method": "tools/call", "params": {"name": "read_a", "Name": "write"}}), "take for"},
    {"a_second_spelling_of_method_is_refused", MCP, TEXT({"method": "ping", "METHOD": "tools/call"}), "take for"},
    {"a_method_must_be_text", MCP, TEXT({"method": ["tools/call"], "params": {"name": "write"}}), "JSON-RPC"},
    {"parameters_by_position_are_refused", MCP, TEXT({"method": "tools/call", "params": ["write"]}), "no name"},
    {"a_batch_in_a_batch_is_refused", MCP, TEXT([[{"method": "tools/call"}]]), "JSON-RPC"},
};

#define READS RULE("graphql: {operations: [query]}")
#define FIELDS RULE("graphql: {operations: [query, mutation], fields: [viewer, addComment]}"), POST
#define DOCUMENT(text) SPAN_INIT(text)
#define RAW "application/graphql"
static const struct row graphql_rows[] = {
    {"a_query_passes", READS, POST, TEXT({"query": "query Q($a: [In!] = [{b: -1.5e3}]) @c { mutation(d: \"}\") { e } }", "variables": {}})},
    {"a_mutation_is_refused", READS, POST, TEXT({"query": "mutation { star }"}), "mutation star"},
    {"queries_are_the_default", RULE("graphql: {}"), POST, TEXT({"query": "subscription { a }"}), "subscription a"},
    {"a_batch_is_read_whole", READS, POST, TEXT([{"query": "{a}"}, {"query": "mutation{b}"}]), "mutation b"},
    {"operation_name_hides_nothing", READS, POST, TEXT({"query": "query A{a} mutation B{b}", "operationName": "B"}), "mutation b"},
    {"a_hash_alone_is_refused", READS, POST, TEXT({"extensions": {"persistedQuery": {"sha256Hash": "00"}}}), "stored"},
    {"another_documents_hash_is_refused", READS, POST, TEXT({"query": "{a}", "extensions": {"persistedQuery": {"sha256Hash": "00"}}}), "stored"},
    {"the_documents_own_hash_passes", READS, POST, TEXT({"query": "{__typename}", "extensions": {"persistedQuery": {"sha256Hash": "ecf4edb46db40b5132295c0291d62fb65d6759a9eedfa4d5d612dd5ec54a6b38"}}})},
    {"an_id_beside_a_query_is_refused", READS, POST, TEXT({"query": "{a}", "documentId": "x"}), "a key besides"},
    {"get_is_read", READS, "GET h.test/?query=query+%7Ba%7D", NONE},
    {"a_mutation_by_get_is_refused", READS, "GET h.test/?query={a}&query=mutation{b}", NONE, "mutation b"},
    {"a_stored_query_by_get_is_refused", READS, "GET h.test/?query={a}&doc_id=1", NONE, "stored"},
    {"no_document_is_refused", READS, "GET h.test/stored/1", NONE, "stored"},
    {"the_query_cannot_override_the_body", READS, POST "?x=1;query=mutation{b}", TEXT({"query": "{a}"}), "mutation b"},
    {"a_return_ends_a_comment", READS, POST, DOCUMENT("{a} #\rmutation{b}"), "mutation b", RAW},
    {"a_comment_is_no_operation", READS, POST, DOCUMENT("{a} # mutation{b}"), NULL, RAW},
    {"a_disputed_line_break_is_refused", READS, POST, DOCUMENT("{a} #\xe2\x80\xa8mutation{b}"), "cannot be read", RAW},
    {"a_block_string_is_text", READS, POST, DOCUMENT("{a(b: \"\"\" \" \\\"\"\" )} mutation{c}\n\"\"\")}"), NULL, RAW},
    {"an_open_string_is_refused", READS, POST, DOCUMENT("{a(b: \"\\"), "cannot be read", RAW},
    {"a_schema_is_refused", READS, POST, DOCUMENT("type A { b: C }"), "cannot be read", RAW},
    {"only_top_fields_count", FIELDS, DOCUMENT("{__typename me: viewer {login ...F}} fragment F on U {id}"), NULL, RAW},
    {"an_alias_hides_nothing", FIELDS, DOCUMENT("mutation {addComment: merge}"), "mutation merge", RAW},
    {"inline_fragments_hide_nothing", FIELDS, DOCUMENT("{... on Q {... @a {secrets}}}"), "query secrets", RAW},
    {"fragments_hide_nothing", FIELDS, DOCUMENT("{...A} fragment A on Q {...B} fragment B on Q {...A secrets}"), "query secrets", RAW},
    {"a_shared_fragment_counts_for_each_operation", READS, POST, DOCUMENT("{...A} mutation {...A} fragment A on Q {a}"), "mutation a", RAW},
    {"a_fragment_may_not_repeat", FIELDS, DOCUMENT("{...A} fragment A on Q {secrets} fragment A on Q {viewer}"), "cannot be read", RAW},
    {"an_unknown_fragment_is_refused", FIELDS, DOCUMENT("{viewer ...A}"), "cannot be read", RAW},
};

#define OLD "1111111111111111111111111111111111111111 "
#define ZERO "0000000000000000000000000000000000000000 "
#define AGENT RULE("git: {push: [agent/**, refs/tags/v*]}")
#define PUSH "POST h.test/r.git/git-receive-pack"
#define GOOD "0068" OLD OLD "refs/heads/agent/x"
static const struct row git_rows[] = {
    {"a_listed_ref_is_pushed", AGENT, PUSH, SPAN_INIT(GOOD "0000PACK")},
    {"another_ref_is_refused", AGENT, PUSH, SPAN_INIT("0065" OLD OLD "refs/heads/main0000"), "refs/heads/main"},
    {"every_ref_counts", AGENT, PUSH, SPAN_INIT(GOOD "0066" OLD OLD "refs/heads/main\n0000"), "refs/heads/main"},
    {"a_star_stays_in_its_segment", AGENT, PUSH, SPAN_INIT("0064" OLD OLD "refs/tags/v1/x0000"), "not allowed"},
    {"a_shallow_clone_pushes", AGENT, PUSH, SPAN_INIT("0034shallow 1111111111111111111111111111111111111111" GOOD "0000")},
    {"deleting_is_refused", AGENT, PUSH, SPAN_INIT("0068" OLD ZERO "refs/heads/agent/x0000"), "deleting"},
    {"deleting_can_be_allowed", RULE("git: {push: '**', delete: true}"), PUSH, SPAN_INIT("0068" OLD ZERO "refs/heads/agent/x0000")},
    {"dots_in_a_ref_are_unreadable", AGENT, PUSH, SPAN_INIT("006e" OLD OLD "refs/heads/agent/../main0000"), "cannot be read"},
    {"the_probe_passes", AGENT, PUSH, SPAN_INIT("0000")},
    {"nothing_hides_behind_the_probe", AGENT, PUSH, SPAN_INIT("0000" GOOD "0000"), "cannot be read"},
    {"a_list_with_no_end_is_refused", AGENT, PUSH, SPAN_INIT(GOOD), "cannot be read"},
    {"an_empty_line_does_not_end_the_list", AGENT, PUSH, SPAN_INIT(GOOD "0004"), "cannot be read"},
    {"a_signed_push_is_refused", AGENT, PUSH, SPAN_INIT("000epush-cert\0"), "signed"},
    {"an_option_is_refused", AGENT, PUSH, SPAN_INIT("0075" OLD OLD "refs/heads/agent/x\0push-options0000" "0009merge0000"), "option"},
    {"a_listed_option_passes", RULE("git: {push: '**', options: ci.*}"), PUSH, SPAN_INIT("0075" OLD OLD "refs/heads/agent/x\0push-options0000" "000bci.skip0000")},
    {"discovery_passes", AGENT, "GET h.test/r.git/info/refs?service=git-receive-pack", NONE},
    {"a_fetch_passes", AGENT, "POST h.test/r.git/git-upload-pack", SPAN_INIT("0009done\n")},
    {"a_push_cannot_pose_as_a_fetch", AGENT, "POST h.test/r.git/git-receive-pack;%2f/git-upload-pack%2f..", NONE, "neither"},
    {"a_dumb_push_is_refused", AGENT, "PUT h.test/r.git/refs/heads/main", NONE, "neither"},
};

#define SERVICE RULE("query: {service: [read, 'a b'], token: absent}")
#define BESIDE "allow: [h.test, {rule: h.test/a, json: {m: a}}, {rule: h.test/b, json: {m: b}}, {rule: h.test/B, json: {m: B}}]"
#define DENIED "allow: [h.test]\ndeny: [{rule: h.test, query: {force: [1, true]}}]"
static const struct row combining_rows[] = {
    {"a_listed_parameter_passes", SERVICE, "h.test/?x=1&service=a+%62", NONE},
    {"a_parameter_must_be_there", SERVICE, "h.test/?x=1;service=read", NONE, "is missing"},
    {"each_repeat_counts", SERVICE, "h.test/?service=read&%53ervice[]=write", NONE, "has a value"},
    {"a_parameter_after_a_semicolon_counts", SERVICE, "h.test/?service=read&x=1;token", NONE, "token"},
    {"a_deny_rule_needs_its_parameter", DENIED, "h.test/?force=0", NONE},
    {"a_deny_rule_needs_one_repeat", DENIED, "h.test/?force=0&Force=1", NONE, ""},
    {"a_plain_rule_lifts_nothing", BESIDE, POST "a", TEXT({"m": "x"}), "h.test/a"},
    {"other_paths_are_free", BESIDE, POST "c", TEXT(x)},
    {"case_and_a_last_slash_lift_nothing", BESIDE, POST "A/", TEXT({"m": "x"}), "h.test/a"},
    {"an_escape_lifts_nothing", BESIDE, POST "c/..%2f%61", TEXT({"m": "x"}), "h.test/a"},
    {"a_rule_in_another_case_lifts_nothing", BESIDE, POST "b", TEXT({"m": "B"}), "h.test/b"},
    {"each_reading_needs_its_own", "allow: [{rule: h.test/a/**, json: {m: a}}, {rule: h.test/b, json: {m: b}}]", POST "a/../b", TEXT({"m": "a"}), "h.test/b"},
    {"one_of_a_kind_is_enough", "allow: [{rule: h.test, json: {m: a}}, {rule: h.test, json: {m: b}}]", POST, TEXT({"m": "b"})},
    {"each_kind_must_be_met", "allow: [{rule: h.test, json: {m: a}}, {rule: h.test, query: {q: b}}]", POST, TEXT({"m": "a"}), "q is missing"},
    {"a_websocket_is_refused", READS, "WS h.test/", NONE, "WebSocket"},
    {"a_websocket_would_escape_a_token_budget", RULE("budget: {tokens: 5}"), "WS h.test/", NONE, "WebSocket"},
    {"a_websocket_can_have_a_rate", RULE("rate: 1/s"), "WS h.test/", NONE},
};
/* clang-format on */

static void append_repeats(struct buffer *out, struct span text, size_t count)
{
    while (count--)
        buffer_append(out, text);
}

static void check_built(const char *policy, const char *coding, struct span body, const char *fault)
{
    struct trial trial;
    begin(&trial, policy, POST, NULL);
    http_fields_add(&trial.head.fields, &trial.arena, SPAN("Content-Encoding"), span_view_string(coding));
    end(&trial, show(&trial, body, true), fault);
}

static void check_compressed(struct span body, const char *fault)
{
    size_t room = ZSTD_compressBound(body.len) + compressBound(0);
    CLEANUP(memory_free) char *packed = memory_new(room);
    struct span zstd = {packed, ZSTD_compress(packed, room, body.ptr, body.len, 1)};
    check_built(RULE("json: {a: absent}"), "zstd", zstd, fault);
    check_built(RULE("json: {a: absent}"), "zstd", span_first(zstd, zstd.len - 1), "");
    assert_int_equal(compress2((Bytef *)packed, &room, (const Bytef *)body.ptr, body.len, 1), Z_OK);
    check_built(RULE("json: {a: absent}"), "deflate", (struct span){packed, room}, "neither gzip nor zstd");
}

static void compressed_bodies_are_read_up_to_the_limit(UNUSED void **state)
{
    CLEANUP(buffer_free) struct buffer bomb = {0};
    check_compressed(SPAN("{\"b\": 1}"), NULL);
    check_compressed(SPAN("{\"a\": 1}"), "must be absent");
    buffer_append(&bomb, SPAN("{}"));
    memset(buffer_reserve(&bomb, INSPECT_MAX_BYTES), ' ', INSPECT_MAX_BYTES);
    buffer_commit(&bomb, INSPECT_MAX_BYTES);
    check_compressed(buffer_view(&bomb), "40 MiB");
    check_built(RULE("json: {a: absent}"), "br", SPAN("{}"), "Content-Encoding");
}

static void deep_nesting_is_refused(UNUSED void **state)
{
    CLEANUP(buffer_free) struct buffer json = {0}, graphql = {0};
    append_repeats(&json, SPAN("["), 100000);
    check_built(RULE("json: {a: absent}"), "", buffer_view(&json), "nested too deeply");
    buffer_append(&graphql, SPAN("{\"query\": \""));
    append_repeats(&graphql, SPAN("{a"), 100000);
    buffer_append(&graphql, SPAN("\"}"));
    check_built(READS, "", buffer_view(&graphql), "levels deep");
}

static void a_push_is_judged_before_its_pack(UNUSED void **state)
{
    struct trial trial;
    begin(&trial, AGENT, PUSH, NULL);
    end(&trial, show(&trial, SPAN(GOOD "0000"), false), NULL);
}

/* Under the sanitizers, this shows that no reader leaves its input. */
static void damaged_bodies_get_a_verdict(UNUSED void **state)
{
    const struct row *const seeds[] = {&json_rows[0],    &json_rows[6],     &mcp_rows[2],
                                       &graphql_rows[0], &graphql_rows[17], &git_rows[14]};
    for (size_t seed = 0; seed < COUNT(seeds); seed++) {
        struct span body = seeds[seed]->body;
        struct trial trial;
        begin(&trial, seeds[seed]->policy, seeds[seed]->request, seeds[seed]->type);
        for (size_t size = 1; size <= body.len; size++)
            for (const char *byte = "\"\\{}[],:0u #"; *byte; byte++) {
                CLEANUP(memory_free) char *whole = memcpy(memory_new(body.len), body.ptr, body.len);
                whole[size - 1] = *byte;
                CLEANUP(memory_free) char *cut = memcpy(memory_new(size), whole, size);
                assert_int_not_equal(show(&trial, (struct span){whole, body.len}, true), INSPECT_MORE);
                assert_int_not_equal(show(&trial, (struct span){cut, size}, true), INSPECT_MORE);
            }
        end(&trial, INSPECT_MET, NULL);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(compressed_bodies_are_read_up_to_the_limit),
        cmocka_unit_test(deep_nesting_is_refused),
        cmocka_unit_test(a_push_is_judged_before_its_pack),
        cmocka_unit_test(damaged_bodies_get_a_verdict),
    };
    return RUN_ROWS(json_rows, check_row) + RUN_ROWS(mcp_rows, check_row) + RUN_ROWS(graphql_rows, check_row) +
           RUN_ROWS(git_rows, check_row) + RUN_ROWS(combining_rows, check_row) +
           cmocka_run_group_tests(tests, NULL, NULL);
}
