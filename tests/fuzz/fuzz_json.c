/* The JSON reader against jansson, the conditions that stand on it, and the counter of a model's tokens. */
#include <jansson.h>
#undef json_is_string /* our reader has a function of that name */

#include "base/json.h"
#include "gateway/inspect/usage.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/trial.h"

const struct seed fuzz_seeds[] = {
    {"every_kind_of_value",
     ACCEPTED(" {\"a\": [1, -0.5e+3, true, false, null, {}], \"\\u00e9\\ud83d\\ude00\": \"\\\\\\n\"}")},
    {"a_key_twice", REFUSED("{\"model\": 1, \"\\u006dodel\": 2}")},
    {"a_model", ACCEPTED("{\"model\": \"small-1\", \"tools\": [{\"type\": \"plain\"}], \"Servers\": null}")},
    {"tool_calls",
     ACCEPTED("[{\"method\": \"tools/call\", \"params\": {\"name\": \"read_a\"}}, {\"method\": \"ping\"}]")},
    {"usage", ACCEPTED("{\"usage\": {\"input_tokens\": 3, \"output_tokens\": 40, \"total_tokens\": 43}}")},
    {"usage_in_events", REFUSED("data: {\"message\":{\"usage\":{\"input_tokens\":3}}}\r\n\r\n"
                                "data: {\"usageMetadata\":{\"totalTokenCount\":9}}\n\ndata: [DONE]\n\n")},
};
const size_t fuzz_seed_count = COUNT(fuzz_seeds);

static void compare(struct span text, const json_t *value)
{
    CLEANUP(buffer_free) struct buffer scratch = {0};
    size_t count = 0;
    if (json_enter(&text, '{')) {
        for (; json_has_next(&text); count++) {
            struct span key = json_text(json_take(&text), &scratch);
            compare(json_take(&text), json_object_getn(value, key.ptr, key.len));
        }
        REQUIRE(value && json_typeof(value) == JSON_OBJECT && json_object_size(value) == count);
    } else if (json_enter(&text, '[')) {
        while (json_has_next(&text))
            compare(json_take(&text), json_array_get(value, count++));
        REQUIRE(json_is_array(value) && json_array_size(value) == count);
    } else {
        struct span scalar = json_take(&text);
        REQUIRE(value && (scalar.ptr[0] == '"') == (json_typeof(value) == JSON_STRING));
        if (scalar.ptr[0] == '"')
            REQUIRE_SAME(json_text(scalar, &scratch),
                         ((struct span){json_string_value(value), json_string_length(value)}));
    }
}

/* What RFC 8259 leaves open, and jansson refuses: lone surrogates, stray bytes, huge numbers and NUL in a key. */
static bool is_left_open(const json_error_t *error)
{
    enum json_error_code code = json_error_code(error);
    return code == json_error_invalid_utf8 || code == json_error_numeric_overflow ||
           code == json_error_null_byte_in_key || strstr(error->text, "invalid Unicode");
}

static bool is_text(const json_t *value, const char *start)
{
    return span_starts_with((struct span){json_string_value(value), json_string_length(value)},
                            span_view_string(start));
}

static void require_only_reads(const json_t *message)
{
    const json_t *method = json_object_get(message, "method");
    if (is_text(method, "tools/call") && json_string_length(method) == strlen("tools/call"))
        REQUIRE(is_text(json_object_get(json_object_get(message, "params"), "name"), "read_"));
}

/* `value` is NULL if jansson could not read the body. */
static void check_conditions(struct span body, const json_t *value)
{
    bool calls_well = trial_passes("POST h.test/mcp", "application/json", pieces_whole(body));
    for (size_t i = 0; calls_well && i <= json_array_size(value); i++)
        require_only_reads(i ? json_array_get(value, i - 1) : value);
    if (!trial_passes("POST h.test/model", "application/json", pieces_whole(body)) || !value)
        return;
    REQUIRE(is_text(json_object_get(value, "model"), "small-"));
    const json_t *tools = json_object_get(value, "tools");
    for (size_t i = 0; i < json_array_size(tools); i++) {
        const json_t *type = json_object_get(json_array_get(tools, i), "type");
        REQUIRE(json_string_value(type) ? is_text(type, "plain") : !json_is_true(type));
    }
}

static uint64_t count_tokens(struct pieces pieces)
{
    CLEANUP(usage_free) struct usage *usage = usage_new();
    usage_read_head(usage, &(struct http_head){.status = 200, .body = HTTP_BODY_STREAMED});
    while (pieces_next(&pieces))
        usage_read(usage, pieces.piece);
    return usage_tokens(usage, 0, true);
}

bool fuzz_one(struct span input, unsigned chance)
{
    REQUIRE(count_tokens(pieces_whole(input)) == count_tokens(pieces_cut(input, chance)));

    json_error_t refusal;
    struct error error;
    size_t flags = JSON_DECODE_ANY | JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL;
    json_auto_t *value = json_loadb(input.len ? input.ptr : "", input.len, flags, &refusal);
    bool is_valid = json_check(input, &error);
    if (is_valid && value)
        compare(input, value);
    else if (is_valid)
        REQUIRE(is_left_open(&refusal));
    else if (value) /* jansson passes over a NUL after a number */
        REQUIRE(strstr(error.cause, "nested too deeply") || span_has_byte(input, '\0'));
    check_conditions(input, value);
    return is_valid;
}
