#include "rules/document.h"

#include <yaml.h>

#include "base/map.h"
#include "base/memory.h"

/* What a node counts for besides its text, so that many empty ones reach the limit too. */
enum { NODE_COST_BYTES = 32 };

#define NO_BREAK_SPACE SPAN("\xc2\xa0")

static const char quote_fix[] = "put quotes around a value that starts with *, as in \"*.example.com\"";
static const char space_fix[] = "type a plain space in its place";
static const char space_cause[] = "YAML does not take a no-break space for a space";

struct reader {
    const char *source;
    struct span text;
    yaml_parser_t parser;
    yaml_event_t event;
    struct map anchors;
    size_t expanded_bytes;
    struct arena *arena;
    struct error *error;
};

static void reader_free(struct reader *reader)
{
    yaml_event_delete(&reader->event);
    yaml_parser_delete(&reader->parser);
    map_free(&reader->anchors);
}

static bool blame(const struct reader *reader, yaml_mark_t mark)
{
    return error_wrap(reader->error, "%s:%zu:%zu", reader->source, mark.line + 1, mark.column + 1);
}

static bool refuse_event(const struct reader *reader, const char *fix, const char *cause)
{
    error_set(reader->error, fix, "%s", cause);
    return blame(reader, reader->event.start_mark);
}

static struct span line_at(struct span text, size_t number)
{
    struct span line = {0};
    while (span_next(&text, '\n', &line) && number--)
        continue;
    return line;
}

static yaml_mark_t mark_at(struct span text, size_t offset)
{
    yaml_mark_t mark = {0};
    for (size_t i = 0; i < offset && i < text.len; i++) {
        mark.line += text.ptr[i] == '\n';
        mark.column = text.ptr[i] == '\n' ? 0 : mark.column + 1;
    }
    return mark;
}

static bool explain_syntax_error(const struct reader *reader)
{
    const yaml_parser_t *parser = &reader->parser;
    const char *problem = memory_require((void *)parser->problem), *context = parser->context ? parser->context : "";
    if (parser->error == YAML_READER_ERROR) {
        error_set(reader->error, "save the file as plain UTF-8 text", "%s", problem);
        return blame(reader, mark_at(reader->text, parser->problem_offset));
    }
    if (strstr(context, "alias")) {
        error_set(reader->error, quote_fix, "YAML reads a bare * as an alias");
        return blame(reader, parser->context_mark);
    }
    struct span line = line_at(reader->text, parser->problem_mark.line);
    /* Such a key is read as a text that runs on, so the parser stumbles only on a later line. */
    size_t glued = span_find(span_first(reader->text, (size_t)(line.ptr - reader->text.ptr)), SPAN(":\xc2\xa0"));
    if (strstr(problem, "mapping values") && glued != SPAN_NOT_FOUND) {
        error_set(reader->error, space_fix, space_cause);
        return blame(reader, mark_at(reader->text, glued + 1));
    }
    if (span_starts_with(span_skip(line, parser->problem_mark.column), SPAN("\t")))
        error_set(reader->error, "indent with spaces", "YAML does not allow a tab here");
    else if (span_starts_with(line, SPAN("```")))
        error_set(reader->error, "remove the line", "a Markdown fence is not YAML");
    else if (span_contains(line, NO_BREAK_SPACE) ||
             span_contains(line_at(reader->text, parser->context_mark.line), NO_BREAK_SPACE))
        error_set(reader->error, space_fix, space_cause);
    else if (context[0])
        error_set(reader->error, "check the indentation, and put quotes around a value that has any of [ ] { } , : #",
                  "%s %s that starts on line %zu", problem, context, parser->context_mark.line + 1);
    else
        error_set(reader->error, "check the indentation, and put quotes around a value that has \": \"", "%s", problem);
    return blame(reader, parser->problem_mark);
}

static bool advance(struct reader *reader)
{
    yaml_event_delete(&reader->event);
    return yaml_parser_parse(&reader->parser, &reader->event) || explain_syntax_error(reader);
}

static bool charge(struct reader *reader, size_t bytes)
{
    reader->expanded_bytes += bytes;
    return reader->expanded_bytes <= DOCUMENT_MAX_EXPANDED_BYTES ||
           refuse_event(reader, "use fewer aliases, or fewer rules", "the document expands to more than 16 MiB");
}

static bool read_text(struct reader *reader, struct node *node)
{
    struct span text = {(const char *)reader->event.data.scalar.value, reader->event.data.scalar.length};
    if (span_has_byte(text, '\0'))
        return refuse_event(reader, "remove it", "a value cannot hold a NUL");
    bool is_null = !text.len || span_equal(text, SPAN("~")) || span_equal_nocase(text, SPAN("null"));
    node->kind = is_null && reader->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE ? NODE_EMPTY : NODE_TEXT;
    node->text = arena_copy(reader->arena, text);
    return charge(reader, text.len);
}

