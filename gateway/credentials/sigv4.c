#include "gateway/credentials/sigv4.h"

#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/encoding.h"
#include "base/memory.h"

/* A server may echo a presigned URL, which anyone could then use. So the real one works only briefly. */
enum { PRESIGNED_MAX_REST_S = 300 };

/* The parameters of a presigned request that are written anew. */
static const struct span replaced_parameters[] = {SPAN_INIT("X-Amz-Credential"), SPAN_INIT("X-Amz-SignedHeaders"),
                                                  SPAN_INIT("X-Amz-Security-Token"), SPAN_INIT("X-Amz-Signature")};

static void append_hash(struct buffer *out, struct span bytes)
{
    uint8_t hash[SIGV4_HASH_BYTES];
    memory_require(SHA256((const uint8_t *)bytes.ptr, bytes.len, hash));
    hex_encode(out, (struct span){(char *)hash, sizeof hash});
}

/* `out` may be the key. */
static struct span authenticate(struct span key, struct span text, uint8_t out[static SIGV4_HASH_BYTES])
{
    memory_require(HMAC(EVP_sha256(), key.ptr, (int)key.len, (const uint8_t *)text.ptr, text.len, out, NULL));
    return (struct span){(char *)out, SIGV4_HASH_BYTES};
}

static void begin_chain(struct sigv4_chain *chain, const struct sigv4_claim *claim, const struct secret *secret)
{
    *chain = (struct sigv4_chain){.time = claim->time, .scope = claim->scope};
    CLEANUP(buffer_wipe) struct buffer first = {0};
    buffer_printf(&first, "AWS4%.*s", SPAN_ARG(secret_expose(secret)));
    struct span key = buffer_view(&first);
    for (struct span rest = claim->scope, word; span_next(&rest, '/', &word);)
        key = authenticate(key, word, chain->key);
}

/* `between` is the lines that stand between the scope and the hash of `subject`. */
static struct span sign_next(struct sigv4_chain *chain, const char *suffix, struct span between, struct span subject)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    buffer_printf(&text, "AWS4-HMAC-SHA256%s\n%.*s\n%.*s\n%.*s", suffix, SPAN_ARG(chain->time), SPAN_ARG(chain->scope),
                  SPAN_ARG(between));
    append_hash(&text, subject);
    uint8_t code[SIGV4_HASH_BYTES];
    struct span signature =
        authenticate((struct span){(char *)chain->key, sizeof chain->key}, buffer_view(&text), code);
    buffer_clear(&text);
    hex_encode(&text, signature);
    return (struct span){memcpy(chain->last, buffer_view(&text).ptr, SIGV4_HEX_BYTES), SIGV4_HEX_BYTES};
}

struct span sigv4_sign_chunk(struct sigv4_chain *chain, struct span data)
{
    CLEANUP(buffer_free) struct buffer between = {0};
    buffer_printf(&between, "%.*s\n", SIGV4_HEX_BYTES, chain->last);
    append_hash(&between, SPAN(""));
    buffer_append_byte(&between, '\n');
    return sign_next(chain, "-PAYLOAD", buffer_view(&between), data);
}

struct span sigv4_sign_trailers(struct sigv4_chain *chain, struct span trailers)
{
    CLEANUP(buffer_free) struct buffer between = {0};
    buffer_printf(&between, "%.*s\n", SIGV4_HEX_BYTES, chain->last);
    return sign_next(chain, "-TRAILER", buffer_view(&between), trailers);
}

void sigv4_chain_wipe(struct sigv4_chain *chain)
{
    explicit_bzero(chain, sizeof *chain);
}

static int compare_spans(struct span a, struct span b)
{
    int order = memcmp(a.ptr, b.ptr, MIN(a.len, b.len));
    return order ? order : (a.len > b.len) - (a.len < b.len);
}

static int compare_pairs(const void *a, const void *b)
{
    const struct http_field *left = a, *right = b;
    int order = compare_spans(left->name, right->name);
    return order ? order : compare_spans(left->value, right->value);
}

