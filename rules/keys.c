#include "rules/keys.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"
#include "rules/spelling.h"

const char *loader_place(struct loader *loader, const struct node *node)
{
    if (!node->line)
        return loader->source;
    /* Every rule has a place, and printf would take a tenth of a long policy's time. */
    CLEANUP(buffer_free) struct buffer place = {0};
    buffer_append_string(&place, loader->source);
    buffer_append_byte(&place, ':');
    buffer_append_decimal(&place, node->line);
    buffer_append_byte(&place, ':');
    buffer_append_decimal(&place, node->column);
    return arena_copy(loader->arena, buffer_view(&place)).ptr;
}

bool loader_blame(struct loader *loader, const struct node *node)
{
    return error_wrap(loader->error, "%s", loader_place(loader, node));
}

bool loader_fail(struct loader *loader, const struct node *node, const char *fix, const char *format, ...)
{
    char cause[sizeof loader->error->cause];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    error_set(loader->error, fix, "%s", cause);
    return loader_blame(loader, node);
}

bool loader_text(struct loader *loader, const struct node *node, struct span *out)
{
    *out = arena_copy(loader->arena, span_trim(node->text));
    if (node->kind == NODE_LIST || node->kind == NODE_MAP)
        return loader_fail(loader, node, "write one value, in quotes if it has [ ], { } or \": \"",
                           "expected a single value, not %s", node->kind == NODE_LIST ? "a list" : "keys and values");
    return (node->kind == NODE_TEXT && out->len) ||
           loader_fail(loader, node, "give it a value, or remove it", "a value is missing");
}

const char *loader_path(struct loader *loader, struct span path)
{
    bool is_relative = !span_starts_with(path, SPAN("/")) && !span_starts_with(path, SPAN("~/"));
    return arena_printf(loader->arena, "%.*s%.*s", SPAN_ARG(is_relative ? loader->folder : SPAN("")), SPAN_ARG(path))
        .ptr;
}

bool loader_check_variable(struct loader *loader, const struct node *node, struct span name)
{
    bool is_valid = name.len && !ascii_is_digit(name.ptr[0]) && text_has_only(name, SPAN("_"));
    return is_valid || loader_fail(loader, node, "write the name alone, of letters, digits and _, with no $",
                                   "not the name of an environment variable");
}

bool key_parse_string(struct loader *loader, const struct node *value, void *field)
{
    struct span text;
    if (!loader_text(loader, value, &text))
        return false;
    *(const char **)field = text.ptr;
    return true;
}

bool key_parse_variable(struct loader *loader, const struct node *value, void *field)
{
    return key_parse_string(loader, value, field) && loader_check_variable(loader, value, span_trim(value->text));
}

bool key_parse_word(struct loader *loader, const struct node *value, void *field)
{
    enum { WORD_MAX_BYTES = 64 };
    struct span text = span_trim(value->text);
    if (text.len > WORD_MAX_BYTES || !text_has_only(text, SPAN("-_.")))
        return loader_fail(loader, value, "use letters, digits, '-', '_' and '.'",
                           "expected one word of at most %d bytes", WORD_MAX_BYTES);
    return key_parse_string(loader, value, field);
}

bool loader_choose(struct loader *loader, const struct node *value, const char *const *words, size_t count,
                   unsigned *out)
{
    CLEANUP(buffer_free) struct buffer all = {0};
    for (*out = 0; *out < count; ++*out) {
        if (!words[*out])
            continue;
        if (span_equal_nocase(span_trim(value->text), span_view_string(words[*out])))
            return true;
        buffer_printf(&all, "%s%s", buffer_size(&all) ? ", " : "", words[*out]);
    }
    loader_fail(loader, value, NULL, "\"%.*s\" is not a choice here", SPAN_ARG(span_first(value->text, 100)));
    return error_set_fix(loader->error, "write one of: %s", buffer_view_string(&all));
}

bool loader_choose_either(struct loader *loader, const struct node *value, const char *for_false, const char *for_true,
                          bool *out)
{
    unsigned index;
    bool is_valid = loader_choose(loader, value, (const char *[]){for_false, for_true}, 2, &index);
    *out = index == 1;
    return is_valid;
}

bool key_parse_duration(struct loader *loader, const struct node *value, void *field)
{
    struct span text;
    return loader_text(loader, value, &text) &&
           (units_parse_duration(text, field, loader->error) || loader_blame(loader, value));
}

bool key_add_string(struct loader *loader, const struct node *value, void *field)
{
    struct string_list *list = field;
    return key_parse_string(loader, value, ARENA_PUSH(loader->arena, list->items, list->count));
}

bool key_parse_bool(struct loader *loader, const struct node *value, void *field)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on"};
    for (size_t i = 0; i < COUNT(words); i++)
        if (span_equal_nocase(span_trim(value->text), span_view_string(words[i]))) {
            *(bool *)field = i % 2;
            return true;
        }
    return loader_fail(loader, value, "write true or false", "expected true or false");
}

