#include "gateway/proxy/main.h"

#include <malloc.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "gateway/net/dialer.h"
#include "gateway/net/tls_context.h"
#include "gateway/proxy/amendments.h"
#include "gateway/proxy/confine.h"
#include "gateway/proxy/front_link.h"
#include "gateway/proxy/keeper_link.h"

enum {
    MIN_DESCRIPTORS = 32, /* with fewer, its own could leave none for a first client, which would wait for ever */
    MAX_DESCRIPTORS = 16384,
    MAX_HEAP_BYTES = 1 << 30,
    HEAP_BLOCK_MAX_BYTES = 8 << 20,
    HEAP_SLACK_BYTES = 4 << 20,
    LAST_TURNS = 4, /* enough to read the request of a connection that has been accepted */
    DRAIN_TICK_MS = 250,
    DRAIN_MAX_TICKS = 40,
};

static void tune_process(struct proxy *proxy)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max < MAX_DESCRIPTORS ? files.rlim_max : MAX_DESCRIPTORS;
    setrlimit(RLIMIT_NOFILE, &files);
    proxy->max_descriptors = files.rlim_cur;
#ifndef SANITIZED
    /* Each connection and stream is bounded, but a workload could open enough of them to starve the host. */
    setrlimit(RLIMIT_DATA, &(struct rlimit){MAX_HEAP_BYTES, MAX_HEAP_BYTES});
#endif
    /* Streams free their buffers whenever they run empty, which must not cost a system call and fresh pages. */
    mallopt(M_MMAP_THRESHOLD, HEAP_BLOCK_MAX_BYTES);
    mallopt(M_TRIM_THRESHOLD, HEAP_SLACK_BYTES);
}

static struct event_base *new_event_base(void)
{
    struct event_config *config = memory_require(event_config_new());
    event_config_set_flag(config, EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_IGNORE_ENV);
    struct event_base *events = event_base_new_with_config(config);
    event_config_free(config);
    return memory_require(events);
}

static bool receive_task(struct proxy *proxy, int keeper, struct arena *arena, struct proxy_start *start,
                         struct error *error)
{
    CLEANUP(parcel_free) struct parcel link = {0}, parcel = {0};
    if (parcel_receive(keeper, 0, &link) != PARCEL_READY ||
        parcel_receive(keeper, PROXY_MAX_PARCEL_BYTES, &parcel) != PARCEL_READY)
        _exit(EXIT_LYCHGATE_FAILED); /* the keeper has given up, and says why */
    proxy_start_unpack(&parcel, arena, start);
    start->front = parcel_take_fd(&link);
    struct policy_input input = policy_input_from_parcel(&parcel, arena);
    if (link.type != PROXY_LINK || start->front < 0 || parcel.type != PROXY_START || !parcel_read_whole(&parcel))
        return error_set(error, "start tasks with `lychgate run`", "the proxy was not given a task");
    if (proxy->max_descriptors < MIN_DESCRIPTORS)
        return error_set(error, "raise the limit with `ulimit -n`", "the proxy needs a limit of at least %d open files",
                         MIN_DESCRIPTORS);
    if (!policy_load(&input, &proxy->policy, error))
        return false;

    proxy->first_policy = proxy->policy;
    proxy->served_policy = start->served_policy;
    proxy->approvals.serial = start->serial;
    proxy->amendments = amendments_new(proxy, &input);
    proxy->keyring = keyring_new(proxy->policy);
    for (size_t i = 0; i < start->credential_count; i++) {
        if (start->credentials[i].is_present)
            keyring_set(proxy->keyring, i, start->credentials[i].placeholder, &start->credentials[i].lease);
        lease_free(&start->credentials[i].lease);
    }
    proxy->shares = shares_new(proxy->policy, keeper);
    proxy->limits = limits_new(proxy->policy, proxy->shares);
    proxy->names = names_new(&proxy->policy->sandbox.addresses);
    journal_init(&proxy->journal, &proxy->loop, start, keeper, proxy->policy->sandbox.limits[LIMIT_AUDIT]);
    return true;
}

/* This is the last that the proxy reads of the host's configuration. */
static bool set_up_upstream(struct proxy *proxy, const struct proxy_start *start, struct arena *arena,
                            struct error *error)
{
    proxy->dialer.loop = &proxy->loop;
    proxy->pool = pool_new(&proxy->dialer);
    return dialer_set_up(&proxy->dialer, &proxy->policy->upstream.names, &start->upstream,
                         confine_allows_reading() ? ROOTS_ON_DEMAND : ROOTS_AT_ONCE, arena, error);
}

static bool announce_ready(const struct proxy *proxy, int keeper, struct error *error)
{
    CLEANUP(parcel_free) struct parcel parcel = {.type = PROXY_READY};
    parcel_add_bytes(&parcel, authority_pem(proxy->authority));
    return parcel_send(keeper, &parcel, error);
}