static void sort_pairs(struct http_fields *pairs)
{
    if (pairs->count > 1)
        qsort(pairs->items, pairs->count, sizeof *pairs->items, compare_pairs);
}

/* For services other than S3: without empty and dot segments, and encoded once more. */
static void append_normal_path(struct buffer *out, struct span path, struct arena *arena)
{
    struct span *segments = arena_alloc(arena, path.len / 2 + 1, sizeof *segments);
    size_t count = 0;
    for (struct span rest = path, segment; span_next(&rest, '/', &segment);) {
        if (span_equal(segment, SPAN("..")))
            count -= count > 0;
        else if (segment.len && !span_equal(segment, SPAN(".")))
            segments[count++] = segment;
    }
    for (size_t i = 0; i < count; i++) {
        buffer_append_byte(out, '/');
        percent_encode(out, segments[i]);
    }
    if (!count || span_ends_with(path, SPAN("/")))
        buffer_append_byte(out, '/');
}

static struct span encoded(struct span plain, struct arena *arena)
{
    CLEANUP(buffer_wipe) struct buffer text = {0};
    percent_encode(&text, plain);
    return arena_copy(arena, buffer_view(&text));
}

static struct http_fields read_parameters(struct span query, struct arena *arena)
{
    struct http_fields pairs = {0};
    for (struct span pair, name, value; span_next(&query, '&', &pair);) {
        span_split(pair, '=', &name, &value);
        if (pair.len)
            http_fields_add(&pairs, arena, encoded(form_decode(name, arena), arena),
                            encoded(form_decode(value, arena), arena));
    }
    return pairs;
}

static struct span join_parameters(struct http_fields *pairs, struct arena *arena)
{
    CLEANUP(buffer_wipe) struct buffer query = {0};
    sort_pairs(pairs);
    for (size_t i = 0; i < pairs->count; i++)
        buffer_printf(&query, "%s%.*s=%.*s", i ? "&" : "", SPAN_ARG(pairs->items[i].name),
                      SPAN_ARG(pairs->items[i].value));
    return arena_copy(arena, buffer_view(&query));
}

/* AWS wants its own headers signed, and the host. */
static bool is_signed(struct span name, struct span listed)
{
    for (struct span item; span_next(&listed, ';', &item);)
        if (span_equal_nocase(item, name))
            return !span_equal_nocase(name, SPAN("Authorization"));
    return span_equal_nocase(name, SPAN("Host")) || span_starts_with_nocase(name, SPAN("X-Amz-"));
}

/* With each run of blanks as one space. */
static void append_values(struct buffer *out, const struct http_fields *fields, struct span name)
{
    const char *separator = "";
    for (const struct http_field *field = fields->items; field < fields->items + fields->count; field++) {
        if (!span_equal_nocase(field->name, name))
            continue;
        buffer_append_string(out, separator);
        separator = ",";
        bool was_blank = false;
        for (size_t i = 0; i < field->value.len; i++) {
            bool is_blank = field->value.ptr[i] == ' ' || field->value.ptr[i] == '\t';
            if (!is_blank || !was_blank)
                buffer_append_byte(out, is_blank ? ' ' : field->value.ptr[i]);
            was_blank = is_blank;
        }
    }
}

/* Goes by the headers that will be sent, since the proxy drops some that a client may have signed. Gives their names.
 */
static struct span append_headers(struct buffer *out, const struct http_fields *fields, struct span listed,
                                  struct arena *arena)
{
    struct http_fields chosen = {0};
    for (size_t i = 0; i < fields->count; i++) {
        struct span name = fields->items[i].name;
        if (!is_signed(name, listed) || http_fields_find(&chosen, name))
            continue;
        char *lower = arena_alloc(arena, name.len, 1);
        for (size_t k = 0; k < name.len; k++)
            lower[k] = ascii_lower(name.ptr[k]);
        http_fields_add(&chosen, arena, (struct span){lower, name.len}, SPAN(""));
    }
    sort_pairs(&chosen);
    CLEANUP(buffer_free) struct buffer names = {0};
    for (size_t i = 0; i < chosen.count; i++) {
        buffer_printf(&names, "%s%.*s", i ? ";" : "", SPAN_ARG(chosen.items[i].name));
        buffer_printf(out, "%.*s:", SPAN_ARG(chosen.items[i].name));
        append_values(out, fields, chosen.items[i].name);
        buffer_append_byte(out, '\n');
    }
    return arena_copy(arena, buffer_view(&names));
}

