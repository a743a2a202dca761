#include "gateway/net/resolver.h"

#define CARES_NO_DEPRECATED /* the newer calls are not in the c-ares of Debian 12 */
#include <ares.h>
#include <arpa/nameser.h>
#include <netdb.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/map.h"
#include "base/memory.h"

enum {
    QUERY_TIMEOUT_MS = 2000,
    QUERY_TRIES = 2,
    OTHER_FAMILY_WAIT_MS = 50, /* RFC 8305, section 3 */
    MAX_TTL_SECONDS = 3600,
    HOSTS_FILE_TTL_SECONDS = 5,
    MAX_NAMES = 1024,
    PER_FAMILY = ADDRESS_LIST_MAX / 2,
};

struct watch {
    LIST_ENTRY(watch) in_resolver;
    struct event *event;
};

struct resolver {
    struct loop *loop;
    ares_channel channel;
    struct event *timer;
    LIST_HEAD(, watch) watches;
    struct map names;
    bool reads_hosts_file;
};

struct name {
    struct resolver *resolver;
    struct host host;
    struct address_list addresses;
    uint64_t expires_us;
    unsigned open_queries;
    int status;
    struct event *answer;
    LIST_HEAD(, lookup) lookups;
};

static void set_timer(struct resolver *resolver)
{
    struct timeval delay;
    if (ares_timeout(resolver->channel, NULL, &delay))
        evtimer_add(resolver->timer, &delay);
}

static void on_activity(int fd, short what, void *context)
{
    struct resolver *resolver = context;
    ares_process_fd(resolver->channel, what & EV_READ ? fd : ARES_SOCKET_BAD, what & EV_WRITE ? fd : ARES_SOCKET_BAD);
    set_timer(resolver);
}

static void on_socket_state(void *context, ares_socket_t fd, int readable, int writable)
{
    struct resolver *resolver = context;
    struct watch *watch;
    LIST_FOREACH (watch, &resolver->watches, in_resolver) {
        if (event_get_fd(watch->event) == fd) {
            LIST_REMOVE(watch, in_resolver);
            event_free(watch->event);
            free(watch);
            break;
        }
    }
    if (!readable && !writable)
        return;
    short what = (readable ? EV_READ : 0) | (writable ? EV_WRITE : 0) | EV_PERSIST;
    watch = memory_new(sizeof *watch);
    watch->event = memory_require(event_new(resolver->loop->events, fd, what, on_activity, resolver));
    event_add(watch->event, NULL);
    LIST_INSERT_HEAD(&resolver->watches, watch, in_resolver);
}

static int set_servers(ares_channel channel, const union endpoint *servers, size_t count)
{
    CLEANUP(buffer_free) struct buffer list = {0};
    for (size_t i = 0; i < count; i++) {
        struct address address = endpoint_address(&servers[i]);
        struct host host = host_from_address(&address);
        buffer_append_string(&list, i ? "," : "");
        host_append_authority(&list, &host, endpoint_port(&servers[i]));
    }
    return ares_set_servers_ports_csv(channel, buffer_view_string(&list));
}

bool resolver_new(struct loop *loop, const union endpoint *servers, size_t server_count, struct resolver **out,
                  struct error *error)
{
    struct resolver *resolver = *out = memory_new(sizeof *resolver);
    resolver->loop = loop;
    resolver->timer = loop_timer_new(loop, on_activity, resolver);
    resolver->reads_hosts_file = server_count == 0;
    struct ares_options options = {.timeout = QUERY_TIMEOUT_MS,
                                   .tries = QUERY_TRIES,
                                   .sock_state_cb = on_socket_state,
                                   .sock_state_cb_data = resolver};
    int status =
        ares_init_options(&resolver->channel, &options, ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_SOCK_STATE_CB);
    if (status == ARES_SUCCESS && server_count)
        status = set_servers(resolver->channel, servers, server_count);
    return status == ARES_SUCCESS || error_set(error, "check /etc/resolv.conf, or name a server under upstream.dns",
                                               "cannot set up DNS: %s", ares_strerror(status));
}

static void wait_for(struct name *name, struct lookup *lookup)
{
    lookup->is_waiting = true;
    LIST_INSERT_HEAD(&name->lookups, lookup, in_name);
}

static void on_answer(UNUSED int fd, UNUSED short what, void *context)
{
    struct name *name = context;
    struct address_list addresses = name->addresses;
    const char *cause = ares_strerror(name->status);
    /* A callback may start a lookup of this name, or have it evicted. */
    LIST_HEAD(, lookup) due = LIST_HEAD_INITIALIZER(due);
    bool is_partial = name->open_queries > 0; /* and so it cannot be evicted */
    for (struct lookup *lookup; (lookup = LIST_FIRST(&name->lookups));) {
        LIST_REMOVE(lookup, in_name);
        LIST_INSERT_HEAD(&due, lookup, in_name);
    }
    for (struct lookup *lookup; (lookup = LIST_FIRST(&due));) {
        bool is_news = !is_partial || !lookup->has_heard_some;
        lookup_cancel(lookup);
        lookup->has_heard_some = is_partial;
        if (is_partial)
            wait_for(name, lookup);
        if (is_news)
            lookup->done(lookup, &addresses, cause);
    }
}

