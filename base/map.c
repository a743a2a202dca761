#include "base/map.h"

#include <stdlib.h>

#include "base/memory.h"

/* Open addressing with linear probing. A slot with no value is free. */
struct map_slot {
    struct span key;
    uint64_t hash;
    void *value;
};

static uint64_t hash_of(struct span key)
{
    uint64_t hash = key.len;
    for (; key.len; key = span_skip(key, 8)) {
        uint64_t word = 0;
        memcpy(&word, key.ptr, key.len < 8 ? key.len : 8);
        hash = (hash ^ word) * 0x9e3779b97f4a7c15;
        hash ^= hash >> 32;
    }
    return hash * 0x9e3779b97f4a7c15 >> 24;
}

/* The key's slot, or the free one where it would go. */
static struct map_slot *find(const struct map *map, struct span key, uint64_t hash)
{
    for (size_t i = hash;; i++) {
        struct map_slot *slot = &map->slots[i & (map->capacity - 1)];
        if (!slot->value || (slot->hash == hash && span_equal(slot->key, key)))
            return slot;
    }
}

static void grow(struct map *map)
{
    struct map old = *map;
    map->capacity = old.capacity ? 2 * old.capacity : 4;
    /* A page from calloc would fault twice: when it is probed, and again when it is written. */
    map->slots = memory_resize(NULL, map->capacity, sizeof *map->slots);
    memset(map->slots, 0, map->capacity * sizeof *map->slots);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].value)
            *find(map, old.slots[i].key, old.slots[i].hash) = old.slots[i];
    free(old.slots);
}

void *map_get(const struct map *map, struct span key)
{
    return map->count ? find(map, key, hash_of(key))->value : NULL;
}

void map_put(struct map *map, struct span key, void *value)
{
    if (4 * map->count >= 3 * map->capacity)
        grow(map);
    uint64_t hash = hash_of(key);
    struct map_slot *slot = find(map, key, hash);
    map->count += !slot->value;
    *slot = (struct map_slot){key, hash, value};
}

void map_remove(struct map *map, struct span key)
{
    struct map_slot *slot = map->count ? find(map, key, hash_of(key)) : NULL;
    if (!slot || !slot->value)
        return;
    slot->value = NULL;
    map->count--;
    /* The gap would end the search for the entries behind it, so those are placed again. */
    size_t mask = map->capacity - 1;
    for (size_t i = (slot - map->slots + 1) & mask; map->slots[i].value; i = (i + 1) & mask) {
        struct map_slot moved = map->slots[i];
        map->slots[i].value = NULL;
        *find(map, moved.key, moved.hash) = moved;
    }
}

void *map_next(const struct map *map, size_t *position)
{
    while (*position < map->capacity) {
        void *value = map->slots[(*position)++].value;
        if (value)
            return value;
    }
    return NULL;
}

void map_free(struct map *map)
{
    free(map->slots);
    *map = (struct map){0};
}
