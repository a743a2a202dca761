#include "rules/source_keys.h"

static const char source_fix[] = "write one of {env: NAME}, {file: PATH} and {command: [PROGRAM, ARGUMENT…]}";

static bool parse_file(struct loader *loader, const struct node *value, void *field)
{
    struct span path;
    if (!loader_text(loader, value, &path))
        return false;
    *(const char **)field = loader_path(loader, path);
    return true;
}

static bool parse_command(struct loader *loader, const struct node *value, void *field)
{
    struct string_list *command = field;
    if (value->kind != NODE_LIST || !value->count)
        return loader_fail(loader, value, "write it as [gh, auth, token]; no shell is involved",
                           "a command is a list of its words");
    *command = (struct string_list){arena_alloc(loader->arena, value->count + 1, sizeof(char *)), value->count};
    for (size_t i = 0; i < value->count; i++) {
        const struct node *word = value->items[i];
        if (i && word->kind == NODE_TEXT)
            command->items[i] = arena_copy(loader->arena, word->text).ptr;
        else if (!(span_has_byte(word->text, '/') ? parse_file : key_parse_string)(loader, word, &command->items[i]))
            return false;
    }
    return true;
}

static bool parse_pointer(struct loader *loader, const struct node *value, void *field)
{
    return key_parse_string(loader, value, field) &&
           (span_starts_with(span_trim(value->text), SPAN("/")) ||
            loader_fail(loader, value, "write it as /auth/token", "a JSON pointer starts with /"));
}

#define SOURCE_FIELD(member) offsetof(struct secret_source, member)

static const struct key source_keys[] = {
    {"env", key_parse_variable, SOURCE_FIELD(env), .help = "The host's variable that holds the secret."},
    {"file", parse_file, SOURCE_FIELD(file), .help = "The file that holds the secret."},
    {"command", parse_command, SOURCE_FIELD(command), .help = "The command that prints the secret."},
    {"json", parse_pointer, SOURCE_FIELD(json), .help = "A JSON pointer to the field that holds the secret."},
    {"ttl", key_parse_duration, SOURCE_FIELD(ttl_us), .help = "How long the command's secret is used for."},
    {"quiet", key_parse_bool, SOURCE_FIELD(is_quiet), .help = "Drop what the command prints on standard error."},
};

const struct section source_section = {"under a credential's secret:", source_keys, COUNT(source_keys)};

static bool parse_one_source(struct loader *loader, const struct node *value, struct secret_source *source)
{
    if (value->kind != NODE_MAP)
        return loader_fail(loader, value, source_fix, "a policy says where a secret is kept, and never holds it");
    *source = (struct secret_source){.place = loader_place(loader, value)};
    if (!section_parse(loader, &source_section, value, source))
        return false;
    source->kind = source->env ? SECRET_FROM_ENV : source->file ? SECRET_FROM_FILE : SECRET_FROM_COMMAND;
    if (source->ttl_us && source->kind != SECRET_FROM_COMMAND)
        return loader_fail(loader, value, "remove it: a changed file is picked up by itself",
                           "only a command has a ttl");
    return !!source->env + !!source->file + !!source->command.count == 1 ||
           loader_fail(loader, value, source_fix, "a secret needs exactly one source");
}

bool key_parse_source(struct loader *loader, const struct node *value, void *field)
{
    struct secret_source *source = field;
    if (value->kind != NODE_LIST || !value->count)
        return parse_one_source(loader, value, source);
    for (size_t i = 0; i < value->count; i++) {
        if (i)
            source = source->next = arena_alloc(loader->arena, 1, sizeof *source);
        if (!parse_one_source(loader, value->items[i], source))
            return false;
    }
    return true;
}

bool secret_sources_have_one_origin(const struct secret_source *a, const struct secret_source *b)
{
    bool is_same = span_equal(span_view_string(a->env), span_view_string(b->env)) &&
                   span_equal(span_view_string(a->file), span_view_string(b->file)) &&
                   a->command.count == b->command.count;
    for (size_t i = 0; is_same && i < a->command.count; i++)
        is_same = strcmp(a->command.items[i], b->command.items[i]) == 0;
    return is_same;
}

void secret_source_append(struct secret_source *list, const struct secret_source *more, struct arena *arena)
{
    for (; more && more->place; more = more->next) {
        struct secret_source *last = list;
        while (last->next && !secret_sources_have_one_origin(last, more))
            last = last->next;
        if (secret_sources_have_one_origin(last, more))
            continue;
        last->next = memcpy(arena_alloc(arena, 1, sizeof *more), more, sizeof *more);
        last->next->next = NULL;
    }
}

bool key_parse_document_source(struct loader *loader, const struct node *value, void *field)
{
    if (!key_parse_source(loader, value, field))
        return false;
    for (struct secret_source *source = field; source; source = source->next)
        source->is_document = true;
    return true;
}

bool key_parse_document_command(struct loader *loader, const struct node *value, void *field)
{
    struct secret_source *source = field;
    *source =
        (struct secret_source){.kind = SECRET_FROM_COMMAND, .is_document = true, .place = loader_place(loader, value)};
    return parse_command(loader, value, &source->command);
}
