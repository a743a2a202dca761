/* The control API of a shared gateway. Each call gets one answer, a stranger learns nothing, and a client neither sees
 * nor steers another's task, nor widens its own. */
#include "tests/fuzz/control/gateway.h"
#include "tests/fuzz/fuzz.h"

#define AS_ALICE "Bearer A1|"
#define AS_BOB "bearer  B2|"
#define AS_ADMIN "Bearer Z9|"
#define START AS_ALICE "POST /v1/tasks {\"policy\":\"alice\"}\n"
#define GRANT " /v1/tasks/t1/grants {\"rule\":\"b.test\",\"for\":\"5m\"}\n"

/* Each line is a call: "AUTHORIZATION|METHOD TARGET BODY". An input counts as accepted if its last call succeeds. */
const struct seed fuzz_seeds[] = {
    {"a_narrowed_task",
     ACCEPTED(AS_BOB "POST /v1/tasks {\"policy\":\"bob\",\"ttl\":\"1h\",\"deny\":[\"DELETE a.test/b/**\"],"
                     "\"labels\":{\"a\":\"b\"},\"name\":\"n\"}\n" AS_BOB "GET /v1/tasks/%6e")},
    {"a_widened_task", REFUSED(AS_ALICE "POST /v1/tasks {\"policy\":\"alice\",\"allow\":[\"b.test\"]}")},
    {"anothers_policy", REFUSED(AS_BOB "POST /v1/tasks {\"policy\":\"alice\"}")},
    {"one_task_too_many", REFUSED(START START START)},
    {"a_renewal", ACCEPTED(START AS_ALICE "PATCH /v1/tasks/t1 {\"ttl\":\"2h\"}")},
    {"too_long_a_renewal", REFUSED(START AS_ALICE "PATCH /v1/tasks/t1 {\"ttl\":\"3h\"}")},
    {"a_stop", ACCEPTED(START AS_BOB "GET /v1/tasks\n" AS_ALICE "DELETE /v1/tasks/t1")},
    {"anothers_task", REFUSED(START AS_BOB "GET /v1/tasks/t1\n" AS_BOB "DELETE /v1/tasks/t1")},
    {"an_admins_grant", ACCEPTED(START AS_ALICE "DELETE" GRANT AS_ADMIN "POST" GRANT)},
    {"a_clients_grant", REFUSED(START AS_ALICE "GET /v1/tasks/t1/grants\n" AS_ALICE "POST" GRANT)},
    {"an_approval", ACCEPTED(START AS_BOB "GET /v1/approvals\n" AS_ALICE "GET /v1/tasks/t1/approvals\n" AS_ALICE
                                          "DELETE /v1/approvals/1000001\n" AS_ADMIN "POST /v1/approvals/1000002")},
    {"events", ACCEPTED(AS_BOB "GET /v1/events\n" AS_ALICE "GET /v1/events?task=t1\n" START AS_ADMIN "GET /metrics")},
    {"a_stranger", REFUSED(START "|GET /healthz\nBasic A1|GET /v1/tasks\nBearer a|HEAD /\x1b")},
};
const size_t fuzz_seed_count = COUNT(fuzz_seeds);

enum { MAX_CALLS = 16 };

/* A client's end of one call. */
struct caller_leg {
    struct leg leg;
    enum client client;
    struct http_head request;
    unsigned status;
    struct buffer body;
    bool is_json, is_ended, is_closed;
};

static struct caller_leg *own(struct leg *leg)
{
    struct caller_leg *self = CONTAINER_OF(leg, struct caller_leg, leg);
    REQUIRE(!self->is_closed);
    return self;
}

static void take_head(struct leg *leg, const struct http_head *head)
{
    struct caller_leg *self = own(leg);
    REQUIRE(!self->status);
    self->status = head->status;
    self->is_json = span_equal(http_fields_value(&head->fields, SPAN("Content-Type")), SPAN("application/json"));
}

static bool take_data(struct leg *leg, struct span bytes)
{
    buffer_append(&own(leg)->body, bytes);
    return true;
}

static void take_end(struct leg *leg, UNUSED const struct http_fields *trailers)
{
    own(leg)->is_ended = true;
}

static void take_close(struct leg *leg, UNUSED enum ending cut)
{
    own(leg)->is_closed = true;
}

static enum client find_client(struct span authorization)
{
    enum client client = 0;
    while (client < STRANGER && !span_contains(authorization, span_view_string(client_tokens[client])))
        client++;
    return client;
}

static void make_call(struct api *api, struct span line, unsigned chance, struct caller_leg *self)
{
    static const struct leg_ops ops = {take_head, take_data, take_end, .close = take_close};
    struct span authorization;
    span_split(line, '|', &authorization, &line);
    *self = (struct caller_leg){.leg.ops = &ops, .client = find_client(authorization)};
    span_split(line, ' ', &self->request.method, &line);
    span_split(line, ' ', &self->request.target, &line);
    http_fields_add(&self->request.fields, &self->leg.arena, SPAN("Authorization"), authorization);

    struct visitor visitor = {.fd = -1};
    api_serve(api, &visitor, &self->leg);
    self->leg.listener->head(self->leg.owner, &self->request);
    for (struct pieces body = pieces_cut(line, chance); pieces_next(&body);)
        self->leg.listener->data(self->leg.owner, body.piece);
    self->leg.listener->end(self->leg.owner, &(struct http_fields){0});
    gateway_settle(self->client);
    REQUIRE(self->status);
}

/* A task's description and its records name its client as `user`, and so may a label. */
static bool shows_task_of(struct span answer, enum client client)
{
    CLEANUP(buffer_free) struct buffer member = {0};
    buffer_printf(&member, ",\"user\":\"%s\",\"p", client_names[client]);
    return span_contains(answer, buffer_view(&member));
}

static void check_answer(const struct caller_leg *self, struct span input)
{
    struct span body = buffer_view(&self->body);
    REQUIRE(self->is_ended && self->is_closed);
    require_printable_lines(body);
    json_auto_t *json = json_loadb(body.ptr, body.len, JSON_ALLOW_NUL, NULL);
    REQUIRE(!self->is_json || json_is_object(json) || span_equal(self->request.method, SPAN("HEAD")));
    REQUIRE(self->client != STRANGER || self->status == STATUS_UNAUTHORIZED ||
            span_starts_with(self->request.target, SPAN("/healthz")));
    if (self->client < ADMIN && !span_contains(input, SPAN("user")))
        REQUIRE(!shows_task_of(body, self->client == ALICE ? BOB : ALICE));
}

bool fuzz_one(struct span input, unsigned chance)
{
    struct caller_leg calls[MAX_CALLS];
    size_t count = 0;
    struct api *api = gateway_open();
    for (struct span rest = input, line; count < MAX_CALLS && span_next(&rest, '\n', &line);)
        make_call(api, line, chance, &calls[count++]);
    gateway_close();
    for (struct caller_leg *call = calls; call < calls + count; call++) {
        check_answer(call, input);
        buffer_free(&call->body);
        arena_free(&call->leg.arena);
    }
    return count && calls[count - 1].status / 100 == 2;
}
