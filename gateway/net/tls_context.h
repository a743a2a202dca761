/* How lychgate speaks TLS, as a client and as a server. */
#pragma once

#include <openssl/ssl.h>

#include "base/host.h"
#include "certs/identity.h"

/* For a process that makes keys long before it speaks TLS, ahead of its first use of OpenSSL. Reads the host's
 * openssl.cnf, and unless that names another, picks the random generator that needs no cipher: to fetch one cipher,
 * OpenSSL sets up all of them. */
void tls_start_lightly(void);

/* Takes `roots`. */
SSL_CTX *tls_client_context_new(X509_STORE *roots);

/* Trusts what `plain` does, and shows the certificate to a server that asks for one. */
MUST_USE bool tls_client_context_with_identity(SSL_CTX *plain, const struct identity *identity, SSL_CTX **out,
                                               struct error *error);

/* The handshake fails unless the server proves to be `host`. See `dial_start` for `session`. */
SSL *tls_client_new(SSL_CTX *context, const struct host *host, bool offers_http2, SSL_SESSION **session);

SSL_CTX *tls_server_context_new(void);

/* For a port of lychgate's own. It offers no HTTP/2, which clients would agree to and then not speak to a proxy. */
MUST_USE bool tls_listener_context_new(const struct identity *identity, SSL_CTX **out, struct error *error);

/* With no certificate here or in the context, or one that cannot be used, the handshake fails. */
SSL *tls_server_new(SSL_CTX *context, X509 *certificate, EVP_PKEY *key);

/* Whether the handshake agreed on HTTP/2. `ssl` may be NULL. */
bool tls_chose_http2(const SSL *ssl);

/* Whether the peer has ended TLS with an alert, which close_notify is too. */
bool tls_heard_alert(const SSL *ssl);
