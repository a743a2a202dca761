#include "gateway/keeper/secret_source.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

static enum secret_finding from_env(const struct secret_source *source, UNUSED struct view *view, struct buffer *out,
                                    struct error *error)
{
    const char *value = getenv(source->env);
    buffer_append_string(out, value);
    if (buffer_size(out))
        return SECRET_FOUND;
    error_set(error, NULL, "the variable %s is %s", source->env, value ? "empty" : "not set");
    error_set_fix(error, "export %s=… before you start lychgate, or give the credential `optional: true`", source->env);
    return SECRET_ABSENT;
}

static bool check_unmounted(const struct view *view, const struct route *route, struct error *error)
{
    const struct sandbox_mount *mount = view_find_showing(view, route);
    return !mount ||
           error_set(error, "move the file out of that folder, or do not mount it (--no-workdir, for the current one)",
                     "the secret's file %s lies under the mount %s, where the task could read it", route->end,
                     mount->source);
}

const struct secret_source *secret_source_find_shown(const struct secret_source *source, const struct view *view,
                                                     struct error *error)
{
    for (; source; source = source->next) {
        if (!source->file)
            continue;
        struct route route = view_trace(view, source->file);
        if (access(route.end, F_OK) == 0 && !check_unmounted(view, &route, error))
            break;
    }
    return source;
}

bool secret_source_check_files(const struct policy_credential *credential, const struct view *view, struct error *error)
{
    for (size_t i = 0; i < PART_COUNT; i++) {
        const struct secret_source *shown = secret_source_find_shown(&credential->settings.sources[i], view, error);
        if (shown)
            return error_wrap(error, "%s: credential %s", shown->place, credential->name);
    }
    return true;
}

static enum secret_finding from_file(const struct secret_source *source, struct view *view, struct buffer *out,
                                     struct error *error)
{
    struct route route = view_trace(view, source->file);
    if (!check_unmounted(view, &route, error))
        return SECRET_FAULTY;
    /* Covering it would not do: when a new file takes its place, the kernel drops the cover. */
    if (route_is_within(route.end, "/usr")) {
        error_set(error, "move the file to a folder such as /etc/lychgate or ~/.config",
                  "the secret's file %s lies under /usr, which every task can read", route.end);
        return SECRET_FAULTY;
    }
    if (!view_check_links(view, &route, error))
        return SECRET_FAULTY;
    view_cover(view, route.end);
    /* By its own name, since the route to a pipe such as /dev/fd/63 ends nowhere. */
    if (file_read(caller_expand(view->caller, source->file, view->arena), SECRET_MAX_BYTES, out, error))
        return SECRET_FOUND;
    return errno == ENOENT ? SECRET_ABSENT : SECRET_FAULTY;
}

static enum secret_finding from_command(const struct secret_source *source, struct view *view, struct buffer *out,
                                        struct error *error)
{
    return secret_command_run(&source->command, source->is_quiet, view, out, error);
}

static enum secret_finding (*const readers[])(const struct secret_source *, struct view *, struct buffer *,
                                              struct error *) = {
    [SECRET_FROM_ENV] = from_env,
    [SECRET_FROM_FILE] = from_file,
    [SECRET_FROM_COMMAND] = from_command,
};

enum secret_finding secret_source_read(const struct secret_source *source, struct view *view, struct buffer *out,
                                       struct error *error)
{
    return readers[source->kind](source, view, out, error);
}

struct secret_answer {
    struct secret_source source;
    enum secret_finding finding;
    struct buffer text;
    struct error error;
};

static const struct secret_answer *ask(const struct secret_source *source, struct secret_answers *answers,
                                       struct view *view)
{
    for (size_t i = 0; i < answers->count; i++)
        if (secret_sources_have_one_origin(source, &answers->items[i].source))
            return &answers->items[i];
    struct secret_answer *answer = ARENA_PUSH(&answers->arena, answers->items, answers->count);
    *answer = (struct secret_answer){.source = *source, .finding = SECRET_FAULTY};
    if (answers->is_sealed)
        error_set(&answer->error, "try again", "its command changed while the files were being read");
    else
        answer->finding = secret_source_read(source, view, &answer->text, &answer->error);
    return answer;
}

enum secret_finding secret_source_read_once(const struct secret_source *source, struct secret_answers *answers,
                                            struct view *view, struct buffer *out, struct error *error)
{
    if (source->kind != SECRET_FROM_COMMAND)
        return secret_source_read(source, view, out, error);
    const struct secret_answer *answer = ask(source, answers, view);
    buffer_append(out, buffer_view(&answer->text));
    *error = answer->error;
    return answer->finding;
}

enum secret_finding secret_source_fetch(const struct secret_source *source, struct secret_answers *answers,
                                        struct view *view, struct secret **out, struct error *error)
{
    enum secret_finding finding = secret_source_find_shown(source, view, error) ? SECRET_FAULTY : SECRET_ABSENT;
    for (; source && finding == SECRET_ABSENT; source = source->next) {
        struct secret_source resolved = *source;
        if (source->kind == SECRET_FROM_COMMAND)
            resolved.command = secret_command_resolve(&source->command, view);
        CLEANUP(buffer_wipe) struct buffer text = {0};
        finding = secret_source_read_once(&resolved, answers, view, &text, error);
        if (finding == SECRET_FOUND)
            finding = secret_source_pick(source, buffer_view(&text), out, error);
    }
    return finding;
}

