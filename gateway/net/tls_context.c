#include "gateway/net/tls_context.h"

#include <openssl/err.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>

#include "base/memory.h"

#define ALPN_HTTP1 "\x08http/1.1"
#define ALPN_HTTP "\x02h2" ALPN_HTTP1

/* The setters fail only for lack of memory. */
static void require(long result)
{
    memory_require(result > 0 ? &result : NULL);
}

void tls_start_lightly(void)
{
    require(RAND_set_DRBG_type(NULL, "HASH-DRBG", NULL, NULL, "SHA256"));
    OPENSSL_init_crypto(OPENSSL_INIT_LOAD_CONFIG, NULL);
}

static SSL_CTX *new_context(const SSL_METHOD *method)
{
    SSL_CTX *context = memory_require(SSL_CTX_new(method));
    require(SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION));
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
    /* AES-128 first, as browsers have it: it is a fifth cheaper, and no weaker than the key exchange. */
    require(SSL_CTX_set_ciphersuites(context,
                                     "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256"));
    return context;
}

static int keep_session(SSL *ssl, SSL_SESSION *session)
{
    SSL_SESSION **slot = SSL_get_app_data(ssl);
    if (!slot)
        return 0;
    SSL_SESSION_free(*slot);
    *slot = session;
    return 1;
}

SSL_CTX *tls_client_context_new(X509_STORE *roots)
{
    SSL_CTX *context = new_context(TLS_client_method());
    SSL_CTX_set_cert_store(context, roots);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL);
    SSL_CTX_sess_set_new_cb(context, keep_session);
    return context;
}

/* Frees the context if it fails. */
static bool use_identity(SSL_CTX **out, const struct identity *identity, struct error *error)
{
    if (SSL_CTX_use_cert_and_key(*out, identity->certificate, identity->key, identity->chain, 1) == 1)
        return true;
    error_set(error, "have one issued with a key and a hash of today's strength", "TLS cannot use the certificate: %s",
              ERR_reason_error_string(ERR_peek_last_error()));
    ERR_clear_error();
    SSL_CTX_free(*out);
    return false;
}

bool tls_client_context_with_identity(SSL_CTX *plain, const struct identity *identity, SSL_CTX **out,
                                      struct error *error)
{
    require(X509_STORE_up_ref(SSL_CTX_get_cert_store(plain)));
    *out = tls_client_context_new(SSL_CTX_get_cert_store(plain));
    return use_identity(out, identity, error);
}

SSL *tls_client_new(SSL_CTX *context, const struct host *host, bool offers_http2, SSL_SESSION **session)
{
    SSL *ssl = memory_require(SSL_new(context));
    SSL_set_connect_state(ssl);
    X509_VERIFY_PARAM *expected = SSL_get0_param(ssl);
    X509_VERIFY_PARAM_set_hostflags(expected, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    if (host->is_address) {
        require(X509_VERIFY_PARAM_set1_ip_asc(expected, host->text));
    } else {
        require(X509_VERIFY_PARAM_set1_host(expected, host->text, host->len));
        require(SSL_set_tlsext_host_name(ssl, host->text));
    }
    struct span protocols = offers_http2 ? SPAN(ALPN_HTTP) : SPAN(ALPN_HTTP1);
    require(SSL_set_alpn_protos(ssl, (const unsigned char *)protocols.ptr, protocols.len) == 0);
    require(SSL_set_app_data(ssl, session));
    if (session && *session)
        require(SSL_set_session(ssl, *session));
    return ssl;
}

static int choose_protocol(UNUSED SSL *ssl, const unsigned char **chosen, unsigned char *chosen_size,
                           const unsigned char *offered, unsigned offered_size, UNUSED void *context)
{
    int result = SSL_select_next_proto((unsigned char **)chosen, chosen_size, (const unsigned char *)ALPN_HTTP,
                                       strlen(ALPN_HTTP), offered, offered_size);
    return result == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

SSL_CTX *tls_server_context_new(void)
{
    SSL_CTX *context = new_context(TLS_server_method());
    SSL_CTX_set_alpn_select_cb(context, choose_protocol, NULL);
    SSL_CTX_set_mode(context, SSL_MODE_NO_AUTO_CHAIN);
    SSL_CTX_set_options(context, SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_PRIORITIZE_CHACHA | SSL_OP_NO_TICKET);
    /* The client is on this machine, where resuming saves no round trip, and a ticket costs more than it saves. */
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, 0);
    return context;
}

bool tls_listener_context_new(const struct identity *identity, SSL_CTX **out, struct error *error)
{
    *out = tls_server_context_new();
    SSL_CTX_set_alpn_select_cb(*out, NULL, NULL);
    return use_identity(out, identity, error);
}

SSL *tls_server_new(SSL_CTX *context, X509 *certificate, EVP_PKEY *key)
{
    SSL *ssl = memory_require(SSL_new(context));
    SSL_set_accept_state(ssl);
    if (certificate)
        SSL_use_cert_and_key(ssl, certificate, key, NULL, 1);
    return ssl;
}

bool tls_chose_http2(const SSL *ssl)
{
    const unsigned char *name = NULL;
    unsigned size = 0;
    if (ssl)
        SSL_get0_alpn_selected(ssl, &name, &size);
    return span_equal((struct span){(const char *)name, size}, SPAN("h2"));
}

bool tls_heard_alert(const SSL *ssl)
{
    return SSL_get_shutdown(ssl) & SSL_RECEIVED_SHUTDOWN;
}
