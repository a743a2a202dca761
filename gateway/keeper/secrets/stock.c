#include "gateway/keeper/secrets/stock.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "gateway/keeper/secrets/secret_text.h"

/* These name descriptors, which can be read only once, and only by this process. */
static const char *const descriptor_paths[] = {"/dev/fd/", "/dev/stdin", "/proc/"};

static bool is_lasting_file(const struct secret_source *source, const struct view *view)
{
    const char *path = caller_expand(view->caller, source->file, view->arena);
    for (size_t i = 0; i < COUNT(descriptor_paths); i++)
        if (span_starts_with(span_view_string(path), span_view_string(descriptor_paths[i])))
            return false;
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

/* One field of a source may have been renewed in memory alone, and then the source's is out of date. */
static bool takes_reading(const struct stock *stock, size_t part, const struct secret_source *origin)
{
    return secret_sources_have_one_origin(origin, &stock->sources[part]) &&
           !(part == PART_TOKEN && stock->has_unsaved_token) &&
           (origin->kind != SECRET_FROM_FILE || stock_follows_file(stock, part));
}

/* Gives a new secret to each part with the origin of `sources[*part]`. After a failure, `part` is the one at fault. */
static enum secret_finding read_origin(struct stock *stock, size_t *part, struct secret_answers *answers,
                                       struct view *view, bool is_read[static PART_COUNT], struct error *error)
{
    const struct secret_source *origin = &stock->sources[*part];
    uint64_t now_us = clock_steady_us();
    CLEANUP(buffer_wipe) struct buffer text = {0};
    CLEANUP(lease_free) struct lease fresh = {0};
    enum secret_finding finding = secret_source_read(origin, answers, view, &text, error);
    for (size_t i = 0; finding == SECRET_FOUND && i < PART_COUNT; i++)
        if (takes_reading(stock, i, origin) &&
            (finding = secret_text_pick(&stock->sources[i], buffer_view(&text), &fresh.parts[i], error)))
            *part = i;
    for (size_t i = 0; finding == SECRET_FOUND && i < PART_COUNT; i++) {
        if (!fresh.parts[i])
            continue;
        secret_free(&stock->parts[i]);
        stock->parts[i] = secret_take(&fresh.parts[i]);
        if (origin->kind != SECRET_FROM_FILE)
            stock->stale_us[i] = stock->sources[i].ttl_us ? now_us + stock->sources[i].ttl_us : LEASE_NEVER;
        is_read[i] = true;
    }
    return finding;
}

static enum secret_finding read_stale(struct stock *stock, struct secret_answers *answers, struct view *view,
                                      size_t *part, struct error *error)
{
    bool is_read[PART_COUNT] = {0};
    uint64_t now_us = clock_steady_us();
    for (*part = 0; *part < PART_COUNT; ++*part) {
        if (is_read[*part] || now_us < stock->stale_us[*part])
            continue;
        enum secret_finding finding = read_origin(stock, part, answers, view, is_read, error);
        if (finding != SECRET_FOUND)
            return finding;
    }
    return SECRET_FOUND;
}

static void set_source(struct stock *stock, size_t part, const struct secret_source *source, const struct view *view)
{
    stock->sources[part] = *source;
    stock->stale_us[part] = source->place ? 0 : LEASE_NEVER;
    if (source->kind == SECRET_FROM_COMMAND)
        stock->sources[part].command = secret_command_resolve(&source->command, view);
}

enum secret_finding stock_fill(struct stock *stock, const struct policy_credential *credential,
                               struct secret_answers *answers, struct view *view, struct error *error)
{
    for (size_t i = 0; i < PART_COUNT; i++)
        set_source(stock, i, &credential->settings.sources[i], view);
    size_t part;
    enum secret_finding finding;
    while ((finding = read_stale(stock, answers, view, &part, error)) == SECRET_ABSENT && stock->sources[part].next)
        set_source(stock, part, stock->sources[part].next, view);
    if (finding != SECRET_FOUND)
        error_wrap(error, "%s: credential %s", stock->sources[part].place, credential->name);
    for (size_t i = 0; i < PART_COUNT; i++)
        if (stock_follows_file(stock, i) && !is_lasting_file(&stock->sources[i], view))
            stock->stale_us[i] = LEASE_NEVER;
    return finding;
}

bool stock_refresh(struct stock *stock, const struct view *view, struct error *error)
{
    /* The sandbox has been built, so nothing more can be covered; and the view must not grow with each reading. */
    CLEANUP(arena_free) struct arena arena = {0};
    struct view scratch = *view;
    scratch.arena = &arena;
    scratch.covered = (struct string_list){0};
    /* Opening a pipe could wait for ever. */
    for (size_t i = 0; i < PART_COUNT; i++)
        if (stock_follows_file(stock, i) && !is_lasting_file(&stock->sources[i], &scratch))
            return error_set(error, "put it back", "the secret's file %s is gone", stock->sources[i].file);
    size_t part;
    CLEANUP(secret_answers_free) struct secret_answers answers = {0};
    return read_stale(stock, &answers, &scratch, &part, error) == SECRET_FOUND;
}

bool stock_follows_file(const struct stock *stock, enum secret_part part)
{
    return stock->sources[part].kind == SECRET_FROM_FILE && stock->stale_us[part] != LEASE_NEVER;
}

bool stock_needs_command(const struct stock *stock)
{
    for (size_t i = 0; i < PART_COUNT; i++)
        if (stock->sources[i].kind == SECRET_FROM_COMMAND && stock->stale_us[i] != LEASE_NEVER)
            return true;
    return false;
}

static void assign_part(struct stock *stock, const struct stock *from, size_t part)
{
    secret_free(&stock->parts[part]);
    stock->parts[part] = secret_copy(from->parts[part]);
    stock->stale_us[part] = from->stale_us[part];
    stock->has_unsaved_token = from->has_unsaved_token;
}

void stock_assign(struct stock *stock, const struct stock *from)
{
    for (size_t i = 0; i < PART_COUNT; i++)
        assign_part(stock, from, i);
}

void stock_take_unsaved_token(struct stock *stock, const struct stock *from)
{
    if (from->has_unsaved_token)
        assign_part(stock, from, PART_TOKEN);
}

void stock_pack(struct parcel *parcel, const struct stock *stock)
{
    for (size_t i = 0; i < PART_COUNT; i++) {
        parcel_add_secret(parcel, stock->parts[i]);
        parcel_add_number(parcel, stock->stale_us[i]);
    }
    parcel_add_number(parcel, stock->has_unsaved_token);
}

void stock_unpack(struct parcel *parcel, struct stock *stock)
{
    stock_free(stock);
    for (size_t i = 0; i < PART_COUNT; i++) {
        stock->parts[i] = parcel_secret(parcel);
        stock->stale_us[i] = parcel_number(parcel);
    }
    stock->has_unsaved_token = parcel_number(parcel);
}

void stock_free(struct stock *stock)
{
    for (size_t i = 0; i < PART_COUNT; i++)
        secret_free(&stock->parts[i]);
}
