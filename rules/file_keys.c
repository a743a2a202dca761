/* Parses `sandbox.files`, and cuts each text at the placeholders that it names. */
#include "rules/keys.h"

#define OPENING "{placeholder:"

enum { TEXT_MAX_BYTES = 64 << 10 };

static bool parse_path(struct loader *loader, const struct node *value, void *field)
{
    if (!key_parse_string(loader, value, field))
        return false;
    struct span rest = span_view_string(*(const char **)field), part;
    bool is_plain = span_drop_prefix(&rest, SPAN("~/")) || span_drop_prefix(&rest, SPAN("/"));
    for (bool has_more = true; has_more;) {
        has_more = span_split(rest, '/', &part, &rest);
        is_plain &= part.len && !span_equal(part, SPAN(".")) && !span_equal(part, SPAN(".."));
    }
    return is_plain || loader_fail(loader, value, "start it with ~/ or /, and end it with the file's name",
                                   "\"%.200s\" is not the full path of a file", value->text.ptr);
}

static bool parse_text(struct loader *loader, const struct node *value, void *field)
{
    struct policy_file *file = field;
    if (value->kind == NODE_LIST || value->kind == NODE_MAP)
        return loader_fail(loader, value, "put it in quotes, or on the lines after \"text: |\"", "expected a text");
    if (value->text.len > TEXT_MAX_BYTES)
        return loader_fail(loader, value, "mount a file of the host instead", "the text is larger than 64 KiB");
    for (struct span rest = arena_copy(loader->arena, value->text), name;;) {
        size_t at = span_find(rest, SPAN(OPENING));
        struct file_piece *piece = ARENA_PUSH(loader->arena, file->pieces, file->piece_count);
        piece->text = span_first(rest, at);
        if (at == SPAN_NOT_FOUND)
            return true;
        if (!span_split(span_skip(rest, at + strlen(OPENING)), '}', &name, &rest))
            return loader_fail(loader, value, "write " OPENING "NAME}", OPENING " is not closed");
        piece->credential = arena_copy(loader->arena, span_trim(name)).ptr;
    }
}

static const struct key keys[] = {
    {"path", parse_path, offsetof(struct policy_file, path), .help = "Where it is inside."},
    {"text", parse_text, .help = "What it holds; " OPENING "NAME} stands for a credential's placeholder."},
    {"once", key_parse_bool, offsetof(struct policy_file, is_once), .help = "Keep what is in the home already."},
};

const struct section file_section = {"in one of sandbox.files", keys, COUNT(keys)};

bool key_add_file(struct loader *loader, const struct node *value, void *field)
{
    struct policy_sandbox *sandbox = field;
    struct policy_file *file = ARENA_PUSH(loader->arena, sandbox->files, sandbox->file_count);
    file->place = loader_place(loader, value);
    return section_parse(loader, &file_section, value, file) &&
           ((file->path && file->piece_count) ||
            loader_fail(loader, value, "write {path: ~/.example/key, text: \"" OPENING "example}\"}",
                        "a file needs both \"path\" and \"text\""));
}

static bool bind_piece(struct policy *policy, struct file_piece *piece)
{
    for (piece->index = 0; piece->index < policy->credential_count; piece->index++) {
        struct policy_credential *credential = &policy->credentials[piece->index];
        if (credential->kind != CREDENTIAL_CLIENT_CERT && strcmp(credential->name, piece->credential) == 0) {
            credential->is_in_a_file = true;
            return true;
        }
    }
    return false;
}

bool files_complete(struct policy *policy, struct error *error)
{
    for (size_t i = 0; i < policy->sandbox.file_count; i++) {
        const struct policy_file *file = &policy->sandbox.files[i];
        for (struct file_piece *piece = file->pieces; piece->credential; piece++)
            if (!bind_piece(policy, piece))
                return error_set(error, "use a name from under credentials:, which `lychgate check` lists",
                                 "%s: no credential \"%.100s\" has a placeholder", file->place, piece->credential);
    }
    return true;
}
