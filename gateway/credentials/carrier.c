#include "gateway/credentials/carrier.h"

#include "base/encoding.h"
#include "gateway/credentials/placeholder.h"
#include "gateway/credentials/sigv4_claim.h"

/* Of Signature Version 2, which lychgate does not sign and S3 still takes. */
#define AWS_OLD_PARAMETER "AWSAccessKeyId"

/* Room for "SharedAccessSignature", and not for a key. */
enum { SCHEME_MAX_BYTES = 24 };

static const char *const common_headers[] = {"Authorization", "X-Api-Key", "Api-Key", "X-Goog-Api-Key",
                                             "Private-Token"};
static const char *const common_parameters[] = {"api_key", "access_token", "private_token"};

static struct carrier_name *find_name(const struct carrier_names *names, struct span text, bool is_parameter)
{
    for (size_t i = 0; i < names->count; i++) {
        struct carrier_name *name = &names->items[i];
        if (name->is_parameter == is_parameter && http_names_alike(text, name->text))
            return name;
    }
    return NULL;
}

static void add_name(struct carrier_names *names, struct arena *arena, const char *text, bool is_parameter,
                     uint64_t guarded_for)
{
    struct carrier_name *name = find_name(names, span_view_string(text), is_parameter);
    if (!name) {
        name = ARENA_PUSH(arena, names->items, names->count);
        *name = (struct carrier_name){.text = span_view_string(text), .is_parameter = is_parameter};
    }
    name->guarded_for |= guarded_for;
}

struct carrier_names carrier_names_new(const struct policy *policy, struct arena *arena)
{
    struct carrier_names names = {0};
    for (size_t i = 0; i < COUNT(common_headers); i++)
        add_name(&names, arena, common_headers[i], false, UINT64_MAX);
    for (size_t i = 0; i < COUNT(common_parameters); i++)
        add_name(&names, arena, common_parameters[i], true, UINT64_MAX);
    for (size_t i = 0; i < policy->credential_count; i++) {
        const struct policy_credential *credential = &policy->credentials[i];
        for (size_t header = 0; header < credential->headers.count; header++)
            add_name(&names, arena, credential->headers.items[header], false, UINT64_C(1) << i);
        if (credential->query)
            add_name(&names, arena, credential->query, true, UINT64_C(1) << i);
        if (credential->kind == CREDENTIAL_AWS)
            add_name(&names, arena, AWS_OLD_PARAMETER, true, UINT64_C(1) << i);
    }
    return names;
}

const struct carrier_name *carrier_names_find_header(const struct carrier_names *names, struct span header)
{
    return find_name(names, header, false);
}

static size_t scheme_length(struct span value)
{
    size_t word = 0;
    while (word < value.len && (ascii_is_letter(value.ptr[word]) || ascii_is_digit(value.ptr[word]) ||
                                value.ptr[word] == '-' || value.ptr[word] == '_'))
        word++;
    size_t end = word;
    while (end < value.len && (value.ptr[end] == ' ' || value.ptr[end] == '\t'))
        end++;
    return end > word && word <= SCHEME_MAX_BYTES && !placeholder_resembles_key(span_first(value, word)) ? end : 0;
}

static struct carrier read_header(const struct carrier_name *name, struct http_field *field, struct arena *arena)
{
    struct carrier carrier = {.name = name, .spelling = field->name, .field = field, .raw_value = field->value};
    carrier.keys[0] = sigv4_claim_key_id(field->value);
    carrier.is_signature = carrier.keys[0].len && span_equal_nocase(field->name, SPAN("Authorization"));
    if (carrier.is_signature) {
        carrier.key_count = 1;
        return carrier;
    }
    carrier.scheme = span_first(field->value, scheme_length(field->value));
    carrier.keys[carrier.key_count++] = span_skip(field->value, carrier.scheme.len);

    CLEANUP(buffer_free) struct buffer pair = {0};
    if (span_equal_nocase(span_trim(carrier.scheme), SPAN("Basic")) && base64_decode(&pair, carrier.keys[0]) &&
        span_split(arena_copy(arena, buffer_view(&pair)), ':', &carrier.keys[0], &carrier.keys[1]))
        carrier.key_count = 2;
    else
        carrier.keys[0] = span_skip(field->value, carrier.scheme.len);
    return carrier;
}

static struct span decoded(struct span text, struct arena *arena)
{
    if (!span_has_byte(text, '%'))
        return text;
    CLEANUP(buffer_free) struct buffer plain = {0};
    percent_decode(&plain, text);
    return arena_copy(arena, buffer_view(&plain));
}

static const struct carrier_name *find_parameter_name(const struct carrier_names *names, struct span text)
{
    const struct carrier_name *name = find_name(names, text, true);
    if (name)
        return name;
    /* Rack and PHP skip what leads up to a name, stop at a NUL, and read "name[]" as a list of that name. */
    while (text.len && span_has_byte(SPAN(" +[]"), text.ptr[0]))
        text = span_skip(text, 1);
    text = span_first(text, span_find_byte(text, '\0'));
    name = find_name(names, text, true);
    text = span_first(text, span_find_byte(text, '['));
    return name ? name : find_name(names, span_first(text, span_find_byte(text, ']')), true);
}

static void add_parameter(struct carriers *found, const struct carrier_names *names, struct span pair,
                          bool is_after_semicolon, struct arena *arena)
{
    struct span spelling, value;
    span_split(pair, '=', &spelling, &value);
    spelling = decoded(spelling, arena);
    const struct carrier_name *name = find_parameter_name(names, spelling);
    if (!name)
        name = find_parameter_name(names, decoded(spelling, arena));
    if (!name)
        return;
    struct span key = decoded(value, arena);
    bool is_signature = span_equal(spelling, SPAN(AWS_PARAMETER)) || span_equal(spelling, SPAN(AWS_OLD_PARAMETER));
    *ARENA_PUSH(arena, found->items, found->count) = (struct carrier){
        .name = name,
        .spelling = is_after_semicolon ? SPAN("") : spelling,
        .raw_value = value,
        .keys = {is_signature ? span_first(key, span_find_byte(key, '/')) : key},
        .key_count = 1,
        .is_signature = is_signature,
    };
}

struct carriers carriers_find(const struct carrier_names *names, const struct http_head *request, struct arena *arena)
{
    struct carriers found = {0};
    for (size_t i = 0; i < request->fields.count; i++) {
        const struct carrier_name *name = find_name(names, request->fields.items[i].name, false);
        if (name)
            *ARENA_PUSH(arena, found.items, found.count) = read_header(name, &request->fields.items[i], arena);
    }
    for (struct span query = http_target_query(request->target), pair; span_next(&query, '&', &pair);) {
        add_parameter(&found, names, pair, false, arena);
        /* Some servers split at ";" too. To the others, a secret put there would be part of another value. */
        for (struct span rest = span_skip(pair, span_find_byte(pair, ';')); span_next(&rest, ';', &pair);)
            add_parameter(&found, names, pair, true, arena);
    }
    return found;
}

struct span carrier_encode(const struct carrier *carrier, struct arena *arena)
{
    CLEANUP(buffer_wipe) struct buffer value = {0};
    buffer_append(&value, carrier->scheme);
    if (carrier->key_count == 2)
        base64_encode(&value, arena_printf(arena, "%.*s:%.*s", SPAN_ARG(carrier->keys[0]), SPAN_ARG(carrier->keys[1])));
    else if (carrier->field)
        buffer_append(&value, carrier->keys[0]);
    else
        percent_encode(&value, carrier->keys[0]);
    return arena_copy(arena, buffer_view(&value));
}
