#include "gateway/keeper/serve/store.h"

#include "gateway/keeper/secrets/secret_source.h"

static bool read_password(const struct secret_source *source, const struct caller *caller, struct arena *arena,
                          struct secret **out, struct error *error)
{
    CLEANUP(secret_answers_free) struct secret_answers answers = {0};
    struct view view;
    if (!view_plan(NULL, caller, arena, &view, error))
        return false;
    enum secret_finding finding = secret_source_fetch(source, &answers, &view, out, error);
    if (finding == SECRET_ABSENT)
        error_set_fix(error, "put the password there");
    return finding == SECRET_FOUND || error_wrap(error, "%s: the store's password", source->place);
}

bool store_open(struct event_base *events, const struct config *config, struct ledger **out, struct error *error)
{
    CLEANUP(arena_free) struct arena arena = {0};
    CLEANUP(secret_free) struct secret *password = NULL;
    struct caller caller = caller_find(&arena);
    struct store_settings settings = config->limits;
    if (!settings.name) {
        *out = ledger_open_files(events, caller_expand(&caller, config->state, &arena));
        return true;
    }
    if (settings.socket_path)
        settings.socket_path = caller_expand(&caller, settings.socket_path, &arena);
    return (!settings.password.place || read_password(&settings.password, &caller, &arena, &password, error)) &&
           ledger_open_redis(events, &settings, password, out, error);
}
