#include "gateway/keeper/guard/git_index.h"

#include <limits.h>

enum { TIMES_AND_INODE_BYTES = 24, OWNER_AND_SIZE_BYTES = 12, ALIGNMENT = 8 };
enum { FLAG_ASSUME_VALID = 0x8000, FLAG_EXTENDED = 0x4000, EXTENDED_FLAG_SKIP_WORKTREE = 0x4000 };

struct git_index git_index_new(struct span bytes, size_t hash_bytes)
{
    struct git_index index = {.cursor = {.rest = bytes}, .hash_bytes = hash_bytes};
    bool is_index = span_equal(cursor_bytes(&index.cursor, 4), SPAN("DIRC"));
    index.version = cursor_number(&index.cursor, 4);
    index.entries_left = cursor_number(&index.cursor, 4);
    index.cursor.failed |= !is_index || index.version < 2 || index.version > 4;
    return index;
}

/* Version 4 starts a path with the number of bytes to drop from the one before, in gitformat-pack's offset encoding. */
static size_t read_dropped_bytes(struct cursor *cursor)
{
    uint64_t byte = cursor_number(cursor, 1), count = byte & 0x7f;
    while (byte & 0x80 && count < PATH_MAX) {
        byte = cursor_number(cursor, 1);
        count = (count + 1) << 7 | (byte & 0x7f);
    }
    return count;
}

bool git_index_next(struct git_index *index)
{
    struct cursor *cursor = &index->cursor;
    if (!index->entries_left || cursor->failed)
        return false;
    index->entries_left--;
    size_t bytes_before = cursor->rest.len;
    cursor_bytes(cursor, TIMES_AND_INODE_BYTES);
    index->mode = cursor_number(cursor, 4);
    cursor_bytes(cursor, OWNER_AND_SIZE_BYTES);
    index->hash = cursor_bytes(cursor, index->hash_bytes);
    uint64_t flags = cursor_number(cursor, 2), extended_flags = flags & FLAG_EXTENDED ? cursor_number(cursor, 2) : 0;
    index->ignores_changes = flags & FLAG_ASSUME_VALID || extended_flags & EXTENDED_FLAG_SKIP_WORKTREE;

    size_t dropped = index->version == 4 ? read_dropped_bytes(cursor) : SIZE_MAX;
    index->path.end -= dropped < buffer_size(&index->path) ? dropped : buffer_size(&index->path);
    buffer_append(&index->path, cursor_bytes(cursor, span_find_byte(cursor->rest, '\0')));
    cursor_bytes(cursor, index->version == 4 ? 1 : ALIGNMENT - (bytes_before - cursor->rest.len) % ALIGNMENT);
    return !cursor->failed;
}

static struct git_bitmap read_bitmap(struct cursor *cursor)
{
    enum { BIT_COUNT_BYTES = 4, LAST_MARKER_BYTES = 4 };
    cursor_bytes(cursor, BIT_COUNT_BYTES);
    struct git_bitmap bitmap = {.words.rest = cursor_bytes(cursor, cursor_number(cursor, 4) * sizeof(uint64_t))};
    cursor_bytes(cursor, LAST_MARKER_BYTES);
    return bitmap;
}

/* A marker word tells of a run of equal words, and of how many literal ones follow that. Past the end, all is 0. */
static uint64_t next_word(struct git_bitmap *bitmap)
{
    while (!bitmap->run_left && !bitmap->literals_left && !bitmap->words.failed) {
        uint64_t marker = cursor_number(&bitmap->words, sizeof marker);
        bitmap->run_word = marker & 1 ? UINT64_MAX : 0;
        bitmap->run_left = marker >> 1 & UINT32_MAX;
        bitmap->literals_left = marker >> 33;
    }
    if (bitmap->run_left) {
        bitmap->run_left--;
        return bitmap->run_word;
    }
    bitmap->literals_left -= bitmap->literals_left > 0;
    return cursor_number(&bitmap->words, sizeof(uint64_t));
}

static bool next_bit(struct git_bitmap *bitmap)
{
    if (!bitmap->bits_left) {
        bitmap->word = next_word(bitmap);
        bitmap->bits_left = 64;
    }
    return bitmap->word >> (64 - bitmap->bits_left--) & 1;
}

struct span git_index_find_shared(struct git_index *index)
{
    while (!index->cursor.failed) {
        struct span signature = cursor_bytes(&index->cursor, 4), content = cursor_counted(&index->cursor, 4);
        if (!span_equal(signature, SPAN("link")))
            continue;
        struct cursor link = {.rest = content};
        struct span hash = cursor_bytes(&link, index->hash_bytes);
        index->deleted = read_bitmap(&link);
        index->replaced = read_bitmap(&link);
        return hash;
    }
    return (struct span){0};
}

bool git_index_next_shared(struct git_index *shared, struct git_index *split, struct git_index *amendments)
{
    while (git_index_next(shared)) {
        if (next_bit(&split->replaced) && git_index_next(amendments)) {
            shared->mode = amendments->mode;
            shared->hash = amendments->hash;
            shared->ignores_changes = amendments->ignores_changes;
        }
        if (!next_bit(&split->deleted))
            return true;
    }
    return false;
}

void git_index_free(struct git_index *index)
{
    buffer_free(&index->path);
}
