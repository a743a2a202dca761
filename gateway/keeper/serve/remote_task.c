#include "gateway/keeper/serve/remote_task.h"

#include <unistd.h>

#include "gateway/keeper/remote/remote_front.h"
#include "gateway/keeper/serve/inventory.h"
#include "gateway/keeper/serve/slot.h"

/* It lives in the slot's arena. */
struct remote_task {
    struct slot *slot;
    struct visitor *visitor;
    struct remote_front *remote;
    struct gateway_files files; /* of the edition that its policy is from */
};

static const struct policy_input *find_policy(void *context, const char *name, struct error *error)
{
    struct remote_task *self = context;
    struct slot *slot = self->slot;
    if (!slot_choose_policy(slot, name, error))
        return NULL;
    const struct edition *edition = slot->server->edition;
    bool may_read_all = slot->claim.uid == 0 || slot->claim.uid == geteuid();
    self->files = inventory_copy(may_read_all ? &edition->files : &edition->shown_files, &slot->arena);
    return &slot->first->input;
}

static bool open_task(void *context, const char *policy, const struct gateway_request *request, struct front *front,
                      struct error *error)
{
    struct application application = {policy,          request->name, request->denials,
                                      request->labels, request->argv, request->environment};
    return slot_open(((struct remote_task *)context)->slot, &application, front, error) == STATUS_OK;
}

static const struct gateway_files *list_files(void *context)
{
    return &((struct remote_task *)context)->files;
}

static bool launch(void *context, struct error *error)
{
    return slot_launch(((struct remote_task *)context)->slot, error);
}

static bool may_order(void *context, enum steering_verb verb)
{
    const struct slot *slot = ((struct remote_task *)context)->slot;
    struct api_client client;
    return claim_resolve(slot->server->edition, &slot->claim, &client) && client_may_order(&client, verb);
}

static void on_left(void *context)
{
    slot_end(((struct remote_task *)context)->slot);
}

static void on_ended(void *context, const struct outcome *outcome)
{
    struct remote_task *self = context;
    remote_front_close(&self->remote, outcome);
    visitor_dismiss(&self->visitor);
}

static void turn_away(struct visitor *visitor, const struct error *error)
{
    /* Nothing has been written yet, so there is room. */
    parcel_send_error(visitor->fd, PROXY_FAILED, error);
    visitor_dismiss(&visitor);
}

void remote_task_begin(void *context, struct visitor *visitor)
{
    static const struct remote_front_host host = {find_policy, open_task, list_files, launch, may_order, on_left};
    struct server *server = context;
    struct slot *slot;
    struct error error;
    if (slot_new(server, visitor->fd, SPAN(""), &slot, &error) != STATUS_OK) {
        turn_away(visitor, &error);
        return;
    }
    visitor_exempt(visitor);
    struct remote_task *self = slot->context = arena_alloc(&slot->arena, 1, sizeof *self);
    *self =
        (struct remote_task){slot, visitor, .remote = remote_front_new(server->loop.events, visitor->fd, &host, self)};
    slot->on_ended = on_ended;
    if (!self->remote)
        slot_end(slot);
}