void secret_answers_pack(struct parcel *parcel, const struct secret_answers *answers)
{
    parcel_add_number(parcel, answers->count);
    for (size_t i = 0; i < answers->count; i++) {
        const struct secret_answer *answer = &answers->items[i];
        parcel_add_strings(parcel, &answer->source.command);
        parcel_add_number(parcel, answer->finding);
        parcel_add_bytes(parcel, buffer_view(&answer->text));
        parcel_add_error(parcel, &answer->error);
    }
}

void secret_answers_unpack(struct parcel *parcel, struct secret_answers *out)
{
    struct arena *arena = &out->arena;
    out->is_sealed = true;
    for (size_t left = parcel_count(parcel); left; left--) {
        struct secret_answer *answer = ARENA_PUSH(arena, out->items, out->count);
        struct string_list *command = &answer->source.command;
        for (size_t words = parcel_count(parcel); words; words--)
            string_list_add(command, arena_copy(arena, parcel_bytes(parcel)).ptr, arena);
        answer->finding = parcel_number_up_to(parcel, SECRET_FAULTY);
        buffer_append(&answer->text, parcel_bytes(parcel));
        parcel_error(parcel, &answer->error);
    }
}

void secret_answers_free(struct secret_answers *answers)
{
    for (size_t i = 0; i < answers->count; i++)
        buffer_wipe(&answers->items[i].text);
    arena_free(&answers->arena);
}

/* One step of an RFC 6901 pointer, in which "~1" is a slash and "~0" a tilde. */
static json_t *step_into(json_t *value, struct span token)
{
    uint64_t index;
    if (json_is_array(value))
        return span_parse_number(token, SIZE_MAX, &index) ? json_array_get(value, index) : NULL;
    CLEANUP(buffer_free) struct buffer name = {0};
    for (; token.len; token = span_skip(token, 1)) {
        bool is_slash = span_starts_with(token, SPAN("~1")), is_tilde = span_starts_with(token, SPAN("~0"));
        buffer_append_byte(&name, is_slash ? '/' : token.ptr[0]);
        token = span_skip(token, is_slash || is_tilde);
    }
    return json_object_get(value, buffer_view_string(&name));
}

json_t *secret_source_find_field(json_t *document, const char *pointer)
{
    json_t *value = document;
    struct span rest = span_view_string(pointer), token;
    for (bool has_more = span_drop_prefix(&rest, SPAN("/")); has_more; value = step_into(value, token))
        has_more = span_split(rest, '/', &token, &rest);
    return value;
}

static enum secret_finding accept_text(const struct secret_source *source, struct span text, struct secret **out,
                                       struct error *error)
{
    text = text_trim_unseen(text);
    if (text.len == 0) {
        error_set(error, "put the secret there, or give the credential `optional: true`", "the secret is empty");
        return SECRET_ABSENT;
    }
    /* A line break would start a second header in the upstream's request. */
    for (size_t i = 0; !source->is_document && i < text.len; i++) {
        if ((uint8_t)text.ptr[i] < ' ' || text.ptr[i] == 0x7f) {
            error_set(error, "put the secret alone on one line, or pick a field of JSON with `json: /NAME`",
                      "the secret holds a line break or another control character");
            return SECRET_FAULTY;
        }
    }
    *out = secret_new(text);
    return SECRET_FOUND;
}

static enum secret_finding accept_field(const struct secret_source *source, struct span text, struct secret **out,
                                        struct error *error)
{
    json_error_t fault;
    json_auto_t *document = json_loadb(text.ptr, text.len, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, &fault);
    if (!document) {
        /* jansson's own message quotes the text. */
        error_set(error, "take `json:` out if the source gives the bare secret",
                  "the secret's source is not valid JSON at line %d, column %d", fault.line, fault.column);
        return SECRET_FAULTY;
    }
    const json_t *value = secret_source_find_field(document, source->json);
    if (json_is_string(value))
        return accept_text(source, (struct span){json_string_value(value), json_string_length(value)}, out, error);
    error_set(error, "point `json:` at the string that holds the secret", "the secret's JSON has no string at %s",
              source->json);
    return !value || json_is_null(value) ? SECRET_ABSENT : SECRET_FAULTY;
}

enum secret_finding secret_source_pick(const struct secret_source *source, struct span text, struct secret **out,
                                       struct error *error)
{
    if (span_starts_with(text, SPAN("\xff\xfe")) || span_starts_with(text, SPAN("\xfe\xff"))) {
        error_set(error, "save it as UTF-8", "the secret's source is in UTF-16");
        return SECRET_FAULTY;
    }
    span_drop_prefix(&text, SPAN("\xef\xbb\xbf"));
    return (source->json && span_trim(text).len ? accept_field : accept_text)(source, text, out, error);
}
