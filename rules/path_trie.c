#include "rules/path_trie.h"

/* Segments with a "*" are hashed by what stands before the first star and after the last. A search tries each pair of
 * lengths that occurs, however many patterns have it. */
struct glob_shape {
    size_t prefix_bytes, suffix_bytes;
    struct glob_shape *next;
};

/* The patterns with one prefix and suffix, which differ in what stands between their stars. */
struct glob {
    struct span middle;
    struct path_node node;
    struct glob *next;
};

struct glob_list {
    struct glob *first;
};

static struct span ends_of(struct span segment, const struct glob_shape *shape, char room[static TREE_MAX_LABEL_BYTES])
{
    memcpy(room, segment.ptr, shape->prefix_bytes);
    memcpy(room + shape->prefix_bytes, segment.ptr + segment.len - shape->suffix_bytes, shape->suffix_bytes);
    return (struct span){room, shape->prefix_bytes + shape->suffix_bytes};
}

static struct span middle_of(struct span segment, const struct glob_shape *shape)
{
    return span_skip(span_first(segment, segment.len - shape->suffix_bytes), shape->prefix_bytes);
}

/* `rest` is empty or starts with "/". */
static struct span take_segment(struct span *rest)
{
    struct span after_slash = span_skip(*rest, 1), segment = span_first(after_slash, span_find_byte(after_slash, '/'));
    *rest = span_skip(after_slash, segment.len);
    return segment;
}

static struct glob_shape *add_shape(struct tree *tree, struct path_node *node, struct span segment)
{
    struct glob_shape wanted = {.prefix_bytes = span_find_byte(segment, '*'), .next = node->shapes};
    while (segment.ptr[segment.len - 1 - wanted.suffix_bytes] != '*')
        wanted.suffix_bytes++;
    for (struct glob_shape *shape = node->shapes; shape; shape = shape->next)
        if (shape->prefix_bytes == wanted.prefix_bytes && shape->suffix_bytes == wanted.suffix_bytes)
            return shape;
    node->shapes = arena_alloc(&tree->arena, 1, sizeof wanted);
    *node->shapes = wanted;
    return node->shapes;
}

static struct path_node *add_glob(struct tree *tree, struct path_node *node, struct span segment)
{
    char room[TREE_MAX_LABEL_BYTES];
    const struct glob_shape *shape = add_shape(tree, node, segment);
    struct glob_list *list = tree_grow(tree, shape, ends_of(segment, shape, room), sizeof *list);
    struct glob *glob = tree_grow(tree, list, middle_of(segment, shape), sizeof *glob);
    if (!glob->middle.len) {
        *glob = (struct glob){.middle = arena_copy(&tree->arena, middle_of(segment, shape)), .next = list->first};
        list->first = glob;
    }
    return &glob->node;
}

static struct path_node *add_segment(struct tree *tree, struct path_node *node, struct span segment)
{
    if (span_equal(segment, SPAN("**"))) {
        if (!node->deep)
            node->deep = arena_alloc(&tree->arena, 1, sizeof *node);
        return node->deep;
    }
    if (span_has_byte(segment, '*'))
        return add_glob(tree, node, segment);
    node->has_literals = true;
    return tree_grow(tree, node, segment, sizeof *node);
}

static bool say_the_same(const struct path_entry *a, const struct path_entry *b)
{
    return a->ways == b->ways && a->credential == b->credential && a->rule->role == b->rule->role &&
           a->rule->is_quiet == b->rule->is_quiet && strcmp(a->rule->text, b->rule->text) == 0;
}

void path_trie_add(struct tree *tree, struct path_node *root, struct span pattern, struct path_entry entry)
{
    struct path_node *node = root;
    while (pattern.len)
        node = add_segment(tree, node, take_segment(&pattern));
    for (const struct path_entry *earlier = node->entries; earlier; earlier = earlier->next)
        if (say_the_same(earlier, &entry))
            return;
    entry.next = node->entries;
    node->entries = arena_alloc(&tree->arena, 1, sizeof entry);
    *node->entries = entry;
}

/* `pattern` starts and ends with a star, so the first place where each piece fits is as good as any. */
static bool middle_matches(struct span pattern, struct span text)
{
    for (struct span piece; span_next(&pattern, '*', &piece);) {
        size_t at = piece.len ? span_find(text, piece) : 0;
        if (at == SPAN_NOT_FOUND)
            return false;
        text = span_skip(text, at + piece.len);
    }
    return true;
}

static void search_from(const struct path_search *search, const struct path_node *node, struct span rest);

static const struct glob *find_globs(const struct tree *tree, const struct glob_shape *shape, struct span segment)
{
    char room[TREE_MAX_LABEL_BYTES];
    if (shape->prefix_bytes + shape->suffix_bytes > segment.len)
        return NULL;
    const struct glob_list *list = tree_find(tree, shape, ends_of(segment, shape, room));
    return list ? list->first : NULL;
}

static void search_children(const struct path_search *search, const struct path_node *node, struct span rest)
{
    struct span segment = take_segment(&rest);
    const struct path_node *literal = node->has_literals ? tree_find(search->tree, node, segment) : NULL;
    if (literal)
        search_from(search, literal, rest);
    if (!segment.len && !search->star_matches_nothing)
        return;
    for (const struct glob_shape *shape = node->shapes; shape; shape = shape->next)
        for (const struct glob *glob = find_globs(search->tree, shape, segment); glob; glob = glob->next)
            if (middle_matches(glob->middle, middle_of(segment, shape)))
                search_from(search, &glob->node, rest);
}

static void report(const struct path_search *search, const struct path_node *node)
{
    for (const struct path_entry *entry = node->entries; entry; entry = entry->next)
        search->found(search->context, entry);
}

/* A pattern has one "**" at most, so trying each place where it could end takes linear time. */
static void search_deep(const struct path_search *search, const struct path_node *deep, struct span rest)
{
    report(search, deep);
    for (; rest.len && (deep->has_literals || deep->shapes); take_segment(&rest))
        search_children(search, deep, rest);
}

static void search_from(const struct path_search *search, const struct path_node *node, struct span rest)
{
    if (node->deep)
        search_deep(search, node->deep, rest);
    if (rest.len)
        search_children(search, node, rest);
    else
        report(search, node);
}

void path_trie_search(const struct path_search *search, const struct path_node *root, struct span path)
{
    search_from(search, root, span_starts_with(path, SPAN("/")) ? path : SPAN(""));
}
