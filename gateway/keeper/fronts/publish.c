#include "gateway/keeper/fronts/publish.h"

#include "base/file.h"
#include "gateway/net/listener.h"

static bool listen_on_loopback(uint16_t port, int *out, struct error *error)
{
    struct address loopback = address_from_ipv4(INADDR_LOOPBACK);
    return listener_bind(&loopback, &port, out, error) ||
           error_set_fix(error, "pick a free port of the host, above 1023, with HOSTPORT:PORT");
}

bool publish_listen(const struct policy_sandbox *sandbox, struct sandbox_published *out, struct error *error)
{
    if (sandbox->publish_count > SANDBOX_MAX_PUBLISHED)
        return error_set(error, "publish fewer", "%s: a task can publish at most %d ports",
                         sandbox->publish[SANDBOX_MAX_PUBLISHED].place, SANDBOX_MAX_PUBLISHED);
    for (size_t i = 0; i < sandbox->publish_count; i++) {
        const struct policy_publish *wanted = &sandbox->publish[i];
        bool is_overridden = false;
        for (size_t later = i + 1; later < sandbox->publish_count; later++)
            is_overridden |= sandbox->publish[later].host_port == wanted->host_port;
        if (is_overridden)
            continue;
        out->ports[out->count] = wanted->port;
        if (!listen_on_loopback(wanted->host_port, &out->listeners[out->count++], error))
            return error_wrap(error, "%s", wanted->place);
    }
    return true;
}

bool publish_hand_over(struct sandbox_published *published, int link, struct error *error)
{
    if (!published->count)
        return true;
    CLEANUP(parcel_free) struct parcel parcel = {0};
    sandbox_published_pack(published, &parcel);
    bool is_sent = parcel_send(link, &parcel, error);
    publish_close(published);
    return is_sent;
}

void publish_close(struct sandbox_published *published)
{
    while (published->count)
        fd_close(&published->listeners[--published->count]);
}
