#include "tests/fuzz/trial.h"

#include "gateway/inspect/inspect.h"
#include "rules/question.h"

static const char conditions[] =
    "allow:\n"
    "- {rule: h.test/model, json: {model: [small-*], 'tools[].type': [plain], servers: absent}}\n"
    "- {rule: h.test/mcp, mcp: {tools: [read_*]}}\n"
    "- {rule: h.test/graphql, graphql: {operations: [query], fields: [viewer, node]}}\n"
    "- {rule: h.test/github, graphql: {operations: [query, mutation], repository: acme/app}}\n"
    "- {rule: h.test/r.git/**, git: {push: [refs/heads/agent/**], options: [ci.*]}}\n";

static enum inspect_status show(struct inspection *inspection, struct span body, bool is_whole)
{
    CLEANUP(fuzz_copy_free) struct span copy = fuzz_copy(body);
    struct error error;
    enum inspect_status status = inspect(inspection, copy, is_whole, &error);
    if (status != INSPECT_IDS)
        return status;
    struct github_ids *ids = &inspection->ids;
    REQUIRE(ids->count <= GITHUB_MAX_IDS);
    for (struct github_id *id = ids->items; id < ids->items + ids->count; id++)
        id->repository = span_starts_with(id->text, SPAN("OURS")) ? SPAN("acme/app") : SPAN("evil/app");
    ids->is_answered = true;
    return inspect(inspection, copy, is_whole, &error);
}

bool trial_passes(const char *request, const char *media_type, struct pieces body)
{
    static struct policy *policy;
    CLEANUP(arena_free) struct arena arena = {0};
    struct question question;
    struct rule_matches matches;
    struct error error;
    REQUIRE(question_parse(span_view_string(request), &arena, &question, &error));
    REQUIRE(!question_explain(policy_kept(&policy, conditions), &question, &arena, &matches, &error).reason);
    struct http_head head = {question.request.method, question.request.target, .body = HTTP_BODY_STREAMED};
    http_fields_add(&head.fields, &arena, SPAN("Content-Type"), span_view_string(media_type));

    struct inspection inspection = {&head, &matches, .arena = &arena};
    enum inspect_status status = INSPECT_MORE;
    struct span whole = body.rest;
    while (status == INSPECT_MORE && !body.is_whole && pieces_next(&body))
        status = show(&inspection, span_first(whole, whole.len - body.rest.len), false);
    pieces_free(&body);
    if (status == INSPECT_MORE)
        status = show(&inspection, whole, true);
    REQUIRE(status == INSPECT_MET || status == INSPECT_UNMET);
    return status == INSPECT_MET;
}
