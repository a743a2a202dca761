#include "gateway/inspect/graphql_arguments.h"

#include "base/json.h"
#include "gateway/inspect/graphql_document.h"

enum { MAX_VARIABLE_USES = 256 };

static bool visit_json(struct graphql_visitor *visitor, struct span name, struct span *rest, struct error *error)
{
    CLEANUP(buffer_free) struct buffer scratch = {0};
    bool is_object = json_enter(rest, '{');
    if (!is_object && !json_enter(rest, '[')) {
        struct span value = json_take(rest);
        return span_equal(value, SPAN("null")) ||
               visitor->visit(visitor->context, name, json_text(value, &scratch), error);
    }
    while (json_has_next(rest))
        if (!visit_json(visitor, is_object ? json_text(json_take(rest), &scratch) : name, rest, error))
            return false;
    return true;
}

/* GraphQL's names are exact, so `id` and `Id` are two variables. */
static bool visit_variable(struct graphql_visitor *visitor, struct span name, struct span variable, struct error *error)
{
    CLEANUP(buffer_free) struct buffer scratch = {0};
    if (++visitor->variable_uses > MAX_VARIABLE_USES)
        return error_set(error, NULL, "variables are used more than %d times", MAX_VARIABLE_USES);
    struct span rest = visitor->variables;
    for (bool is_object = rest.len && json_enter(&rest, '{'); is_object && json_has_next(&rest); json_take(&rest))
        if (span_equal(json_text(json_take(&rest), &scratch), variable))
            return visit_json(visitor, name, &rest, error);
    return error_set(error, NULL, "a variable that must be judged is not given");
}

static bool is_closing(struct span token)
{
    return span_has_byte(SPAN(")]}"), token.ptr[0]);
}

static bool refuse_syntax(struct error *error)
{
    return error_set(error, NULL, "a field's arguments cannot be read");
}

static bool visit_inline(struct graphql_visitor *visitor, struct span name, struct span token, struct span *rest,
                         size_t depth, struct error *error)
{
    if (!token.len || is_closing(token) || depth > GRAPHQL_MAX_DEPTH)
        return refuse_syntax(error);
    if (token.ptr[0] == '$')
        return visit_variable(visitor, name, graphql_take_token(rest), error);
    if (token.ptr[0] == '"')
        return visitor->visit(visitor->context, name, (struct span){token.ptr + 1, token.len - 2}, error);
    if (!span_has_byte(SPAN("([{"), token.ptr[0]))
        return span_equal(token, SPAN("null")) || visitor->visit(visitor->context, name, token, error);

    bool has_names = token.ptr[0] != '[';
    while ((token = graphql_take_token(rest)).len && !is_closing(token)) {
        if (has_names) {
            name = token;
            if (!span_equal(graphql_take_token(rest), SPAN(":")))
                return refuse_syntax(error);
            token = graphql_take_token(rest);
        }
        if (!visit_inline(visitor, name, token, rest, depth + 1, error))
            return false;
    }
    return true;
}

bool graphql_arguments_visit(struct span arguments, struct graphql_visitor *visitor, struct error *error)
{
    struct span opening = graphql_take_token(&arguments);
    return !opening.len || visit_inline(visitor, SPAN(""), opening, &arguments, 0, error);
}
