#include "gateway/inspect/graphql_document.h"

#include "base/map.h"

struct operation {
    struct span keyword;
    struct graphql_set *set;
};

struct parser {
    struct span token, rest; /* the token is empty at the end, and where none can be read */
    struct arena *arena;
    struct operation *operations;
    size_t operation_count;
    struct map fragments;
    bool is_too_deep;
};

static bool is_word_byte(char byte)
{
    return ascii_is_letter(byte) || ascii_is_digit(byte) || byte == '_';
}

/* A comment ends wherever any server would end it. What stands there must then be a line break. */
static size_t comment_length(struct span text)
{
    size_t at = 0;
    for (; at < text.len; at++) {
        struct span here = span_skip(text, at);
        if (((unsigned char)here.ptr[0] < ' ' && here.ptr[0] != '\t') || span_starts_with(here, SPAN("\xc2\x85")) ||
            span_starts_with(here, SPAN("\u2028")) || span_starts_with(here, SPAN("\u2029")))
            break;
    }
    return at;
}

/* Servers disagree on a fourth quote at the end, and on a backslash before an escaped end. */
static size_t block_string_length(struct span text)
{
    for (size_t at = 3; at < text.len; at++) {
        struct span here = span_skip(text, at);
        if (span_starts_with(here, SPAN("\"\"\"\"")) || span_starts_with(here, SPAN("\\\\\"\"\"")))
            return 0;
        if (span_starts_with(here, SPAN("\"\"\"")))
            return at + 3;
        if (span_starts_with(here, SPAN("\\\"\"\"")))
            at += 3;
    }
    return 0;
}

static size_t string_length(struct span text)
{
    for (size_t at = 1; at < text.len && text.ptr[at] != '\n' && text.ptr[at] != '\r'; at++) {
        if (text.ptr[at] == '"')
            return at + 1;
        at += text.ptr[at] == '\\';
    }
    return 0;
}

static size_t token_length(struct span text)
{
    if (span_starts_with(text, SPAN("\"")))
        return span_starts_with(text, SPAN("\"\"\"")) ? block_string_length(text) : string_length(text);
    if (span_starts_with(text, SPAN("...")))
        return 3;
    if (!text.len || span_has_byte(SPAN("!$():=@[]{}"), text.ptr[0]))
        return text.len > 0;
    bool is_number = ascii_is_digit(text.ptr[0]) || text.ptr[0] == '-';
    size_t at = 0;
    while (at < text.len && (is_word_byte(text.ptr[at]) || (is_number && span_has_byte(SPAN("+-."), text.ptr[at]))))
        at++;
    return at;
}

struct span graphql_take_token(struct span *rest)
{
    while (rest->len && span_has_byte(SPAN(" \t\r\n,#"), rest->ptr[0]))
        *rest = span_skip(*rest, rest->ptr[0] == '#' ? comment_length(*rest) : 1);
    struct span token = span_first(*rest, token_length(*rest));
    *rest = span_skip(*rest, token.len);
    return token;
}

static void advance(struct parser *parser)
{
    parser->token = graphql_take_token(&parser->rest);
}

static bool is_at(const struct parser *parser, const char *token)
{
    return span_equal(parser->token, span_view_string(token));
}

static bool take(struct parser *parser, const char *token)
{
    if (!is_at(parser, token))
        return false;
    advance(parser);
    return true;
}

/* `name` may be NULL. */
static bool take_name(struct parser *parser, struct span *name)
{
    if (!parser->token.len || !(ascii_is_letter(parser->token.ptr[0]) || parser->token.ptr[0] == '_'))
        return false;
    if (name)
        *name = parser->token;
    advance(parser);
    return true;
}

/* `depth` counts the levels around the one that begins. */
static bool may_nest(struct parser *parser, size_t depth)
{
    parser->is_too_deep = depth == GRAPHQL_MAX_DEPTH;
    return !parser->is_too_deep;
}

/* Arguments and variables cannot select a field, so it is enough that their brackets pair up. */
static bool skip_until(struct parser *parser, const char *closing, size_t depth)
{
    if (!may_nest(parser, depth))
        return false;
    while (!take(parser, closing)) {
        if (!parser->token.len || span_has_byte(SPAN(")]}"), parser->token.ptr[0]))
            return false;
        const char *inner = is_at(parser, "(") ? ")" : is_at(parser, "[") ? "]" : is_at(parser, "{") ? "}" : NULL;
        advance(parser);
        if (inner && !skip_until(parser, inner, depth + 1))
            return false;
    }
    return true;
}

static bool skip_arguments(struct parser *parser)
{
    return !take(parser, "(") || skip_until(parser, ")", 0);
}

static bool skip_directives(struct parser *parser)
{
    while (take(parser, "@"))
        if (!take_name(parser, NULL) || !skip_arguments(parser))
            return false;
    return true;
}

static struct graphql_set *set_new(struct parser *parser)
{
    return arena_alloc(parser->arena, 1, sizeof(struct graphql_set));
}

