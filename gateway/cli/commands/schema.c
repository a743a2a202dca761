/* `lychgate schema`: prints the JSON Schema of policy files, from the tables that the parser reads. */

#include <jansson.h>

#include "base/memory.h"
#include "gateway/cli/command.h"
#include "rules/source_keys.h"

/* The parser reads a number as text, and a key with nothing after it as an empty list or map. */
static json_t *describe_scalar(void)
{
    return json_pack("{s:[s, s]}", "type", "string", "number");
}

static json_t *describe_key(const struct key *key);

static json_t *describe_section(const struct section *section)
{
    json_t *properties = json_object();
    for (const struct key *key = section->keys; key < section->keys + section->key_count; key++)
        if (key->name)
            json_object_set_new(properties, key->name, describe_key(key));
    return json_pack("{s:[s, s], s:o, s:b}", "type", "object", "null", "properties", properties, "additionalProperties",
                     false);
}

static json_t *one_or_many(json_t *item)
{
    return json_pack("{s:[o, {s:[s, s], s:O}]}", "anyOf", item, "type", "array", "null", "items", item);
}

/* A parser that is not known here may take a value of any shape. */
static json_t *describe_value(const struct key *key)
{
    if (key->parse == key_parse_credentials)
        return json_pack("{s:[s, s], s:o}", "type", "object", "null", "additionalProperties",
                         describe_section(key->section));
    if (key->section == &source_section || key->parse == key_parse_source || key->parse == key_parse_document_source)
        return one_or_many(describe_section(&source_section));
    if (key->section && key->is_list)
        return json_pack("{s:[o, o]}", "anyOf", describe_scalar(), describe_section(key->section));
    if (key->section)
        return describe_section(key->section);
    if (key->parse == key_parse_bool)
        return json_pack("{s:[b, b, s, s, s, s]}", "enum", true, false, "yes", "no", "on", "off");
    bool is_scalar = key->flag || key->parse == key_parse_string || key->parse == key_add_string ||
                     key->parse == key_parse_word || key->parse == key_parse_variable || key->parse == key_parse_rate ||
                     key->parse == key_parse_duration;
    return is_scalar ? describe_scalar() : json_object();
}

static json_t *describe_key(const struct key *key)
{
    json_t *value = key->is_list ? one_or_many(describe_value(key)) : describe_value(key);
    json_object_set_new(value, "description", json_string(key->help));
    return value;
}

static bool print_schema(UNUSED struct options *options, UNUSED int *status, struct error *error)
{
    json_auto_t *schema =
        json_pack("{s:s, s:s}", "$schema", "http://json-schema.org/draft-07/schema#", "title", "A policy for lychgate");
    json_object_update_new(schema, describe_section(&policy_section));
    CLEANUP(memory_free) char *json = memory_require(json_dumps(schema, JSON_INDENT(2)));
    CLEANUP(buffer_free) struct buffer text = {0};
    buffer_printf(&text, "%s\n", json);
    return command_print(&text, error);
}

const struct command schema_command = {
    .name = "schema",
    .usage = ">FILE.json",
    .summary = "Print the JSON Schema of policy files, for editors.",
    .run = print_schema,
};