static void add_address(struct name *name, const void *bytes, size_t size, int ttl_seconds)
{
    struct address address = address_from_ipv4(0);
    memcpy(address.bytes + sizeof address.bytes - size, bytes, size);
    if (name->addresses.count < ADDRESS_LIST_MAX)
        name->addresses.items[name->addresses.count++] = address;
    uint64_t expires_us = clock_steady_us() + (uint64_t)(ttl_seconds > 0 ? ttl_seconds : 0) * 1000000;
    name->expires_us = expires_us < name->expires_us ? expires_us : name->expires_us;
}

static void finish_query(struct name *name, int status)
{
    if (status != ARES_SUCCESS && (status != ARES_ENODATA || name->status == ARES_SUCCESS))
        name->status = status;
    /* The family that failed may be the only one that this host can reach. */
    if (status != ARES_SUCCESS && status != ARES_ENODATA && status != ARES_ENOTFOUND)
        name->expires_us = 0;
    if (--name->open_queries == 0)
        loop_run_soon(name->answer);
    else if (name->addresses.count)
        loop_run_after(name->answer, OTHER_FAMILY_WAIT_MS);
}

static void on_ipv4_reply(void *context, int status, UNUSED int timeouts, unsigned char *reply, int size)
{
    struct ares_addrttl records[PER_FAMILY];
    int count = PER_FAMILY;
    if (status == ARES_SUCCESS)
        status = ares_parse_a_reply(reply, size, NULL, records, &count);
    for (int i = 0; status == ARES_SUCCESS && i < count; i++)
        add_address(context, &records[i].ipaddr, sizeof records[i].ipaddr, records[i].ttl);
    finish_query(context, status);
}

static void on_ipv6_reply(void *context, int status, UNUSED int timeouts, unsigned char *reply, int size)
{
    struct ares_addr6ttl records[PER_FAMILY];
    int count = PER_FAMILY;
    if (status == ARES_SUCCESS)
        status = ares_parse_aaaa_reply(reply, size, NULL, records, &count);
    for (int i = 0; status == ARES_SUCCESS && i < count; i++)
        add_address(context, &records[i].ip6addr, sizeof records[i].ip6addr, records[i].ttl);
    finish_query(context, status);
}

static void read_hosts_file(struct name *name, int family)
{
    struct hostent *entry;
    if (ares_gethostbyname_file(name->resolver->channel, name->host.text, family, &entry) != ARES_SUCCESS)
        return;
    for (char **bytes = entry->h_addr_list; *bytes; bytes++)
        add_address(name, *bytes, entry->h_length, HOSTS_FILE_TTL_SECONDS);
    ares_free_hostent(entry);
}

static void start_queries(struct name *name)
{
    struct resolver *resolver = name->resolver;
    event_del(name->answer);
    name->addresses.count = 0;
    name->status = ARES_SUCCESS;
    name->expires_us = clock_steady_us() + (uint64_t)MAX_TTL_SECONDS * 1000000;
    if (resolver->reads_hosts_file) {
        read_hosts_file(name, AF_INET6);
        read_hosts_file(name, AF_INET);
    }
    if (name->addresses.count)
        return;
    /* ares_query adds no search domain. */
    loop_before_output(resolver->loop);
    name->open_queries = 2;
    ares_query(resolver->channel, name->host.text, ns_c_in, ns_t_aaaa, on_ipv6_reply, name);
    ares_query(resolver->channel, name->host.text, ns_c_in, ns_t_a, on_ipv4_reply, name);
    set_timer(resolver);
}

static void forget_idle_names(struct resolver *resolver)
{
    struct map kept = {0};
    struct name *name;
    for (size_t position = 0; (name = map_next(&resolver->names, &position));) {
        if (name->open_queries || !LIST_EMPTY(&name->lookups)) {
            map_put(&kept, host_view(&name->host), name);
        } else {
            event_free(name->answer);
            free(name);
        }
    }
    map_free(&resolver->names);
    resolver->names = kept;
}

static struct name *name_of(struct resolver *resolver, const struct host *host)
{
    struct name *name = map_get(&resolver->names, host_view(host));
    if (name)
        return name;
    if (resolver->names.count && resolver->names.count % MAX_NAMES == 0)
        forget_idle_names(resolver);
    name = memory_new(sizeof *name);
    *name =
        (struct name){.resolver = resolver, .host = *host, .answer = loop_timer_new(resolver->loop, on_answer, name)};
    map_put(&resolver->names, host_view(&name->host), name);
    return name;
}

void resolver_find(struct resolver *resolver, const struct host *host, struct lookup *lookup)
{
    struct name *name = name_of(resolver, host);
    if (!name->open_queries && (name->addresses.count == 0 || clock_steady_us() >= name->expires_us))
        start_queries(name);
    lookup->has_heard_some = false;
    wait_for(name, lookup);
    if (name->addresses.count || !name->open_queries)
        loop_run_soon(name->answer);
}

void lookup_cancel(struct lookup *lookup)
{
    if (lookup->is_waiting)
        LIST_REMOVE(lookup, in_name);
    lookup->is_waiting = false;
}
