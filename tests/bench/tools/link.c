#include "tests/bench/tools/link.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { TIMEOUT_S = 20, READ_BUFFER_BYTES = 256 * 1024 };

void give_up(const char *what)
{
    fprintf(stderr, "%s: failed: %s (last system error: %s)\n", program_invocation_short_name, what, strerror(errno));
    ERR_print_errors_fp(stderr);
    exit(EXIT_FAILURE);
}

SSL_CTX *link_context_new(const SSL_METHOD *method)
{
    SSL_CTX *context = SSL_CTX_new(method);
    require(context && SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) &&
                SSL_CTX_set1_groups_list(context, "X25519") &&
                SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256"),
            "setting TLS up");
    SSL_CTX_set_read_ahead(context, 1);
    SSL_CTX_set_default_read_buffer_len(context, READ_BUFFER_BYTES);
    return context;
}

SSL_CTX *link_client_context_new(const char *protocol)
{
    SSL_CTX *context = link_context_new(TLS_client_method());
    char offer[32];
    int size = snprintf(offer, sizeof offer, "%c%s", (int)strlen(protocol), protocol);
    require(size < (int)sizeof offer && SSL_CTX_set_alpn_protos(context, (unsigned char *)offer, (unsigned)size) == 0,
            "offering the protocol");
    require(SSL_CTX_set_default_verify_paths(context), "loading the roots");
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    return context;
}

struct sockaddr_in link_resolve(const char *host, const char *port)
{
    struct addrinfo hints = {.ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
    struct addrinfo *found = NULL;
    require(getaddrinfo(host, port, &hints, &found) == 0, "looking the host up");
    struct sockaddr_in address;
    memcpy(&address, found->ai_addr, sizeof address);
    freeaddrinfo(found);
    return address;
}

static int tuned(int socket)
{
    int on = 1;
    struct timeval timeout = {.tv_sec = TIMEOUT_S};
    require(setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0 &&
                setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0 &&
                setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) == 0,
            "making a socket");
    return socket;
}

int link_dial(const struct sockaddr_in *address)
{
    int fd = tuned(socket(AF_INET, SOCK_STREAM, 0));
    require(connect(fd, (const struct sockaddr *)address, sizeof *address) == 0, "connecting");
    return fd;
}

static SSL *wrap(SSL_CTX *context, int socket)
{
    SSL *link = SSL_new(context);
    require(link && SSL_set_fd(link, socket), "starting TLS");
    return link;
}

SSL *link_connect(SSL_CTX *context, int socket, const char *host)
{
    SSL *link = wrap(context, socket);
    require(SSL_set_tlsext_host_name(link, host) && SSL_set1_host(link, host) && SSL_connect(link) == 1,
            "the handshake");
    return link;
}

SSL *link_accept(SSL_CTX *context, int listener)
{
    SSL *link = wrap(context, tuned(accept(listener, NULL, NULL)));
    if (SSL_accept(link) == 1)
        return link;
    link_close(link);
    return NULL;
}

void link_close(SSL *link)
{
    int socket = SSL_get_fd(link);
    SSL_shutdown(link);
    SSL_free(link);
    close(socket);
    ERR_clear_error();
}
