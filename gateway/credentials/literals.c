/* The search reads one gram of 8 bytes at every `stride` bytes. Each literal has `stride` neighbouring grams in the
 * index, so wherever it lies, one of them is read. A small filter turns nearly all other grams away.
 *
 * A workload can have its guesses echoed and time the search. So that this does not give a secret away byte by byte,
 * nothing is compared until a whole gram is right, the grams come from the literal's end and not its well-known start,
 * and the hash is keyed. */
#include "gateway/credentials/literals.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/random.h"

enum {
    GRAM_BYTES = sizeof(uint64_t),
    KNOWN_START_BYTES = 12,
    /* Below the first, speed counts for more than leaving the start out. Past the second, the filter fills up. */
    LEAST_GOOD_STRIDE = 16,
    MAX_STRIDE = 40,
    FILTER_BITS = 12,
    FIRST_CAPACITY = 16,
};

struct entry {
    uint64_t gram;
    uint32_t literal; /* its index plus one; 0 in a free entry */
    uint32_t offset;
};

struct literals {
    struct literal *items;
    size_t count, shortest;

    size_t gram_bytes, stride;
    uint64_t key;
    struct entry *entries; /* open addressing, at most half full */
    size_t entry_count;
    uint64_t filter[1 << FILTER_BITS]; /* a Bloom filter with a gram's two bits in one word */
};

void matches_free(struct matches *matches)
{
    free(matches->items);
    *matches = (struct matches){0};
}

static void matches_add(struct matches *matches, struct match match)
{
    if (matches->count == matches->capacity) {
        matches->capacity = matches->capacity ? 2 * matches->capacity : FIRST_CAPACITY;
        matches->items = memory_resize(matches->items, matches->capacity, sizeof *matches->items);
    }
    matches->items[matches->count++] = match;
}

struct literals *literals_new(void)
{
    struct literals *literals = memory_new(sizeof *literals);
    literals->shortest = SIZE_MAX;
    random_fill(&literals->key, sizeof literals->key);
    literals->key |= 1;
    return literals;
}

static inline uint64_t gram_at(const char *bytes, size_t gram_bytes)
{
    uint64_t gram = 0;
    memcpy(&gram, bytes, gram_bytes);
    return gram;
}

/* The sum keeps the commonest gram, all zeros, from having a fixed hash. */
static inline uint64_t hash_of(uint64_t gram, uint64_t key)
{
    return (gram + key) * key;
}

static inline size_t filter_word(uint64_t hash)
{
    return hash >> (64 - FILTER_BITS);
}

static inline uint64_t filter_bits(uint64_t hash)
{
    return UINT64_C(1) << (hash >> (58 - FILTER_BITS) & 63) | UINT64_C(1) << (hash >> (52 - FILTER_BITS) & 63);
}

static size_t first_entry(const struct literals *literals, uint64_t gram)
{
    return (hash_of(gram, literals->key) >> 32) * literals->entry_count >> 32;
}

static size_t next_entry(const struct literals *literals, size_t index)
{
    return index + 1 < literals->entry_count ? index + 1 : 0;
}

static void index_literal(struct literals *literals, size_t number)
{
    struct span text = literals->items[number].text;
    for (size_t i = 0; i < literals->stride; i++) {
        size_t offset = text.len - literals->gram_bytes - i;
        uint64_t gram = gram_at(text.ptr + offset, literals->gram_bytes), hash = hash_of(gram, literals->key);
        literals->filter[filter_word(hash)] |= filter_bits(hash);
        size_t index = first_entry(literals, gram);
        while (literals->entries[index].literal)
            index = next_entry(literals, index);
        literals->entries[index] = (struct entry){gram, number + 1, offset};
    }
}

static void entries_free(struct literals *literals)
{
    if (literals->entries)
        explicit_bzero(literals->entries, literals->entry_count * sizeof *literals->entries);
    free(literals->entries);
}