/* It stays empty until the fragment is defined. */
static struct graphql_set *fragment_set(struct parser *parser, struct span name)
{
    if (!map_get(&parser->fragments, name))
        map_put(&parser->fragments, name, set_new(parser));
    return map_get(&parser->fragments, name);
}

static bool parse_selections(struct parser *parser, struct graphql_set *set, size_t depth);

static bool parse_field(struct parser *parser, struct graphql_selection *field, size_t depth)
{
    if (!take_name(parser, &field->name) || (take(parser, ":") && !take_name(parser, &field->name)))
        return false;
    const char *start = parser->token.ptr;
    if (!skip_arguments(parser))
        return false;
    field->arguments = (struct span){start, (size_t)(parser->token.ptr - start)};
    if (!skip_directives(parser))
        return false;
    field->below = is_at(parser, "{") ? set_new(parser) : NULL;
    return !field->below || parse_selections(parser, field->below, depth);
}

static bool parse_selection(struct parser *parser, struct graphql_set *set, size_t depth)
{
    struct span name;
    if (!take(parser, "..."))
        return parse_field(parser, ARENA_PUSH(parser->arena, set->items, set->count), depth);
    if (is_at(parser, "on") || !take_name(parser, &name))
        return (!take(parser, "on") || take_name(parser, NULL)) && skip_directives(parser) &&
               parse_selections(parser, set, depth);
    ARENA_PUSH(parser->arena, set->items, set->count)->below = fragment_set(parser, name);
    return skip_directives(parser);
}

static bool parse_selections(struct parser *parser, struct graphql_set *set, size_t depth)
{
    if (!may_nest(parser, depth) || !take(parser, "{"))
        return false;
    do {
        if (!parse_selection(parser, set, depth + 1))
            return false;
    } while (!take(parser, "}"));
    return true;
}

static bool parse_fragment(struct parser *parser)
{
    struct span name;
    return take_name(parser, &name) && !fragment_set(parser, name)->count && take(parser, "on") &&
           take_name(parser, NULL) && skip_directives(parser) &&
           parse_selections(parser, fragment_set(parser, name), 0);
}

static bool parse_operation(struct parser *parser)
{
    struct operation operation = {is_at(parser, "{") ? SPAN("query") : parser->token, set_new(parser)};
    if (!is_at(parser, "{") && !take(parser, "query") && !take(parser, "mutation") && !take(parser, "subscription"))
        return false;
    *ARENA_PUSH(parser->arena, parser->operations, parser->operation_count) = operation;
    take_name(parser, NULL);
    return skip_arguments(parser) && skip_directives(parser) && parse_selections(parser, operation.set, 0);
}

/* A fragment is visited once for each kind of operation, so neither a cycle nor a fan of spreads costs more. */
static bool collect(struct parser *parser, struct graphql_set *set, struct span operation, size_t depth,
                    struct graphql_roots *roots)
{
    if (!set->count || !may_nest(parser, depth))
        return false;
    if (span_equal(set->visited_for, operation))
        return true;
    set->visited_for = operation;
    for (const struct graphql_selection *selection = set->items; selection < set->items + set->count; selection++) {
        if (selection->name.len)
            *ARENA_PUSH(parser->arena, roots->items, roots->count) = (struct graphql_root){operation, selection};
        else if (!collect(parser, selection->below, operation, depth + 1, roots))
            return false;
    }
    return true;
}

static bool parse_document(struct parser *parser, struct graphql_roots *roots)
{
    static const struct span operations[] = {SPAN_INIT("query"), SPAN_INIT("mutation"), SPAN_INIT("subscription")};
    for (advance(parser); parser->token.len || parser->rest.len;)
        if (!(take(parser, "fragment") ? parse_fragment(parser) : parse_operation(parser)))
            return false;
    for (size_t kind = 0; kind < COUNT(operations); kind++)
        for (size_t i = 0; i < parser->operation_count; i++)
            if (span_equal(parser->operations[i].keyword, operations[kind]) &&
                !collect(parser, parser->operations[i].set, operations[kind], 0, roots))
                return false;
    return roots->count > 0;
}

bool graphql_document_read(struct span text, struct arena *arena, struct graphql_roots *out, struct error *error)
{
    if (text.len > GRAPHQL_MAX_BYTES)
        return error_set(error, NULL, "the GraphQL document is larger than 1 MiB");
    struct parser parser = {.rest = text, .arena = arena};
    *out = (struct graphql_roots){0};
    bool is_valid = parse_document(&parser, out);
    map_free(&parser.fragments);
    if (parser.is_too_deep)
        return error_set(error, NULL, "the GraphQL document is nested more than %d levels deep", GRAPHQL_MAX_DEPTH);
    return is_valid || error_set(error, NULL, "the GraphQL document cannot be read, near byte %zu",
                                 text.len - parser.rest.len - parser.token.len);
}
