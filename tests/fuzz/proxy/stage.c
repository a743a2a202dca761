#include "tests/fuzz/proxy/stage.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "gateway/net/listener.h"
#include "gateway/net/tls_context.h"
#include "gateway/proxy/client.h"
#include "gateway/proxy/dns.h"
#include "gateway/proxy/door.h"
#include "tests/fuzz/fuzz.h"

static const char policy_text[] =
    "allow:\n"
    "- GET,HEAD,POST,PUT,WS http://localhost\n"
    "- GET,HEAD,POST,PUT,WS http://localhost:81\n"
    "- GET,HEAD,POST,PUT,WS a.test\n"
    "- tcp://localhost:82\n"
    "- passthrough://localhost:83\n"
    "- {rule: 'POST http://localhost/mcp', mcp: {tools: [read_*]}}\n"
    "- {rule: 'POST http://localhost/model', budget: {tokens: 1000T}}\n"
    "- {rule: 'POST http://localhost/r.git/**', git: {push: [refs/heads/a]}}\n"
    "- {rule: 'POST http://localhost/graphql', graphql: {operations: [mutation], repository: a/b}}\n"
    "deny: ['*/private/**', 'localhost/private/**']\n"
    "credentials: {key: {secret: {env: KEY}, scope: ['GET,POST,WS http://localhost/**']}}\n";

struct dial {
    struct event *soon;
    struct destination destination;
    const struct dial_listener *listener;
    void *owner;
};

/* The stand-ins have no argument through which to find it. */
static struct stage {
    struct proxy proxy;
    struct scene *scene;
    int log, idle_event_count;
    void (*accept_at_door)(void *context, int fd, const union endpoint *peer);
} stage;

/* Gives the proxy's end. */
static int connect_party(struct party *party)
{
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) == 0);
    party->fd = ends[0];
    return ends[1];
}

STAND_IN(void, dial_cancel)(struct dial **dial)
{
    if (*dial)
        event_free((*dial)->soon);
    memory_free(dial);
}

/* No server speaks TLS, whatever the destination says. */
static void on_dial(UNUSED int fd, UNUSED short what, void *context)
{
    struct dial dial = *(struct dial *)context;
    stand_in_dial_cancel(&(struct dial *){context});
    loop_before_output(&stage.proxy.loop);
    if (stage.scene->server_count == STAGE_MAX_SERVERS) {
        struct error error = {.cause = "no server is left"};
        dial.listener->failed(dial.owner, &(struct leg_failure){LEG_BROKEN, ENDING_RESET, &error, NULL});
        return;
    }
    struct party *server = &stage.scene->servers[stage.scene->server_count++];
    server->host = dial.destination.host;
    server->port = dial.destination.port;
    struct stream *stream = stream_new(&stage.proxy.loop, connect_party(server), NULL, NULL);
    dial.listener->connected(dial.owner, stream, &(struct address){0});
}

STAND_IN(struct dial *, dial_start)
(const struct dialer *dialer, const struct destination *destination, UNUSED SSL_SESSION **session,
 const struct dial_listener *listener, void *owner)
{
    struct dial *dial = memory_new(sizeof *dial);
    *dial = (struct dial){loop_timer_new(dialer->loop, on_dial, dial), *destination, listener, owner};
    loop_run_soon(dial->soon);
    return dial;
}

STAND_IN(struct listener *, listener_start)
(UNUSED struct loop *loop, UNUSED int fd, void (*accepted)(void *, int, const union endpoint *), UNUSED void *context)
{
    stage.accept_at_door = accepted;
    return NULL;
}

static int count_events(void)
{
    return event_base_get_num_events(stage.proxy.loop.events, EVENT_BASE_COUNT_ADDED);
}

