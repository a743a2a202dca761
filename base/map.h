/* A hash table from byte strings to pointers. */
#pragma once

#include <stdint.h>

#include "base/span.h"

/* All zeros is an empty map. It owns neither keys nor values, which must stay valid while they are in it. */
struct map {
    struct map_slot *slots;
    size_t capacity, count;
    uint64_t seed;
};

/* NULL if the key is absent. */
void *map_get(const struct map *map, struct span key);

/* Adds or replaces. `value` is not NULL. */
void map_put(struct map *map, struct span key, void *value);

void map_remove(struct map *map, struct span key);

/* Gives each value in turn, in no set order, and then NULL. Start `position` at 0, and leave the map unchanged. */
void *map_next(const struct map *map, size_t *position);

void map_free(struct map *map);