static void presign(struct http_fields *pairs, const struct sigv4_claim *claim, struct span credential,
                    struct span token, struct span names, uint64_t now_s, struct arena *arena)
{
    for (size_t i = 0; i < COUNT(replaced_parameters); i++)
        http_fields_remove(pairs, replaced_parameters[i]);
    http_fields_add(pairs, arena, SPAN("X-Amz-Credential"), encoded(credential, arena));
    http_fields_add(pairs, arena, SPAN("X-Amz-SignedHeaders"), encoded(names, arena));
    if (token.len)
        http_fields_add(pairs, arena, SPAN("X-Amz-Security-Token"), encoded(token, arena));
    uint64_t age_s = now_s - MIN(now_s, claim->time_s);
    struct http_field *expires = http_fields_find(pairs, SPAN("X-Amz-Expires"));
    if (expires)
        expires->value = arena_printf(arena, "%ju", (uintmax_t)MIN(claim->expires_s, age_s + PRESIGNED_MAX_REST_S));
}

void sigv4_sign(const struct sigv4_claim *claim, const struct lease *key, struct span body, uint64_t now_s,
                struct http_head *request, struct arena *arena, struct sigv4_chain *out)
{
    struct span token = secret_expose(key->parts[PART_TOKEN]), path = http_target_path(request->target);
    struct span credential =
        arena_printf(arena, "%.*s/%.*s", SPAN_ARG(secret_expose(key->parts[PART_IDENTITY])), SPAN_ARG(claim->scope));
    http_fields_remove(&request->fields, SPAN("X-Amz-Security-Token"));
    if (token.len && !claim->is_presigned)
        http_fields_add(&request->fields, arena, SPAN("X-Amz-Security-Token"), arena_copy(arena, token));

    CLEANUP(buffer_wipe) struct buffer headers = {0}, canonical = {0};
    struct span names = append_headers(&headers, &request->fields, claim->signed_headers, arena);
    struct http_fields pairs = read_parameters(http_target_query(request->target), arena);
    if (claim->is_presigned)
        presign(&pairs, claim, credential, token, names, now_s, arena);
    struct span query = join_parameters(&pairs, arena);

    buffer_printf(&canonical, "%.*s\n", SPAN_ARG(request->method));
    if (sigv4_claim_is_for_s3(claim))
        buffer_append(&canonical, path);
    else
        append_normal_path(&canonical, path, arena);
    buffer_printf(&canonical, "\n%.*s\n%.*s\n%.*s\n%.*s", SPAN_ARG(query), SPAN_ARG(buffer_view(&headers)),
                  SPAN_ARG(names), SPAN_ARG(claim->payload_hash));
    if (claim->payload == SIGV4_PAYLOAD_HASHED)
        append_hash(&canonical, body);

    begin_chain(out, claim, key->parts[PART_SECRET]);
    struct span signature = sign_next(out, "", SPAN(""), buffer_view(&canonical));
    if (claim->is_presigned)
        request->target =
            arena_printf(arena, "%.*s?%.*s&X-Amz-Signature=%.*s", SPAN_ARG(path), SPAN_ARG(query), SPAN_ARG(signature));
    else
        http_fields_set(&request->fields, arena, SPAN("Authorization"),
                        arena_printf(arena, "AWS4-HMAC-SHA256 Credential=%.*s, SignedHeaders=%.*s, Signature=%.*s",
                                     SPAN_ARG(credential), SPAN_ARG(names), SPAN_ARG(signature)));
}
