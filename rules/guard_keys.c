/* Parses `sandbox.hide` and `sandbox.protect`: lists of paths that add to their defaults. */
#include "rules/keys.h"

static bool check_path(struct loader *loader, const struct node *node, struct span path)
{
    bool is_plain = path.len && path.ptr[0] != '~';
    for (struct span rest = path, part; span_next(&rest, '/', &part);)
        is_plain &= part.len && !span_equal(part, SPAN(".")) && !span_equal(part, SPAN(".."));
    return is_plain || loader_fail(loader, node, "write it from the top of a mount, as in config/keys.json",
                                   "\"%.*s\" is not a path within a mount", SPAN_ARG(path));
}

/* Gives the path with no "!" or "./" before it and no slash after it. */
static struct span tidy(struct span line, bool *is_exception)
{
    *is_exception = span_drop_prefix(&line, SPAN("!"));
    span_drop_prefix(&line, SPAN("./"));
    line.len -= span_ends_with(line, SPAN("/"));
    return line;
}

static bool add_hidden(struct loader *loader, const struct node *node, struct span line, struct string_list *list)
{
    bool is_exception;
    struct span path = tidy(line, &is_exception);
    struct span pattern = arena_printf(loader->arena, "%s%.*s", is_exception ? "!" : "", SPAN_ARG(path));
    string_list_add(list, pattern.ptr, loader->arena);
    return check_path(loader, node, path);
}

static bool add_protected(struct loader *loader, const struct node *node, struct span line, struct string_list *list)
{
    bool is_exception;
    struct span path = tidy(line, &is_exception);
    if (span_has_byte(path, '*') || span_has_byte(path, '?'))
        return loader_fail(loader, node, "name each file, or the folder that holds them",
                           "a protected path cannot have a wildcard");
    struct string_list kept = {0};
    for (size_t i = 0; is_exception && i < list->count; i++) {
        struct span rest = span_view_string(list->items[i]);
        if (!span_drop_prefix(&rest, path) || (rest.len && rest.ptr[0] != '/'))
            string_list_add(&kept, list->items[i], loader->arena);
    }
    if (is_exception && kept.count == list->count)
        return loader_fail(loader, node, "spell it as the list in docs/reference/mounts.md does",
                           "\"%.*s\" is not protected", SPAN_ARG(path));
    if (is_exception)
        *list = kept;
    else
        string_list_add(list, arena_copy(loader->arena, path).ptr, loader->arena);
    return check_path(loader, node, path);
}

/* A text holds one path a line, and the empty list takes out all, the defaults too. */
static bool parse_paths(struct loader *loader, const struct node *value, struct string_list *list,
                        bool (*add)(struct loader *, const struct node *, struct span, struct string_list *))
{
    if (value->kind == NODE_LIST) {
        if (value->count == 0)
            *list = (struct string_list){0};
        for (size_t i = 0; i < value->count; i++)
            if (!parse_paths(loader, value->items[i], list, add))
                return false;
        return true;
    }
    struct span text, line;
    if (!loader_text(loader, value, &text))
        return false;
    while (span_next(&text, '\n', &line))
        if (span_trim(line).len && !add(loader, value, span_trim(line), list))
            return false;
    return true;
}

bool key_parse_hidden(struct loader *loader, const struct node *value, void *field)
{
    return parse_paths(loader, value, field, add_hidden);
}

bool key_parse_protected(struct loader *loader, const struct node *value, void *field)
{
    return parse_paths(loader, value, field, add_protected);
}