static uint64_t bytes_on_their_way(const struct journal *journal)
{
    uint64_t total = journal->usage.sent_bytes;
    const struct account *account;
    LIST_FOREACH (account, &journal->accounts, in_journal)
        total += account->sent_bytes;
    return total;
}

static void on_tick(UNUSED int fd, UNUSED short what, void *context)
{
    *(bool *)context = true;
}

/* Empties the listeners' queues. A client that goes on connecting gets no more in than a full queue holds. */
static void take_in_queued(struct loop *loop)
{
    for (int turn = 0, last_turn = LAST_TURNS; turn <= last_turn; turn++) {
        uint64_t accepted_count = loop->accepted_count;
        event_base_loop(loop->events, EVLOOP_NONBLOCK | EVLOOP_ONCE);
        if (loop->accepted_count != accepted_count && turn <= SOMAXCONN)
            last_turn = turn + LAST_TURNS;
    }
}

/* What a sandbox's workload sent last may still be in the kernel's buffers or ours. Takes in what has come already,
 * and waits while that moves. A client that is still alive can begin nothing meanwhile. */
static void drain(struct proxy *proxy)
{
    bool has_ticked = false;
    struct event *tick = loop_timer_new(&proxy->loop, on_tick, &has_ticked);
    take_in_queued(&proxy->loop);
    proxy->has_ended = true;
    while (shares_are_awaited(proxy->shares))
        event_base_loop(proxy->loop.events, EVLOOP_ONCE);
    uint64_t sent_bytes = UINT64_MAX;
    for (int i = 0;
         i < DRAIN_MAX_TICKS && (sent_bytes != bytes_on_their_way(&proxy->journal) || proxy->loop.blocked_streams);
         i++) {
        sent_bytes = bytes_on_their_way(&proxy->journal);
        loop_run_after(tick, DRAIN_TICK_MS);
        for (has_ticked = false; !has_ticked && (proxy->journal.account_count || proxy->loop.blocked_streams);)
            event_base_loop(proxy->loop.events, EVLOOP_ONCE);
    }
    event_free(tick);
}

static bool finish(struct proxy *proxy, struct error *error)
{
    struct journal *journal = &proxy->journal;
    passages_settle(proxy);
    while (!LIST_EMPTY(&journal->accounts))
        journal_close(journal, LIST_FIRST(&journal->accounts), "the task ended");
    journal_flush(journal);
    CLEANUP(parcel_free) struct parcel parcel = {.type = PROXY_USAGE};
    proxy_usage_pack(&parcel, &journal->usage);
    return parcel_send(journal->keeper, &parcel, error);
}

/* Nothing more is served, nor does a program start, while the keeper has the workload killed. */
static _Noreturn void stop(struct journal *journal, enum reason reason)
{
    struct proxy *proxy = CONTAINER_OF(journal, struct proxy, journal);
    struct parcel parcel = {.type = PROXY_STOP};
    struct error error;
    journal->stop = NULL;
    journal_flush(journal);
    parcel_add_number(&parcel, reason);
    if (parcel_send(journal->keeper, &parcel, &error))
        front_link_await_end(proxy);
    _exit(finish(proxy, &error) ? 0 : EXIT_LYCHGATE_FAILED);
}

int proxy_main(int keeper)
{
    struct proxy proxy = {0};
    struct arena arena = {0};
    struct proxy_start start;
    struct error error;
    tune_process(&proxy);
    proxy.loop.events = new_event_base();

    /* The slowest part needs no task, so it comes first, while the keeper and the shim do theirs. */
    tls_start_lightly();
    if (!authority_new(clock_wall_us(), &proxy.authority, &error) ||
        !receive_task(&proxy, keeper, &arena, &start, &error) || !set_up_upstream(&proxy, &start, &arena, &error) ||
        !leases_new(&proxy, &proxy.leases, &error) || !confine_self(start.log, &error) ||
        !announce_ready(&proxy, keeper, &error))
        journal_give_up(keeper, &error);

    proxy.journal.policy = &proxy.policy;
    proxy.journal.stop = stop;
    keeper_link_listen(&proxy, keeper);
    front_link_listen(&proxy, &start, &arena);
    loop_tidy_when_quiet(&proxy.loop);
    event_base_dispatch(proxy.loop.events);

    /* The clients of a door or an attachment outlive the task, and are cut off with it. */
    if (!proxy.loop.cuts_streams_at_exit)
        drain(&proxy);
    /* Nothing is freed, and no exit handler runs: a confined process could not serve a leak checker's. */
    _exit(finish(&proxy, &error) ? 0 : EXIT_LYCHGATE_FAILED);
}
