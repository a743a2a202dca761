/* The floor: ends TLS, starts it again to a verified upstream, and copies bytes that it never looks at.
 *
 *     relay PORT CERTIFICATE UPSTREAM PROTOCOL
 *
 * Its sockets block, which saves every call that would only find nothing to do. That suits clients that read what they
 * asked for, and no others. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>

#include "tests/bench/tools/link.h"

enum { RECORD_BYTES = 16 * 1024, WRITE_BUFFER_BYTES = 256 * 1024, MAX_EVENTS = 64 };

struct relay {
    SSL_CTX *server, *client;
    const char *upstream;
    struct sockaddr_in upstream_address;
    int listener, poller;
};

static int choose_protocol(UNUSED SSL *link, const unsigned char **chosen, unsigned char *size,
                           UNUSED const unsigned char *offered, UNUSED unsigned offered_size, void *protocol)
{
    *chosen = protocol;
    *size = (unsigned char)strlen(protocol);
    return SSL_TLSEXT_ERR_OK;
}

static void watch(const struct relay *relay, int socket, SSL *link)
{
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = link};
    require(epoll_ctl(relay->poller, EPOLL_CTL_ADD, socket, &event) == 0, "watching a socket");
}

/* Records that arrive in one read leave in one write. */
static void join(const struct relay *relay, SSL *link, SSL *other)
{
    BIO *buffer = BIO_new(BIO_f_buffer());
    require(buffer && BIO_set_write_buffer_size(buffer, WRITE_BUFFER_BYTES), "making a buffer");
    SSL_set0_wbio(link, BIO_push(buffer, BIO_new_socket(SSL_get_fd(link), BIO_NOCLOSE)));
    /* Or the read that finds a session ticket would wait for data. */
    SSL_clear_mode(link, SSL_MODE_AUTO_RETRY);
    SSL_set_app_data(link, other);
    watch(relay, SSL_get_fd(link), link);
}

/* False once either side has gone. */
static bool copy(SSL *from, SSL *to)
{
    char record[RECORD_BYTES];
    do {
        int size = SSL_read(from, record, sizeof record);
        if (size > 0 ? SSL_write(to, record, size) != size : SSL_get_error(from, size) != SSL_ERROR_WANT_READ)
            return false;
    } while (SSL_has_pending(from));
    return BIO_flush(SSL_get_wbio(to)) == 1;
}

static void admit(const struct relay *relay)
{
    SSL *near = link_accept(relay->server, relay->listener);
    if (!near)
        return;
    SSL *far = link_connect(relay->client, link_dial(&relay->upstream_address), relay->upstream);
    join(relay, near, far);
    join(relay, far, near);
    /* The handshake's last read may have brought the first request too. */
    require(!SSL_has_pending(near) || copy(near, far), "relaying the first request");
}

static void turn(const struct relay *relay)
{
    struct epoll_event events[MAX_EVENTS];
    int count = epoll_wait(relay->poller, events, MAX_EVENTS, -1);
    for (int i = 0; i < count; i++) {
        SSL *link = events[i].data.ptr;
        if (!link) {
            admit(relay);
        } else if (!copy(link, SSL_get_app_data(link))) {
            link_close(SSL_get_app_data(link));
            link_close(link);
            return; /* A later event may be the other side's. The rest are reported again. */
        }
    }
}

int main(int argc, char **argv)
{
    require(argc == 5, "usage: relay PORT CERTIFICATE UPSTREAM PROTOCOL");
    signal(SIGPIPE, SIG_IGN);
    struct relay relay = {.server = link_context_new(TLS_server_method()),
                          .client = link_client_context_new(argv[4]),
                          .upstream = argv[3],
                          .upstream_address = link_resolve(argv[3], "443"),
                          .listener = socket(AF_INET, SOCK_STREAM, 0),
                          .poller = epoll_create1(0)};
    require(SSL_CTX_use_certificate_chain_file(relay.server, argv[2]) == 1 &&
                SSL_CTX_use_PrivateKey_file(relay.server, argv[2], SSL_FILETYPE_PEM) == 1,
            "loading the certificate");
    SSL_CTX_set_alpn_select_cb(relay.server, choose_protocol, argv[4]);

    struct sockaddr_in address = link_resolve("127.0.0.1", argv[1]);
    require(bind(relay.listener, (struct sockaddr *)&address, sizeof address) == 0 &&
                listen(relay.listener, SOMAXCONN) == 0,
            "listening");
    watch(&relay, relay.listener, NULL);
    for (;;)
        turn(&relay);
}