bool key_parse_rate(struct loader *loader, const struct node *value, void *field)
{
    struct span text;
    return loader_text(loader, value, &text) &&
           (units_parse_rate(text, field, loader->error) || loader_blame(loader, value));
}

static const struct key *find_key(const struct section *section, const char *name)
{
    for (size_t i = 0; i < section->key_count; i++)
        if (section->keys[i].name && strcmp(section->keys[i].name, name) == 0)
            return &section->keys[i];
    return NULL;
}

/* Appends each place, at or below `section`, where a key of this name belongs. */
static void append_homes(struct buffer *out, const struct section *section, const char *name)
{
    if (find_key(section, name))
        buffer_printf(out, "%s%s", buffer_size(out) ? ", or " : "", section->home);
    for (size_t i = 0; i < section->key_count; i++)
        if (section->keys[i].section)
            append_homes(out, section->keys[i].section, name);
}

static bool refuse_key(struct loader *loader, const struct section *section, const struct node *key)
{
    CLEANUP(buffer_free) struct buffer homes = {0}, names = {0};
    struct spelling spelling = {.word = key->text};
    for (size_t i = 0; i < section->key_count; i++)
        if (section->keys[i].name) {
            spelling_offer(&spelling, section->keys[i].name);
            buffer_printf(&names, "%s%s", buffer_size(&names) ? ", " : "", section->keys[i].name);
        }
    append_homes(&homes, loader->top ? loader->top : &policy_section, key->text.ptr);
    loader_fail(loader, key, NULL, "unknown key \"%.100s\" %s", key->text.ptr, section->home);
    if (buffer_size(&homes))
        return error_set_fix(loader->error, "check the indentation: it belongs %s", buffer_view_string(&homes));
    return error_set_fix(loader->error, "did you mean \"%s\"? The keys here are: %s", spelling.nearest,
                         buffer_view_string(&names));
}

bool key_apply(struct loader *loader, const struct key *key, const struct node *value, void *fields)
{
    void *field = (char *)fields + key->offset;
    if (!key->parse)
        return section_parse(loader, key->section, value, field);
    if (!key->is_list || value->kind == NODE_TEXT || value->kind == NODE_MAP)
        return key->parse(loader, value, field);
    for (size_t i = 0; i < value->count; i++)
        if (!key->parse(loader, value->items[i], field))
            return false;
    return true;
}

bool section_parse(struct loader *loader, const struct section *section, const struct node *map, void *fields)
{
    if (map->kind != NODE_MAP && map->kind != NODE_EMPTY) {
        loader_fail(loader, map, NULL, "expected keys and values %s", section->home);
        return error_set_fix(loader->error,
                             "write \"%s: …\" or another key, with a space after the colon and no dash before",
                             section->keys[0].name);
    }
    for (size_t i = 0; i < map->count; i += 2) {
        const struct key *key = find_key(section, map->items[i]->text.ptr);
        if (!key)
            return refuse_key(loader, section, map->items[i]);
        if (!key_apply(loader, key, map->items[i + 1], fields))
            return false;
    }
    return true;
}

static bool apply_text(struct loader *loader, const struct key *key, const char *text, void *fields)
{
    return key_apply(loader, key, &(struct node){.kind = NODE_TEXT, .text = span_view_string(text ? text : "")},
                     fields);
}

bool section_set_defaults(struct loader *loader, const struct section *section, void *fields)
{
    for (const struct key *key = section->keys; key < section->keys + section->key_count; key++) {
        if (!key->parse && !section_set_defaults(loader, key->section, (char *)fields + key->offset))
            return false;
        if (key->default_text && !apply_text(loader, key, key->default_text, fields))
            return false;
    }
    return true;
}

struct flag_row {
    const struct section *section;
    const struct key *key;
    size_t section_offset; /* in the policy */
};

/* Counts `index` down over the keys that have a flag. */
static bool find_flag(const struct section *section, size_t section_offset, size_t *index, struct flag_row *out)
{
    for (const struct key *key = section->keys; key < section->keys + section->key_count; key++) {
        *out = (struct flag_row){section, key, section_offset};
        if (key->flag && (*index)-- == 0)
            return true;
        if (!key->parse && find_flag(key->section, section_offset + key->offset, index, out))
            return true;
    }
    return false;
}

static bool flag_at(size_t index, struct flag_row *out)
{
    return find_flag(&policy_section, 0, &index, out);
}

bool policy_flag_at(size_t index, struct policy_flag *out)
{
    struct flag_row row;
    if (!flag_at(index, &row))
        return false;
    *out = (struct policy_flag){row.key->flag, row.key->argument, row.key->help, row.section == &sandbox_section};
    return true;
}

bool key_apply_setting(struct loader *loader, const struct policy_setting *setting)
{
    struct flag_row row;
    for (size_t i = 0; flag_at(i, &row); i++)
        if (strcmp(row.key->flag, setting->flag) == 0)
            return apply_text(loader, row.key, row.key->flag_value ? row.key->flag_value : setting->value,
                              (char *)loader->policy + row.section_offset);
    return error_set(loader->error, "see lychgate --help", "unknown flag %s", loader->source);
}