static void set_up(struct proxy *proxy)
{
    int keeper[2];
    struct error error;
    signal(SIGPIPE, SIG_IGN);
    stage.log = memfd_create("log", MFD_CLOEXEC);
    REQUIRE(fcntl(stage.log, F_SETFL, O_APPEND) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, keeper) == 0);
    proxy->loop.events = memory_require(event_base_new());
    proxy->keyring = keyring_new(policy_kept(&proxy->policy, policy_text));
    proxy->first_policy = proxy->policy;
    CLEANUP(lease_free) struct lease lease = {{secret_new(SPAN(STAGE_SECRET))}, LEASE_NEVER, LEASE_NEVER};
    keyring_set(proxy->keyring, 0, SPAN("PH"), &lease);
    proxy->shares = shares_new(proxy->policy, keeper[0]);
    proxy->limits = limits_new(proxy->policy, proxy->shares);
    proxy->names = names_new(&proxy->policy->sandbox.addresses);
    proxy->tls_server = tls_server_context_new();
    proxy->max_descriptors = FD_SETSIZE;
    proxy->dialer.loop = &proxy->loop;
    proxy->pool = pool_new(&proxy->dialer);
    journal_init(&proxy->journal, &proxy->loop, &(struct proxy_start){.task = "t", .log = stage.log, .front = -1},
                 keeper[0], POLICY_NO_LIMIT);
    proxy->journal.policy = &proxy->policy;
    struct sandbox_door door = {.listener = -1, .token = SPAN(STAGE_TOKEN), .port = 1};
    REQUIRE(authority_new(clock_wall_us(), &proxy->authority, &error) && leases_new(proxy, &proxy->leases, &error) &&
            host_parse(SPAN("door"), &door.host, &error) && door_open(proxy, &door, &error));
    stage.idle_event_count = count_events();
}

void scene_begin(struct scene *scene, uint16_t port)
{
    struct proxy *proxy = &stage.proxy;
    if (!proxy->policy)
        set_up(proxy);
    stage.scene = scene;
    int fd = connect_party(&scene->client);
    struct host host;
    REQUIRE(host_parse(SPAN("localhost"), &host, &(struct error){0}));
    struct client client = client_make(proxy, &host, port);
    if (port == DNS_PORT)
        dns_serve_connection(proxy, fd, &client.socket);
    else if (port)
        client_serve(&client, stream_new(&proxy->loop, fd, NULL, NULL));
    else
        stage.accept_at_door(proxy->door, fd, &(union endpoint){0});
}

/* A compressed response may stand for gigabytes, so a party that has heard enough hangs up. */
static bool listen_to(struct party *party)
{
    enum { READ_BYTES = 4096, ENOUGH_BYTES = 512 << 10 };
    if (party->fd < 0)
        return false;
    ssize_t count = read(party->fd, buffer_reserve(&party->heard, READ_BYTES), READ_BYTES);
    buffer_commit(&party->heard, count > 0 ? (size_t)count : 0);
    if (buffer_size(&party->heard) > ENOUGH_BYTES)
        fd_close(&party->fd);
    return count > 0;
}

static void settle(struct scene *scene)
{
    for (bool has_moved = true; has_moved;) {
        event_base_loop(stage.proxy.loop.events, EVLOOP_NONBLOCK);
        has_moved = listen_to(&scene->client);
        for (size_t i = 0; i < scene->server_count; i++)
            has_moved |= listen_to(&scene->servers[i]);
    }
}

void scene_say(struct scene *scene, struct party *party, struct span bytes)
{
    UNUSED ssize_t count = send(party->fd, bytes.ptr, bytes.len, MSG_NOSIGNAL);
    settle(scene);
}

void scene_hang_up(struct scene *scene, struct party *party)
{
    fd_close(&party->fd);
    settle(scene);
}

void scene_end(struct scene *scene)
{
    struct proxy *proxy = &stage.proxy;
    scene_hang_up(scene, &scene->client);
    for (size_t i = 0; i < scene->server_count; i++)
        scene_hang_up(scene, &scene->servers[i]);
    REQUIRE(proxy->journal.account_count == 0 && LIST_EMPTY(&proxy->passages.open));
    REQUIRE(!proxy->door->stranger_count && !proxy->loop.blocked_streams && !proxy->loop.wide_windows);
    if (count_events() != stage.idle_event_count)
        event_base_dump_events(proxy->loop.events, stderr);
    REQUIRE(count_events() == stage.idle_event_count);
    REQUIRE(lseek(stage.log, 0, SEEK_SET) == 0 && fd_read_all(stage.log, SIZE_MAX, &scene->log) &&
            ftruncate(stage.log, 0) == 0);
}

void scene_free(struct scene *scene)
{
    buffer_free(&scene->client.heard);
    for (size_t i = 0; i < scene->server_count; i++)
        buffer_free(&scene->servers[i].heard);
    buffer_free(&scene->log);
}
