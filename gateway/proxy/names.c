#include "gateway/proxy/names.h"

#include <stdlib.h>

#include "base/map.h"
#include "base/memory.h"

enum { RESERVED_ADDRESSES = 2, MAX_NAMES = 65536 };

struct entry {
    uint32_t index;
    bool is_allowed;
    uint8_t len;
    char text[];
};

struct names {
    uint32_t first, capacity, count, next_victim;
    struct entry **entries;
    struct map by_name;
};

struct names *names_new(const struct address_range *range)
{
    struct names *names = memory_new(sizeof *names);
    uint32_t size = 1U << (128 - range->prefix_bits);
    names->first = address_to_ipv4(&range->first) + RESERVED_ADDRESSES;
    names->capacity = (size < MAX_NAMES ? size : MAX_NAMES) - RESERVED_ADDRESSES - 1;
    return names;
}

void names_free(struct names **names)
{
    for (uint32_t i = 0; i < (*names)->count; i++)
        free((*names)->entries[i]);
    free((*names)->entries);
    map_free(&(*names)->by_name);
    memory_free(names);
}

static bool find_free_index(struct names *names, uint32_t *index)
{
    if (names->count < names->capacity) {
        if ((names->count & (names->count - 1)) == 0)
            names->entries = memory_resize(names->entries, 2 * names->count, sizeof *names->entries);
        *index = names->count++;
        return true;
    }
    for (uint32_t tries = 0; tries < names->count; tries++) {
        *index = names->next_victim++ % names->count;
        struct entry *victim = names->entries[*index];
        if (!victim->is_allowed) {
            map_remove(&names->by_name, (struct span){victim->text, victim->len});
            free(victim);
            return true;
        }
    }
    return false;
}

bool names_assign(struct names *names, const struct host *host, bool is_allowed, struct address *out)
{
    struct entry *entry = map_get(&names->by_name, host_view(host));
    if (!entry) {
        uint32_t index;
        if (!find_free_index(names, &index))
            return false;
        entry = names->entries[index] = memory_new(sizeof *entry + host->len);
        entry->index = index;
        entry->len = host->len;
        map_put(&names->by_name, (struct span){memcpy(entry->text, host->text, host->len), host->len}, entry);
    }
    entry->is_allowed = is_allowed;
    *out = address_from_ipv4(names->first + entry->index);
    return true;
}

struct host names_find(const struct names *names, const struct address *address)
{
    uint32_t index = address_to_ipv4(address) - names->first;
    if (!address_is_ipv4(address) || index >= names->count)
        return host_from_address(address);
    struct host host = {.len = names->entries[index]->len};
    memcpy(host.text, names->entries[index]->text, host.len);
    return host;
}
