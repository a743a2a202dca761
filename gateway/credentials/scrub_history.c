#include "gateway/credentials/scrub_history.h"

#include "base/memory.h"

enum { CAPACITY = 2 * SCRUB_HISTORY_KEPT };

static void drop(struct secret_list *list, size_t index)
{
    secret_free(&list->items[index]);
    for (list->count--; index < list->count; index++)
        list->items[index] = list->items[index + 1];
}

/* The search cannot forget one pattern, so half are dropped at a time and it is built anew. */
static void make_room(struct scrub_history *history, struct secret_list *list)
{
    while (list->count > SCRUB_HISTORY_KEPT)
        drop(list, 0);
    scrub_patterns_clear(history->patterns);
    for (size_t credential = 0; credential < COUNT(history->lists); credential++)
        for (size_t i = 0; i < history->lists[credential].count; i++)
            scrub_patterns_add(history->patterns, credential, history->lists[credential].items[i]);
}

void scrub_history_add(struct scrub_history *history, size_t credential, struct span secret)
{
    struct secret_list *list = &history->lists[credential];
    if (!list->items)
        list->items = memory_resize(NULL, CAPACITY, sizeof(struct secret *));
    size_t index = 0;
    while (index < list->count && !span_equal(secret_expose(list->items[index]), secret))
        index++;
    bool is_known = index < list->count;
    if (is_known)
        drop(list, index);
    else if (list->count == CAPACITY)
        make_room(history, list);
    list->items[list->count++] = secret_new(secret);
    if (!is_known)
        scrub_patterns_add(history->patterns, credential, list->items[list->count - 1]);
}

void scrub_history_add_lease(struct scrub_history *history, size_t credential, const struct lease *lease)
{
    for (size_t i = 0; i < PART_COUNT; i++)
        if (lease->parts[i])
            scrub_history_add(history, credential, secret_expose(lease->parts[i]));

    /* When S3 turns a signature down, it lists the bytes that it expected in hex, the session token's among them. */
    CLEANUP(buffer_wipe) struct buffer listed = {0};
    struct span token = secret_expose(lease->parts[PART_TOKEN]);
    for (size_t i = 0; i < token.len; i++)
        buffer_printf(&listed, "%s%02x", i ? " " : "", (uint8_t)token.ptr[i]);
    if (token.len)
        scrub_history_add(history, credential, buffer_view(&listed));
}

void scrub_history_free(struct scrub_history *history)
{
    for (struct secret_list *list = history->lists; list < history->lists + COUNT(history->lists); list++) {
        while (list->count)
            drop(list, list->count - 1);
        memory_free(&list->items);
    }
    scrub_patterns_free(&history->patterns);
}
