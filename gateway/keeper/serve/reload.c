#include "gateway/keeper/serve/reload.h"

#include <stdio.h>

#include "gateway/keeper/errand.h"
#include "gateway/keeper/serve/notify.h"
#include "gateway/keeper/serve/tenancy.h"

static void retire(struct server *server, struct edition *old)
{
    for (size_t i = 0; i < old->charter_count; i++)
        LIST_INSERT_HEAD(&server->retired, old->charters[i], in_retired);
    old->charter_count = 0;
}

static bool enact(struct server *server, struct secret_answers *answers, struct error *error)
{
    CLEANUP(edition_free) struct edition *edition = NULL;
    if (!edition_load(server->loop.events, server->config_path, answers, &edition, error))
        return false;
    if (server->edition && !config_check_succession(&server->edition->config, &edition->config, error))
        return error_wrap(error, "%s", server->config_path);
    CLEANUP(edition_free) struct edition *old = server->edition;
    server->edition = edition;
    edition = NULL;
    if (old)
        retire(server, old);
    lobby_set_tls(server->lobby, server->edition->tls);
    for (size_t i = 0; i < server->edition->charter_count; i++) {
        pantry_join(&server->edition->charters[i]->pantry, &server->supplies);
        metrics_counters(&server->api.metrics, server->edition->charters[i]->name);
    }
    api_review_clients(&server->api);
    struct tenancy *tenancy;
    LIST_FOREACH (tenancy, &server->tenancies, in_server)
        tenancy_review(tenancy);
    return true;
}

bool reload_first(struct server *server, struct error *error)
{
    CLEANUP(secret_answers_free) struct secret_answers answers = {0};
    return enact(server, &answers, error);
}

static void conclude(struct server *server, struct error *failure)
{
    server->has_reload_failed = failure != NULL;
    if (failure) {
        error_wrap(failure, "the old config and policies stay in force");
        error_report(failure);
    } else {
        fputs("lychgate: reloaded the config and the policies\n", stderr);
    }
    if (!server->api.is_draining)
        notify_manager("READY=1\nSTATUS=%s", failure ? "Serving; the last reload failed" : "Serving");
    if (server->is_reload_due)
        reload_begin(server);
}

/* A trial of the whole load, of which only the commands' answers are kept. */
static void read_in_errand(void *context, struct parcel *answer)
{
    const struct server *server = context;
    struct secret_answers answers = {0};
    struct edition *edition;
    struct error error;
    answer->type = edition_load(server->loop.events, server->config_path, &answers, &edition, &error);
    if (answer->type)
        secret_answers_pack(answer, &answers);
    else
        parcel_add_error(answer, &error);
}

static void on_read(void *context, struct parcel *answer)
{
    struct server *server = context;
    server->reading = NULL;
    CLEANUP(secret_answers_free) struct secret_answers answers = {0};
    struct error error = {"reading them took too long", "see that each secret's command works"};
    if (answer && answer->type)
        secret_answers_unpack(answer, &answers);
    else if (answer)
        parcel_error(answer, &error);
    conclude(server, answer && answer->type && enact(server, &answers, &error) ? NULL : &error);
}

void reload_begin(struct server *server)
{
    server->is_reload_due = server->reading != NULL;
    if (server->reading)
        return;
    if (!server->api.is_draining)
        notify_reloading();
    struct error error;
    if (!errand_start(server->loop.events, &(struct errand_job){read_in_errand, on_read, server}, &server->reading,
                      &error))
        conclude(server, &error);
}

void reload_sweep(struct server *server, bool is_end)
{
    struct charter *next = LIST_FIRST(&server->retired);
    for (struct charter *charter; (charter = next);) {
        next = LIST_NEXT(charter, in_retired);
        if (!is_end && (charter->holder_count || pantry_is_busy(&charter->pantry)))
            continue;
        LIST_REMOVE(charter, in_retired);
        charter_free(&charter);
    }
}
