/* Blocking TLS connections for the benchmark's own programs, which end at the first thing that goes wrong. */
#pragma once

#include <netinet/in.h>
#include <openssl/ssl.h>

#include "base/attributes.h"

_Noreturn void give_up(const char *what);

static inline void require(bool holds, const char *what)
{
    if (!holds)
        give_up(what);
}

/* TLS 1.3 with X25519 and AES-128-GCM, and nothing else, whatever the machine's OpenSSL prefers. */
SSL_CTX *link_context_new(const SSL_METHOD *method);

/* Trusts what SSL_CERT_FILE names, or else the system's roots. `protocol` is an ALPN name. */
SSL_CTX *link_client_context_new(const char *protocol);

struct sockaddr_in link_resolve(const char *host, const char *port);

/* The socket has no Nagle delay, and its calls time out. */
int link_dial(const struct sockaddr_in *address);

/* Takes the socket, and does the handshake with a server that must be `host`. */
SSL *link_connect(SSL_CTX *context, int socket, const char *host);

/* Takes a socket from the listener and does the handshake. NULL if the client leaves before its end. */
SSL *link_accept(SSL_CTX *context, int listener);

void link_close(SSL *link);
