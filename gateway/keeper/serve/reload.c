#include "gateway/keeper/serve/reload.h"

#include <stdio.h>

#include "gateway/keeper/process/worker.h"
#include "gateway/keeper/serve/notify.h"
#include "gateway/keeper/serve/slot.h"

static void retire(struct server *server, struct edition *old)
{
    for (size_t i = 0; i < old->policy_count; i++)
        LIST_INSERT_HEAD(&server->retired, old->policies[i], in_retired);
    old->policy_count = 0;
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
    acceptor_set_tls(server->acceptor, server->edition->tls);
    for (size_t i = 0; i < server->edition->policy_count; i++) {
        secret_set_join(&server->edition->policies[i]->secrets, &server->supplies);
        metrics_counters(&server->api.metrics, server->edition->policies[i]->name, NULL);
    }
    api_review_clients(&server->api);
    struct slot *slot;
    LIST_FOREACH (slot, &server->slots, in_server)
        slot_review(slot);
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
static void read_in_worker(void *context, struct parcel *answer)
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
    struct error error = {"reading them took too long, or was killed", "see that each secret's command works"};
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
    if (!worker_start(server->loop.events, &(struct worker_job){read_in_worker, on_read, .context = server},
                      &server->reading, &error))
        conclude(server, &error);
}

void reload_sweep(struct server *server, bool is_end)
{
    struct served_policy *next = LIST_FIRST(&server->retired);
    for (struct served_policy *served; (served = next);) {
        next = LIST_NEXT(served, in_retired);
        if (!is_end && (served->holder_count || secret_set_is_busy(&served->secrets)))
            continue;
        LIST_REMOVE(served, in_retired);
        served_policy_free(&served);
    }
}