static void index_anew(struct literals *literals)
{
    literals->gram_bytes = literals->shortest < GRAM_BYTES ? literals->shortest : GRAM_BYTES;
    size_t stride = literals->shortest - literals->gram_bytes + 1;
    if (stride > LEAST_GOOD_STRIDE)
        stride = stride > LEAST_GOOD_STRIDE + KNOWN_START_BYTES ? stride - KNOWN_START_BYTES : LEAST_GOOD_STRIDE;
    literals->stride = stride < MAX_STRIDE ? stride : MAX_STRIDE;
    entries_free(literals);
    literals->entry_count = 4 * literals->count * literals->stride;
    literals->entries = memory_new(literals->entry_count * sizeof *literals->entries);
    memset(literals->filter, 0, sizeof literals->filter);
    for (size_t i = 0; i < literals->count; i++)
        index_literal(literals, i);
}

void literals_add(struct literals *literals, struct literal literal)
{
    for (size_t i = 0; i < literals->count; i++)
        if (span_equal(literals->items[i].text, literal.text))
            return;
    literal.text.ptr = memcpy(memory_new(literal.text.len), literal.text.ptr, literal.text.len);
    literals->items = memory_resize(literals->items, literals->count + 1, sizeof *literals->items);
    literals->items[literals->count++] = literal;

    bool is_shortest = literal.text.len < literals->shortest;
    if (is_shortest)
        literals->shortest = literal.text.len;
    if (is_shortest || 2 * literals->count * literals->stride > literals->entry_count)
        index_anew(literals);
    else
        index_literal(literals, literals->count - 1);
}

size_t literals_shortest(const struct literals *literals)
{
    return literals->shortest;
}

static bool is_base64_at(struct span text, size_t offset)
{
    return offset < text.len && (ascii_is_letter(text.ptr[offset]) || ascii_is_digit(text.ptr[offset]) ||
                                 span_has_byte(SPAN("+/-_"), text.ptr[offset]));
}

/* Kept out of line, so that the loop which calls it has the registers to itself. */
__attribute__((noinline)) static void check_gram(const struct literals *literals, struct span text, size_t position,
                                                 uint64_t gram, struct matches *matches)
{
    for (size_t i = first_entry(literals, gram); literals->entries[i].literal; i = next_entry(literals, i)) {
        const struct entry *entry = &literals->entries[i];
        if (entry->gram != gram || entry->offset > position)
            continue;
        const struct literal *literal = &literals->items[entry->literal - 1];
        size_t start = position - entry->offset, end = start + literal->text.len;
        if (span_starts_with(span_skip(text, start), literal->text))
            matches_add(matches,
                        (struct match){start - (literal->spills_before && is_base64_at(text, start - 1)),
                                       end + (literal->spills_after && is_base64_at(text, end)), literal->credential});
    }
}

static inline void sample(const struct literals *literals, struct span text, size_t gram_bytes, struct matches *matches)
{
    size_t stride = literals->stride;
    uint64_t key = literals->key;
    for (size_t position = 0; position <= text.len - gram_bytes; position += stride) {
        uint64_t gram = gram_at(text.ptr + position, gram_bytes), hash = hash_of(gram, key);
        if (__builtin_expect(!(filter_bits(hash) & ~literals->filter[filter_word(hash)]), false))
            check_gram(literals, text, position, gram, matches);
    }
}

void literals_find(const struct literals *literals, struct span text, struct matches *matches)
{
    if (text.len < literals->shortest)
        return;
    /* With a constant size, reading a gram is one instruction. */
    if (literals->gram_bytes == GRAM_BYTES)
        sample(literals, text, GRAM_BYTES, matches);
    else
        sample(literals, text, literals->gram_bytes, matches);
}

void literals_free(struct literals **literals)
{
    struct literals *old = *literals;
    if (!old)
        return;
    for (size_t i = 0; i < old->count; i++) {
        explicit_bzero((char *)old->items[i].text.ptr, old->items[i].text.len);
        free((char *)old->items[i].text.ptr);
    }
    free(old->items);
    entries_free(old);
    memory_free(literals);
}
