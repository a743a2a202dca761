/* Which GraphQL requests stay within one repository on GitHub. */
#include "base/emit.h"
#include "gateway/inspect/inspect.h"
#include "tests/unit/policy_text.h"

struct row {
    const char *behaviour, *query, *variables;
    const char *fault;  /* part of the refusal, or NULL if the request is allowed */
    const char *answer; /* to the lookup, if not the truth */
    const char *policy, *target;
};

/* An id's first letter says whose it is. */
static void answer_truly(const struct github_ids *ids, struct buffer *out)
{
    buffer_append_string(out, "{\"data\": {\"nodes\": [");
    for (size_t i = 0; i < ids->count; i++) {
        char kind = ids->items[i].text.ptr[0];
        buffer_printf(out, "%s%s", i ? "," : "",
                      kind == 'R'   ? "{\"nameWithOwner\": \"Acme/App\"}"
                      : kind == 'I' ? "{\"repository\": {\"nameWithOwner\": \"acme/app\"}}"
                      : kind == 'X' ? "{\"repository\": {\"nameWithOwner\": \"acme/other\"}}"
                      : kind == 'U' ? "{}"
                                    : "null");
    }
    buffer_append_string(out, "]}}");
}

static void check_row(void **state)
{
    const struct row *row = *state;
    struct policy *policy = load_text(row->policy ? row->policy : "use: github=acme/app");
    struct arena arena = {0};
    struct buffer body = {0}, answer = {0};
    struct error error = {0};
    struct question question;
    struct rule_matches matches = {0};
    struct span request = arena_printf(&arena, "POST api.github.com/graphql%s", row->target ? row->target : "");
    assert_true(question_parse(request, &arena, &question, &error));
    assert_false(question_explain(policy, &question, &arena, &matches, &error).reason);
    struct http_head head = {.target = question.request.target, .body = HTTP_BODY_STREAMED};
    http_fields_add(&head.fields, &arena, SPAN("Content-Type"), SPAN("application/json"));
    emit_object(&body, NULL);
    emit_string(&body, "query", row->query);
    buffer_printf(&body, ", \"variables\": %s}", row->variables ? row->variables : "null");

    struct inspection inspection = {&head, &matches, .arena = &arena};
    enum inspect_status status = inspect(&inspection, buffer_view(&body), true, &error);
    if (status == INSPECT_IDS) {
        answer_truly(&inspection.ids, &answer);
        github_ids_answer(&inspection.ids, 200, row->answer ? span_view_string(row->answer) : buffer_view(&answer),
                          &arena);
        status = inspect(&inspection, buffer_view(&body), true, &error);
    }
    policy_free(&policy);
    arena_free(&arena);
    buffer_free(&body);
    buffer_free(&answer);
    if (status != (row->fault ? INSPECT_UNMET : INSPECT_MET) || (row->fault && !strstr(error.cause, row->fault)))
        fail_msg("status %d: %s", status, error.cause);
}

#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
/* clang-format off */
#define TEXT(...) #__VA_ARGS__
#define COMMENT(input) "mutation { addComment(input: " input ") { clientMutationId } }"
#define APP(...) "{ repository(owner: \"acme\", name: \"app\") {" #__VA_ARGS__ "} }"
#define OTHERS "does not belong to acme/app"
#define UNTIED "cannot be tied"
#define UNSEEN "could not be looked up"
#define TEN(text) text text text text text text text text text text

