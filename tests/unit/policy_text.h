/* Loads the policies that tests spell out. */
#pragma once

#include "base/memory.h"
#include "rules/question.h"
#include "tests/unit/unit.h"

static inline struct policy *load_input(struct policy_input input)
{
    struct policy *policy = NULL;
    struct error error = {0};
    if (!policy_load(&input, &policy, &error))
        fail_msg("%s", error.cause);
    return memory_require(policy);
}

static inline struct policy *load_text(const char *text)
{
    return load_input((struct policy_input){.path = "conf/task.yaml", .text = span_view_string(text)});
}

static inline struct verdict verdict_on(const struct policy *policy, const struct question *question)
{
    CLEANUP(arena_free) struct arena arena = {0};
    return question_explain(policy, question, &arena, &(struct rule_matches){0}, &(struct error){0});
}

static inline struct verdict ask(const struct policy *policy, const char *request)
{
    CLEANUP(arena_free) struct arena arena = {0};
    struct question question;
    struct error error = {0};
    if (!question_parse(span_view_string(request), &arena, &question, &error))
        fail_msg("%s", error.cause);
    return verdict_on(policy, &question);
}
