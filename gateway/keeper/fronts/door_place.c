#include "gateway/keeper/fronts/door_place.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "base/file.h"
#include "base/memory.h"
#include "gateway/net/tls_context.h"

enum { MAX_PEM_BYTES = 64 * 1024 };

/* The parser of authorities takes no port 0. */
static bool split_port(struct span text, struct span *host, uint16_t *port)
{
    const char *colon = memrchr(text.ptr, ':', text.len);
    uint64_t number = 0;
    bool is_lone_port = span_parse_number(text, UINT16_MAX, &number);
    bool has_port = colon && (colon == strchr(text.ptr, ':') || colon[-1] == ']');
    *host = span_first(text, is_lone_port ? 0 : has_port ? (size_t)(colon - text.ptr) : text.len);
    if (has_port && !span_parse_number(span_skip(text, host->len + 1), UINT16_MAX, &number))
        return false;
    *port = (uint16_t)number;
    return true;
}

static bool is_wildcard(const struct address *address)
{
    return address_equal(address, &(struct address){0}) || (address_is_ipv4(address) && !address_to_ipv4(address));
}

bool door_place_parse(const char *listen, const char *advertise, struct door_place *out, struct error *error)
{
    struct address loopback = address_from_ipv4(INADDR_LOOPBACK);
    *out = (struct door_place){loopback, .host = host_from_address(&loopback)};
    struct span name = {0};
    if (listen && (!split_port(span_view_string(listen), &name, &out->port) ||
                   (name.len &&
                    !(host_parse(name, &out->host, error) && (out->host.is_address || host_is_localhost(&out->host))))))
        return error_set(error, "write an address of this machine and a port, such as 127.0.0.1:8080 or [::1]:0",
                         "cannot listen on \"%s\"", listen);
    if (out->host.is_address)
        out->address = out->host.address;
    if (is_wildcard(&out->address))
        out->host = host_from_address(&loopback);
    if (advertise && !host_parse(span_view_string(advertise), &out->host, error)) {
        error_set_fix(error, "give the name or address by which clients reach this machine, with no port");
        return error_wrap(error, "cannot advertise \"%s\"", advertise);
    }
    return true;
}

/* They go into a file that clients read, so a key that shared their file must stay behind. */
static struct span certificates_alone(const struct identity *identity, struct arena *arena)
{
    BIO *pem = memory_require(BIO_new(BIO_s_mem()));
    PEM_write_bio_X509(pem, identity->certificate);
    for (int i = 0; i < sk_X509_num(identity->chain); i++)
        PEM_write_bio_X509(pem, sk_X509_value(identity->chain, i));
    char *text;
    size_t size = BIO_get_mem_data(pem, &text);
    struct span copy = arena_copy(arena, (struct span){text, size});
    BIO_free(pem);
    return copy;
}

bool door_place_secure(struct door_place *place, const char *certificate_path, const char *key_path,
                       struct arena *arena, struct error *error)
{
    CLEANUP(buffer_wipe) struct buffer certificates = {0};
    CLEANUP(buffer_wipe) struct buffer key = {0};
    if (!file_read(certificate_path, MAX_PEM_BYTES, &certificates, error) ||
        !file_read(key_path, MAX_PEM_BYTES, &key, error))
        return false;
    CLEANUP(identity_free) struct identity identity = {0};
    SSL_CTX *context;
    if (!identity_load(buffer_view(&certificates), buffer_view(&key), &identity, error)) {
        error_set_fix(error,
                      "give the listener's certificate, then its issuers, and its key with no passphrase, in PEM");
        return error_wrap(error, "%s", certificate_path);
    }
    if (!tls_listener_context_new(&identity, &context, error))
        return error_wrap(error, "%s", certificate_path);
    SSL_CTX_free(context);
    place->certificates = certificates_alone(&identity, arena);
    place->key = arena_copy(arena, buffer_view(&key));
    return true;
}

bool door_place_check_name(const struct door_place *place, struct error *error)
{
    if (!place->certificates.len)
        return true;
    const struct host *host = &place->host;
    BIO *pem = memory_require(BIO_new_mem_buf(place->certificates.ptr, (int)place->certificates.len));
    X509 *own = memory_require(PEM_read_bio_X509(pem, NULL, NULL, NULL));
    int match =
        host->is_address ? X509_check_ip_asc(own, host->text, 0) : X509_check_host(own, host->text, host->len, 0, NULL);
    X509_free(own);
    BIO_free(pem);
    return match == 1 ||
           error_set(error, "advertise a name or address that it is for",
                     "clients are sent to %s, and the listener's certificate is not for that", host->text);
}