static const struct row writes[] = {
    {"own_id_in_a_variable", COMMENT("$in"), TEXT({"in": {"subjectId": "I1", "body": "X1", "clientMutationId": "X"}})},
    {"own_id_inline", COMMENT(TEXT({subjectId: "I1", body: "subjectId: \"X1\""}))},
    {"other_id_in_a_variable", COMMENT("$in"), TEXT({"in": {"subjectId": "X1"}}), OTHERS},
    {"other_id_inline", COMMENT(TEXT({subjectId: "X1"})), NULL, OTHERS},
    {"other_id_in_an_inner_variable", COMMENT("{subjectId: $a}"), TEXT({"a": "X1", "subjectId": "I1"}), OTHERS},
    {"variables_differ_by_case", COMMENT("{subjectId: $a}"), TEXT({"A": "I1", "a": "X1"}), OTHERS},
    {"other_id_under_an_escaped_key", COMMENT("$in"), "{\"in\": {\"id\": \"I1\", \"subject\\u0049d\": \"X1\"}}", OTHERS},
    {"other_id_after_an_own_one", COMMENT(TEXT({subjectId: "I1", subjectId: "X1"})), NULL, OTHERS},
    {"other_id_in_a_list", COMMENT(TEXT({repositoryId: "R1", labelIds: ["I2", "X1"]})), NULL, OTHERS},
    {"other_id_as_a_number", COMMENT(TEXT({repositoryId: "R1", subjectId: 7})), NULL, OTHERS},
    {"other_id_in_a_second_field", TEXT(mutation { a: addComment(input: {subjectId: "I1"}) { clientMutationId }
        ...f } fragment f on Mutation { addComment(input: {subjectId: "X1"}) { clientMutationId } }), NULL, OTHERS},
    {"id_of_no_repository", COMMENT(TEXT({subjectId: "I1", assigneeIds: ["U1"]})), NULL, OTHERS},
    {"null_and_empty_lists_name_nothing", COMMENT("$in"), TEXT({"in": {"id": "I1", "aIds": null, "bIds": []}})},
    {"escapes_in_an_inline_id", COMMENT("{subjectId: \"\\u00581\"}"), NULL, "not written as GitHub"},
    {"block_string_as_an_id", COMMENT("{subjectId: \"\"\"X1\"\"\"}"), NULL, "not written as GitHub"},
    {"default_of_a_variable", TEXT(mutation($a: ID = "X1") { addComment(input: {id: "I1", subjectId: $a}) { id } }),
     "{}", "is not given"},
    {"variables_as_a_string", COMMENT("$in"), TEXT("{\"in\": {\"subjectId\": \"X1\"}}"), "is not given"},
    {"variables_in_the_query_string", COMMENT(TEXT({subjectId: "I1"})), NULL, "query string", .target = "?variables=1"},
    {"no_id_at_all", COMMENT(TEXT({body: "a"})), NULL, UNTIED},
    {"unlisted_mutation", TEXT(mutation { mergePullRequest(input: {pullRequestId: "I1"}) { id } }), NULL, "not allowed"},
    {"other_repository_by_name", COMMENT(TEXT({id: "I1", repositoryNameWithOwner: "acme/other"})), NULL, "another one"},
    {"id_under_another_name", COMMENT(TEXT({pullRequestId: "I1", inReplyTo: "X1"})), NULL, OTHERS},
    {"people_under_another_name", COMMENT(TEXT({environmentId: "I1", reviewers: ["U1"]})), NULL, OTHERS},
    {"issue_by_its_url", COMMENT(TEXT({issueId: "I1", subIssueUrl: "acme/other/issues/1"})), NULL, UNTIED},
    {"person_by_login", COMMENT("$in"), TEXT({"in": {"pullRequestId": "I1", "userLogins": ["eve"]}}), UNTIED},
    {"account_by_login", COMMENT(TEXT({repositoryId: "R1", sponsorableLogin: "acme"})), NULL, UNTIED},
    {"missing_values", COMMENT("{a: {b:} c: {d:}}"), NULL, "cannot be read"},
    {"too_many_variables", COMMENT("{id: [" TEN(TEN("$a $a $a ")) "]}"), TEXT({"a": "I1"}), "more than 256"},
    {"answer_with_errors_alone", COMMENT(TEXT({subjectId: "I1"})), NULL, UNSEEN, TEXT({"errors": []})},
    {"answer_that_is_no_json", COMMENT(TEXT({subjectId: "I1"})), NULL, UNSEEN, "<html>"},
    {"answer_that_is_short", COMMENT(TEXT({subjectId: "I1"})), NULL, UNSEEN, TEXT({"data": {"nodes": []}})},
    {"either_of_two_repositories", COMMENT(TEXT({subjectId: "X1"})), .policy = "use: [github=acme/app, github=acme/other]"},
    {"reading_all_opens_no_write", COMMENT(TEXT({subjectId: "X1"})), NULL, "", .policy = "use: [github=acme/app, github-read]"},
};

static const struct row reads[] = {
    {"own_contents", APP(issues(first: 1) { nodes { body author { login } comments { nodes { body } } } })},
    {"own_name_in_variables", "{ repository(owner: $o, name: $n) { id } }", TEXT({"o": "ACME", "n": "App"})},
    {"other_name", TEXT({ repository(owner: "acme", name: "other") { id } }), NULL, "another one"},
    {"name_left_out", TEXT({ repository(owner: "acme", name: null) { id } }), NULL, UNTIED},
    {"own_node", TEXT({ node(id: "I1") { ... on Issue { body } } })},
    {"other_node", TEXT({ node(id: "X1") { ... on Issue { body } } }), NULL, OTHERS},
    {"search", TEXT({ search(query: "a") { nodes { id } } }), NULL, UNTIED,
     .policy = "allow: [{rule: api.github.com, graphql: {repository: acme/app}}]"},
    {"viewers_login", "{ viewer { login } }"},
    {"viewers_repositories", "{ viewer { repositories { nodes { name } } } }", NULL, "repositories reads outside"},
    {"owners_other_repository", APP(owner { repository(name: "other") { id } }), NULL, "repository reads outside"},
    {"authors_issues", APP(issue { author { ... on User { issues { nodes { id } } } } }), NULL, "issues reads outside"},
    {"linked_issues_body", APP(issue { parent { title: body } }), NULL, "body reads outside"},
    {"fragment_used_inside_and_outside", APP(...f parent { ...f }) " fragment f on Repository { object { id } }", NULL,
     "object reads outside"},
    {"fragments_in_a_cycle", APP(...f) " fragment f on Repository { issue { ...f } }"},
    {"reading_all_lifts_it", "{ viewer { repositories { id } } }", .policy = "use: [github=acme/app, github-read]"},
};
/* clang-format on */

int main(void)
{
    return RUN_ROWS(writes, check_row) + RUN_ROWS(reads, check_row);
}
