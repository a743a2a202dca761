#include "base/map.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/random.h"

/* A workload chooses many keys, and must not know which collide. Most maps stay too small for that to matter, and are
 * spared the system call that a seed costs. */
enum { SEEDED_CAPACITY = 128 };

/* Open addressing with linear probing. A slot with no value is free. */
struct map_slot {
    struct span key;
    uint64_t hash;
    void *value;
};

static uint64_t hash_of(const struct map *map, struct span key)
{
    uint64_t hash = map->seed + key.len, factor = (map->seed ^ 0x9e3779b97f4a7c15) | 1;
    for (; key.len; key = span_skip(key, 8)) {
        uint64_t word = 0;
        memcpy(&word, key.ptr, key.len < 8 ? key.len : 8);
        unsigned __int128 product = (unsigned __int128)(hash ^ word) * factor;
        hash = (uint64_t)product ^ (uint64_t)(product >> 64);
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
    if (map->capacity == SEEDED_CAPACITY)
        random_fill(&map->seed, sizeof map->seed);
    for (size_t i = 0; i < old.capacity; i++) {
        struct map_slot slot = old.slots[i];
        if (!slot.value)
            continue;
        if (map->seed != old.seed)
            slot.hash = hash_of(map, slot.key);
        *find(map, slot.key, slot.hash) = slot;
    }
    free(old.slots);
}

void *map_get(const struct map *map, struct span key)
{
    return map->count ? find(map, key, hash_of(map, key))->value : NULL;
}

void map_put(struct map *map, struct span key, void *value)
{
    if (4 * map->count >= 3 * map->capacity)
        grow(map);
    uint64_t hash = hash_of(map, key);
    struct map_slot *slot = find(map, key, hash);
    map->count += !slot->value;
    *slot = (struct map_slot){key, hash, value};
}

void map_remove(struct map *map, struct span key)
{
    struct map_slot *slot = map->count ? find(map, key, hash_of(map, key)) : NULL;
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
