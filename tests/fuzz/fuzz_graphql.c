/* GraphQL documents. What passes as a query has no other operation, to a reader that only counts brackets. */
#include "base/emit.h"
#include "base/json.h"
#include "gateway/inspect/github_ids.h"
#include "tests/fuzz/trial.h"

/* The first line holds the variables, and the rest is the document. */
const struct seed fuzz_seeds[] = {
    {"a_query",
     ACCEPTED("{}\nquery Q($a: [Int!] = [1]) @b { me: viewer { ...F } ... on Query { node(id: \"}\\\"\") } }\n"
              "# mutation {\nfragment F on User { a(b: {c: \"\"\"\\\"\"\" }\"\"\", d: -1.5e3}) }")},
    {"a_mutation_behind_a_query", REFUSED("null\n{ viewer } mutation M { deleteAll }")},
    {"our_repository", ACCEPTED("{\"o\": \"acme\"}\nquery($o: String!) { repository(owner: $o, name: \"app\") "
                                "{ issues(first: 1) { nodes { title author { login } } } } }")},
    {"our_id", ACCEPTED("{\"in\": {\"subjectId\": \"OURS1\", \"body\": \"a\"}}\n"
                        "mutation($in: AddCommentInput!) { addComment(input: $in) { clientMutationId } }")},
    {"their_id", REFUSED("{\"data\": {\"nodes\": [{\"repository\": {\"nameWithOwner\": \"a/b\"}}]}}\n"
                         "mutation { addComment(input: {subjectId: \"THEIRS\"}) { clientMutationId } }")},
};
const size_t fuzz_seed_count = COUNT(fuzz_seeds);

static struct span after_string(struct span text)
{
    struct span quote = span_starts_with(text, SPAN("\"\"\"")) ? SPAN("\"\"\"") : SPAN("\"");
    for (text = span_skip(text, quote.len); !span_drop_prefix(&text, quote);) {
        REQUIRE(text.len);
        bool is_escape = quote.len == 1 ? text.ptr[0] == '\\' : span_starts_with(text, SPAN("\\\"\"\""));
        text = span_skip(text, is_escape ? 1 + quote.len : 1);
    }
    return text;
}

static struct span after_comment(struct span text)
{
    while (text.len && text.ptr[0] != '\n' && text.ptr[0] != '\r')
        text = span_skip(text, 1);
    return text;
}

static void require_only_queries(struct span text)
{
    int depth = 0;
    for (bool is_between_definitions = true; text.len;) {
        char byte = text.ptr[0];
        if (is_between_definitions && ascii_is_letter(byte))
            REQUIRE(span_starts_with(text, SPAN("query")) || span_starts_with(text, SPAN("fragment")));
        depth += (byte == '{' || byte == '(') - (byte == '}' || byte == ')');
        is_between_definitions = !depth && (byte == '}' || (is_between_definitions && !ascii_is_letter(byte)));
        text = byte == '"' ? after_string(text) : byte == '#' ? after_comment(text) : span_skip(text, 1);
    }
    REQUIRE(depth == 0);
}

static void read_as_an_answer_about_ids(struct span body)
{
    CLEANUP(arena_free) struct arena arena = {0};
    struct github_ids ids = {0};
    REQUIRE(github_ids_check(&ids, SPAN("I_1"), SPAN("acme/app"), &arena, &(struct error){0}));
    github_ids_answer(&ids, 200, body, &arena);
    if (github_ids_check(&ids, SPAN("I_1"), SPAN("acme/app"), &arena, &(struct error){0}))
        REQUIRE(json_check(body, &(struct error){0}) && span_equal_nocase(ids.items[0].repository, SPAN("acme/app")));
}

bool fuzz_one(struct span input, UNUSED unsigned chance)
{
    struct span variables = fuzz_take_line(&input);
    read_as_an_answer_about_ids(variables);
    bool is_query = trial_passes("POST h.test/graphql", "application/graphql", pieces_whole(input));
    if (is_query)
        require_only_queries(input);

    CLEANUP(buffer_free) struct buffer body = {0};
    emit_object(&body, NULL);
    emit_span(&body, "query", input);
    buffer_printf(&body, ", \"variables\": %.*s}", SPAN_ARG(variables));
    struct pieces whole = pieces_whole(buffer_view(&body));
    return trial_passes("POST h.test/github", "application/json", whole) || is_query;
}
