#include "gateway/net/tls_layer.h"

#include <openssl/err.h>

#include "base/memory.h"

struct tls_layer {
    SSL *ssl;
    struct buffer *wire;
    struct span unread;
    struct buffer gathered;
    struct tls_layer *outer;
    bool has_begun, is_ready, has_failed;
};

static int transport_read(BIO *bio, char *out, size_t room, size_t *count)
{
    struct tls_layer *layer = BIO_get_data(bio);
    struct span bytes = span_first(layer->unread, room);
    *count = bytes.len;
    if (bytes.len == 0) {
        BIO_set_retry_read(bio);
        return 0;
    }
    memcpy(out, bytes.ptr, bytes.len);
    layer->unread = span_skip(layer->unread, bytes.len);
    return 1;
}

static int transport_write(BIO *bio, const char *bytes, size_t size, size_t *count)
{
    struct tls_layer *layer = BIO_get_data(bio);
    if (layer->outer)
        tls_layer_write(layer->outer, (struct span){bytes, size});
    else
        buffer_append(layer->wire, (struct span){bytes, size});
    *count = size;
    return 1;
}

static long transport_control(UNUSED BIO *bio, int command, UNUSED long number, UNUSED void *pointer)
{
    return command == BIO_CTRL_FLUSH;
}

struct tls_layer *tls_layer_new(struct loop *loop, SSL *ssl, struct buffer *wire)
{
    if (!loop->tls_transport) {
        loop->tls_transport = memory_require(BIO_meth_new(BIO_TYPE_SOURCE_SINK, "stream"));
        BIO_meth_set_read_ex(loop->tls_transport, transport_read);
        BIO_meth_set_write_ex(loop->tls_transport, transport_write);
        BIO_meth_set_ctrl(loop->tls_transport, transport_control);
    }
    struct tls_layer *layer = memory_new(sizeof *layer);
    *layer = (struct tls_layer){.ssl = ssl, .wire = wire};
    BIO *bio = memory_require(BIO_new(loop->tls_transport));
    BIO_set_data(bio, layer);
    BIO_set_init(bio, 1);
    SSL_set_bio(ssl, bio, bio);
    return layer;
}

void tls_layer_nest(struct tls_layer *layer, struct tls_layer *outer)
{
    layer->outer = outer;
}

void tls_layer_free(struct tls_layer **layer)
{
    if (!*layer)
        return;
    /* Or OpenSSL would take the session for a bad one, and not resume it. */
    SSL_set_shutdown((*layer)->ssl, SSL_SENT_SHUTDOWN);
    SSL_free((*layer)->ssl);
    tls_layer_free(&(*layer)->outer);
    buffer_free(&(*layer)->gathered);
    memory_free(layer);
}

static enum tls_status read_status(struct tls_layer *layer, int result, struct error *error)
{
    int kind = SSL_get_error(layer->ssl, result);
    if (kind == SSL_ERROR_WANT_READ)
        return TLS_OPEN;
    if (kind == SSL_ERROR_ZERO_RETURN)
        return TLS_CLOSED_BY_PEER;

    long verdict = SSL_get_verify_result(layer->ssl);
    const char *reason = ERR_reason_error_string(ERR_peek_error());
    if (verdict != X509_V_OK)
        error_set(error, "if a private CA signed it, name that CA's file under upstream.ca",
                  "its certificate was not accepted: %s", X509_verify_cert_error_string(verdict));
    else
        error_set(error, NULL, "TLS failed: %s", reason ? reason : "unknown cause");
    ERR_clear_error();
    layer->has_failed = true;
    return TLS_FAILED;
}

static enum tls_status open_records(struct tls_layer *layer, struct span records, struct buffer *plain,
                                    struct error *error)
{
    layer->unread = records;
    if (!layer->is_ready) {
        ERR_clear_error();
        int result = SSL_do_handshake(layer->ssl);
        if (result != 1)
            return read_status(layer, result, error);
        layer->is_ready = true;
    }
    /* Each call has room for a whole record, so OpenSSL is left with no plain text. */
    while (layer->unread.len) {
        int count = SSL_read(layer->ssl, buffer_reserve(plain, TLS_RECORD_BYTES), TLS_RECORD_BYTES);
        if (count <= 0)
            return read_status(layer, count, error);
        buffer_commit(plain, count);
    }
    return TLS_OPEN;
}

enum tls_status tls_layer_open(struct tls_layer *layer, struct span records, struct buffer *plain, struct error *error)
{
    if (!layer->outer)
        return open_records(layer, records, plain, error);
    CLEANUP(buffer_free) struct buffer inner = {0};
    enum tls_status outer_status = layer->has_begun ? tls_layer_open(layer->outer, records, &inner, error) : TLS_OPEN;
    enum tls_status status = open_records(layer, layer->has_begun ? buffer_view(&inner) : records, plain, error);
    layer->has_begun = true;
    tls_layer_seal(layer->outer);
    return status == TLS_OPEN ? outer_status : status;
}

static void seal_records(struct tls_layer *layer, struct span plain)
{
    size_t count;
    if (plain.len && !layer->has_failed && !SSL_write_ex(layer->ssl, plain.ptr, plain.len, &count)) {
        layer->has_failed = true;
        ERR_clear_error();
    }
}

void tls_layer_write(struct tls_layer *layer, struct span plain)
{
    if (buffer_size(&layer->gathered) + plain.len < TLS_RECORD_BYTES) {
        buffer_append(&layer->gathered, plain);
        return;
    }
    /* Growing record by record would copy the earlier ones again and again. */
    buffer_reserve(layer->wire, plain.len + 2 * TLS_RECORD_BYTES);
    if (buffer_size(&layer->gathered)) {
        struct span filling = span_first(plain, TLS_RECORD_BYTES - buffer_size(&layer->gathered));
        buffer_append(&layer->gathered, filling);
        seal_records(layer, buffer_view(&layer->gathered));
        buffer_clear(&layer->gathered);
        plain = span_skip(plain, filling.len);
    }
    struct span whole_records = span_first(plain, plain.len - plain.len % TLS_RECORD_BYTES);
    seal_records(layer, whole_records);
    buffer_append(&layer->gathered, span_skip(plain, whole_records.len));
}

void tls_layer_seal(struct tls_layer *layer)
{
    seal_records(layer, buffer_view(&layer->gathered));
    buffer_free(&layer->gathered);
    if (layer->outer)
        tls_layer_seal(layer->outer);
}

void tls_layer_finish(struct tls_layer *layer)
{
    tls_layer_seal(layer);
    if (layer->is_ready && !layer->has_failed && SSL_shutdown(layer->ssl) < 0)
        ERR_clear_error();
    if (layer->outer)
        tls_layer_finish(layer->outer);
}

bool tls_layer_is_ready(const struct tls_layer *layer)
{
    return layer->is_ready;
}

SSL *tls_layer_ssl(const struct tls_layer *layer)
{
    return layer->ssl;
}
