#include "gateway/proxy/transparent.h"

#include <unistd.h>

#include "gateway/proxy/client.h"
#include "gateway/proxy/dns.h"
#include "gateway/proxy/noticeboard.h"

void transparent_accept(void *context, int fd, const union endpoint *peer)
{
    struct proxy *proxy = context;
    union endpoint local = {0};
    getsockname(fd, &local.any, &(socklen_t){sizeof local});
    struct address address = endpoint_address(&local);
    struct host host = names_find(proxy->names, &address);
    struct client client = client_make(proxy, &host, endpoint_port(&local));
    client.socket = (struct sender_socket){IPPROTO_TCP, endpoint_port(peer), client.port, address};
    if (proxy->has_ended)
        close(fd);
    else if (client.port == DNS_PORT &&
             decide_connection(proxy->policy, &client.host, client.port, &(struct verdict){0}) == TREATMENT_DENY)
        dns_serve_connection(proxy, fd, &client.socket);
    else if (client.port == scheme_default_port(SCHEME_HTTP) && noticeboard_is_at(proxy, &client.host))
        noticeboard_serve(&client, fd);
    else
        client_serve(&client, stream_new(&proxy->loop, fd, NULL, NULL));
}
