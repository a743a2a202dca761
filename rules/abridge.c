#include "rules/abridge.h"

#include "base/text.h"
#include "rules/document.h"

/* A key that is not listed stays out, so that a new one is not disclosed by oversight. */
static const char *const kept_keys[] = {"use", "allow", "deny", "ask", "guards", "credentials", "sandbox", "audit"};

/* Below a credential. */
static const struct {
    const char *key, *stand_in;
} withheld[] = {
    {"command", "[withheld]"},
    {"credential-process", "[withheld]"},
    {"parameters", "{}"},
    {"token-url", "\"https://withheld.invalid/\""},
};

enum depth { AT_TOP, IN_CREDENTIALS, IN_CREDENTIAL, ELSEWHERE };

struct writer {
    struct buffer *out;
    unsigned line;
};

static const char *find_stand_in(const char *key)
{
    for (size_t i = 0; i < COUNT(withheld); i++)
        if (strcmp(key, withheld[i].key) == 0)
            return withheld[i].stand_in;
    return NULL;
}

static enum depth depth_below(enum depth depth, const char *key)
{
    if (depth == AT_TOP)
        return strcmp(key, "credentials") == 0 ? IN_CREDENTIALS : ELSEWHERE;
    if (depth == IN_CREDENTIALS)
        return IN_CREDENTIAL;
    /* A rule's conditions have keys of the user's choosing. */
    return strcmp(key, "scope") == 0 ? ELSEWHERE : depth;
}

static void write_node(struct writer *writer, const struct node *node, enum depth depth);

static void write_map(struct writer *writer, const struct node *map, enum depth depth)
{
    buffer_append_byte(writer->out, '{');
    for (size_t i = 0; i < map->count; i += 2) {
        const char *key = map->items[i]->text.ptr;
        if (depth == AT_TOP && !span_is_among(map->items[i]->text, kept_keys, COUNT(kept_keys)))
            continue;
        write_node(writer, map->items[i], depth);
        buffer_append_string(writer->out, ": ");
        const char *stand_in = depth == IN_CREDENTIAL ? find_stand_in(key) : NULL;
        if (stand_in)
            buffer_append_string(writer->out, stand_in);
        else
            write_node(writer, map->items[i + 1], depth_below(depth, key));
        buffer_append_byte(writer->out, ',');
    }
    buffer_append_byte(writer->out, '}');
}

static void write_node(struct writer *writer, const struct node *node, enum depth depth)
{
    for (; writer->line < node->line; writer->line++)
        buffer_append_byte(writer->out, '\n');
    switch (node->kind) {
    case NODE_EMPTY:
        buffer_append_byte(writer->out, '~');
        break;
    case NODE_TEXT:
        text_append_json(writer->out, node->text);
        break;
    case NODE_LIST:
        buffer_append_byte(writer->out, '[');
        for (size_t i = 0; i < node->count; i++) {
            write_node(writer, node->items[i], depth);
            buffer_append_byte(writer->out, ',');
        }
        buffer_append_byte(writer->out, ']');
        break;
    case NODE_MAP:
        write_map(writer, node, depth);
        break;
    }
}

bool policy_abridge(const struct policy_input *input, struct buffer *out, struct error *error)
{
    CLEANUP(arena_free) struct arena nodes = {0};
    const struct node *root;
    if (!document_parse(input->path, input->text, &nodes, &root, error))
        return false;
    write_node(&(struct writer){out, 1}, root, AT_TOP);
    return true;
}