static bool check_key(const struct reader *reader, struct map *earlier_keys, const struct node *key)
{
    const struct node *earlier = map_get(earlier_keys, key->text);
    if (key->kind != NODE_TEXT)
        error_set(reader->error, "put quotes around a value that has [ ], { } or \": \"", "a key must be a word");
    else if (earlier)
        error_set(reader->error, "merge the two", "the key \"%.100s\" is repeated: it is also on line %u",
                  key->text.ptr, earlier->line);
    else {
        map_put(earlier_keys, key->text, (void *)key);
        return true;
    }
    return blame(reader, (yaml_mark_t){.line = key->line - 1, .column = key->column - 1});
}

static const struct node *read_node(struct reader *reader, unsigned depth);

static bool read_items(struct reader *reader, struct node *node, unsigned depth)
{
    if (depth == DOCUMENT_MAX_DEPTH)
        return refuse_event(reader, "check the brackets and the indentation", "nested more than 32 levels deep");
    CLEANUP(map_free) struct map keys = {0};
    node->kind = reader->event.type == YAML_MAPPING_START_EVENT ? NODE_MAP : NODE_LIST;
    while (advance(reader)) {
        if (reader->event.type == YAML_MAPPING_END_EVENT || reader->event.type == YAML_SEQUENCE_END_EVENT)
            return true;
        const struct node *item = read_node(reader, depth + 1);
        if (!item || (node->kind == NODE_MAP && node->count % 2 == 0 && !check_key(reader, &keys, item)))
            return false;
        *ARENA_PUSH(reader->arena, node->items, node->count) = item;
    }
    return false;
}

static const struct node *read_alias(struct reader *reader)
{
    const struct node *node =
        map_get(&reader->anchors, span_view_string((const char *)reader->event.data.alias.anchor));
    if (!node)
        refuse_event(reader, quote_fix, "YAML reads a bare * as an alias, and no anchor has this name");
    return node && charge(reader, node->expanded_bytes) ? node : NULL;
}

/* Reads the node that starts at the current event, or gives NULL. */
static const struct node *read_node(struct reader *reader, unsigned depth)
{
    const yaml_event_t *event = &reader->event;
    if (event->type == YAML_ALIAS_EVENT)
        return read_alias(reader);
    /* The events of scalars, lists and maps all begin with the anchor and the tag. */
    if (event->data.scalar.tag) {
        refuse_event(reader, "remove the !, or put quotes around the value", "a policy has no use for YAML tags");
        return NULL;
    }
    struct span anchor = span_view_string((const char *)event->data.scalar.anchor);
    anchor = anchor.len ? arena_copy(reader->arena, anchor) : anchor;
    struct node *node = arena_alloc(reader->arena, 1, sizeof *node);
    *node = (struct node){.text = SPAN(""), .line = event->start_mark.line + 1, .column = event->start_mark.column + 1};
    size_t bytes_before = reader->expanded_bytes;
    if (!charge(reader, NODE_COST_BYTES) ||
        !(event->type == YAML_SCALAR_EVENT ? read_text(reader, node) : read_items(reader, node, depth)))
        return NULL;
    node->expanded_bytes = reader->expanded_bytes - bytes_before;
    /* Only now, so that no node can contain itself. */
    if (anchor.len)
        map_put(&reader->anchors, anchor, node);
    return node;
}

bool document_parse(const char *source, struct span text, struct arena *arena, const struct node **out,
                    struct error *error)
{
    static const struct node nothing = {.text = SPAN_INIT(""), .line = 1, .column = 1};
    CLEANUP(reader_free) struct reader reader = {.source = source, .text = text, .arena = arena, .error = error};
    if (!yaml_parser_initialize(&reader.parser))
        memory_require(NULL);
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)(text.len ? text.ptr : ""), text.len);

    *out = &nothing;
    for (bool has_document = false; advance(&reader);) {
        if (reader.event.type == YAML_STREAM_END_EVENT)
            return true;
        if (reader.event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        if (has_document)
            return refuse_event(&reader, "remove the --- line and merge the two", "a second YAML document starts here");
        has_document = true;
        if (!advance(&reader) || !(*out = read_node(&reader, 0)))
            return false;
    }
    return false;
}

const struct node *node_find(const struct node *map, const char *key)
{
    for (size_t i = 0; map->kind == NODE_MAP && i < map->count; i += 2)
        if (strcmp(map->items[i]->text.ptr, key) == 0)
            return map->items[i + 1];
    return NULL;
}
