#include "gateway/keeper/secrets/secret_source.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "gateway/keeper/secrets/secret_text.h"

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

/* A gateway's secret is often closed to its clients, and then to their workloads too. */
static bool is_within_reach(const struct view *view, const struct route *route)
{
    struct stat status;
    return stat(route->end, &status) == 0 && (status.st_uid == geteuid() || access(route->end, R_OK) == 0 ||
                                              errno != EACCES || view_find_changing(view, route));
}

/* The first of a list of sources whose file a mount shows, with the error set; or NULL. */
static const struct secret_source *find_shown(const struct secret_source *source, const struct view *view,
                                              struct error *error)
{
    for (; source; source = source->next) {
        if (!source->file)
            continue;
        struct route route = view_trace(view, source->file);
        if (is_within_reach(view, &route) && !check_unmounted(view, &route, error))
            break;
    }
    return source;
}

bool secret_source_check_files(const struct policy_credential *credential, const struct view *view, struct error *error)
{
    for (size_t i = 0; i < PART_COUNT; i++) {
        const struct secret_source *shown = find_shown(&credential->settings.sources[i], view, error);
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

static enum secret_finding read_anew(const struct secret_source *source, struct view *view, struct buffer *out,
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
        answer->finding = read_anew(source, view, &answer->text, &answer->error);
    return answer;
}

enum secret_finding secret_source_read(const struct secret_source *source, struct secret_answers *answers,
                                       struct view *view, struct buffer *out, struct error *error)
{
    if (source->kind != SECRET_FROM_COMMAND)
        return read_anew(source, view, out, error);
    const struct secret_answer *answer = ask(source, answers, view);
    buffer_append(out, buffer_view(&answer->text));
    *error = answer->error;
    return answer->finding;
}

enum secret_finding secret_source_fetch(const struct secret_source *source, struct secret_answers *answers,
                                        struct view *view, struct secret **out, struct error *error)
{
    enum secret_finding finding = find_shown(source, view, error) ? SECRET_FAULTY : SECRET_ABSENT;
    for (; source && finding == SECRET_ABSENT; source = source->next) {
        struct secret_source resolved = *source;
        if (source->kind == SECRET_FROM_COMMAND)
            resolved.command = secret_command_resolve(&source->command, view);
        CLEANUP(buffer_wipe) struct buffer text = {0};
        finding = secret_source_read(&resolved, answers, view, &text, error);
        if (finding == SECRET_FOUND)
            finding = secret_text_pick(source, buffer_view(&text), out, error);
    }
    return finding;
}

const struct string_list *secret_answers_command_at(const struct secret_answers *answers, size_t index)
{
    return index < answers->count ? &answers->items[index].source.command : NULL;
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
