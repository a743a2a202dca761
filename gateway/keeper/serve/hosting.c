#include "gateway/keeper/serve/hosting.h"

#include "gateway/keeper/lodging/lodger.h"
#include "gateway/keeper/serve/tenancy.h"

/* It lives in the tenancy's arena. */
struct hosting {
    struct tenancy *tenancy;
    struct visitor *visitor;
    struct lodger *lodger;
};

static const struct policy_input *find_policy(void *context, const char *name, struct error *error)
{
    const struct tenancy *tenancy = ((struct hosting *)context)->tenancy;
    const struct charter *charter = claim_find_charter(tenancy->server->edition, &tenancy->claim, name, error);
    return charter ? &charter->input : NULL;
}

static bool open_task(void *context, const char *policy, const struct lodging_request *request, struct front *front,
                      struct error *error)
{
    struct application application = {policy,          request->name, request->denials,
                                      request->labels, request->argv, request->environment};
    return tenancy_open(((struct hosting *)context)->tenancy, &application, front, error) == STATUS_OK;
}

static bool launch(void *context, struct error *error)
{
    return tenancy_launch(((struct hosting *)context)->tenancy, error);
}

static bool may_order(void *context, enum steering_verb verb)
{
    const struct tenancy *tenancy = ((struct hosting *)context)->tenancy;
    struct api_client client;
    return claim_resolve(tenancy->server->edition, &tenancy->claim, &client) && client_may_order(&client, verb);
}

static void on_left(void *context)
{
    tenancy_end(((struct hosting *)context)->tenancy);
}

static void on_ended(void *context, const struct outcome *outcome)
{
    struct hosting *hosting = context;
    lodger_close(&hosting->lodger, outcome);
    visitor_dismiss(&hosting->visitor);
}

static void turn_away(struct visitor *visitor, const struct error *error)
{
    /* Nothing has been written yet, so there is room. */
    parcel_send_error(visitor->fd, PROXY_FAILED, error);
    visitor_dismiss(&visitor);
}

void hosting_begin(void *context, struct visitor *visitor)
{
    static const struct lodger_host host = {find_policy, open_task, launch, may_order, on_left};
    struct server *server = context;
    struct tenancy *tenancy;
    struct error error;
    if (tenancy_new(server, visitor->fd, SPAN(""), &tenancy, &error) != STATUS_OK) {
        turn_away(visitor, &error);
        return;
    }
    visitor_exempt(visitor);
    struct hosting *hosting = tenancy->context = arena_alloc(&tenancy->arena, 1, sizeof *hosting);
    *hosting = (struct hosting){tenancy, visitor, lodger_new(server->loop.events, visitor->fd, &host, hosting)};
    tenancy->on_ended = on_ended;
    if (!hosting->lodger)
        tenancy_end(tenancy);
}
