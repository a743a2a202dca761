#include "rules/path_trie.h"

/* Segments with a "*" are hashed by what stands before the first star and after the last. A search tries each pair of
 * lengths that occurs, however many patterns have it. */
struct glob_shape {
    size_t prefix_bytes, suffix_bytes;
    struct glob_shape *next;
};

/* The patterns with one prefix and suffix. Those with more stars go on below it, by each piece between two stars. */
struct glob {
    struct glob_shape *piece_shapes; /* a piece's length is its `prefix_bytes` */
    struct path_node node;           /* what follows the patterns that have no more pieces */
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

static struct glob_shape *add_shape(struct tree *tree, struct glob_shape **shapes, size_t prefix_bytes,
                                    size_t suffix_bytes)
{
    while (*shapes && ((*shapes)->prefix_bytes != prefix_bytes || (*shapes)->suffix_bytes != suffix_bytes))
        shapes = &(*shapes)->next;
    if (!*shapes) {
        *shapes = arena_alloc(&tree->arena, 1, sizeof **shapes);
        **shapes = (struct glob_shape){prefix_bytes, suffix_bytes, NULL};
    }
    return *shapes;
}

static struct path_node *add_glob(struct tree *tree, struct path_node *node, struct span segment)
{
    char room[TREE_MAX_LABEL_BYTES];
    size_t suffix_bytes = 0;
    while (segment.ptr[segment.len - 1 - suffix_bytes] != '*')
        suffix_bytes++;
    const struct glob_shape *shape = add_shape(tree, &node->shapes, span_find_byte(segment, '*'), suffix_bytes);
    struct glob *glob = tree_grow(tree, shape, ends_of(segment, shape, room), sizeof *glob);
    for (struct span piece, pieces = middle_of(segment, shape); span_next(&pieces, '*', &piece);)
        if (piece.len)
            glob = tree_grow(tree, add_shape(tree, &glob->piece_shapes, piece.len, 0), piece, sizeof *glob);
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
           a->rule->is_quiet == b->rule->is_quiet && a->rule->terms == b->rule->terms &&
           strcmp(a->rule->text, b->rule->text) == 0;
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

static void search_from(const struct path_search *search, const struct path_node *node, struct span rest);

/* The first place where a piece fits is as good as any, so later ones are passed over. */
static void search_glob(const struct path_search *search, const struct glob *glob, struct span middle, struct span rest)
{
    CLEANUP(map_free) struct map pieces_met = {0};
    search_from(search, &glob->node, rest);
    for (const struct glob_shape *shape = glob->piece_shapes; shape; shape = shape->next)
        for (struct span text = middle; text.len >= shape->prefix_bytes; text = span_skip(text, 1)) {
            struct span piece = span_first(text, shape->prefix_bytes);
            struct glob *next = tree_find(search->tree, shape, piece);
            if (!next || map_get(&pieces_met, piece))
                continue;
            map_put(&pieces_met, piece, next);
            search_glob(search, next, span_skip(text, piece.len), rest);
        }
}

static const struct glob *find_glob(const struct tree *tree, const struct glob_shape *shape, struct span segment)
{
    char room[TREE_MAX_LABEL_BYTES];
    bool fits = shape->prefix_bytes + shape->suffix_bytes <= segment.len;
    return fits ? tree_find(tree, shape, ends_of(segment, shape, room)) : NULL;
}

static void search_children(const struct path_search *search, const struct path_node *node, struct span rest)
{
    struct span segment = take_segment(&rest);
    const struct path_node *literal = node->has_literals ? tree_find(search->tree, node, segment) : NULL;
    if (literal)
        search_from(search, literal, rest);
    if (!segment.len && !search->star_matches_nothing)
        return;
    for (const struct glob_shape *shape = node->shapes; shape; shape = shape->next) {
        const struct glob *glob = find_glob(search->tree, shape, segment);
        if (glob)
            search_glob(search, glob, middle_of(segment, shape), rest);
    }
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
