#include "gateway/credentials/jwt.h"

#include <openssl/err.h>
#include <openssl/pem.h>

#include "base/emit.h"
#include "base/encoding.h"
#include "base/memory.h"

static bool sign(struct span text, struct span private_key, struct buffer *out)
{
    BIO *pem = memory_require(BIO_new_mem_buf(private_key.ptr, (int)private_key.len));
    /* The empty passphrase keeps OpenSSL from asking the terminal for one. */
    EVP_PKEY *key = PEM_read_bio_PrivateKey(pem, NULL, NULL, (void *)"");
    EVP_MD_CTX *context = memory_require(EVP_MD_CTX_new());
    size_t size = key && EVP_PKEY_is_a(key, "RSA") ? EVP_PKEY_get_size(key) : 0;
    bool is_signed =
        size && EVP_DigestSignInit(context, NULL, EVP_sha256(), NULL, key) == 1 &&
        EVP_DigestSign(context, (uint8_t *)buffer_reserve(out, size), &size, (const uint8_t *)text.ptr, text.len) == 1;
    buffer_commit(out, is_signed ? size : 0);
    EVP_MD_CTX_free(context);
    EVP_PKEY_free(key);
    BIO_free(pem);
    ERR_clear_error();
    return is_signed;
}

bool jwt_sign(struct span claims, struct span private_key, const char *key_id, struct buffer *out, struct error *error)
{
    CLEANUP(buffer_wipe) struct buffer header = {0}, text = {0}, signature = {0};
    emit_object(&header, NULL);
    emit_string(&header, "alg", "RS256");
    emit_string(&header, "typ", "JWT");
    if (key_id)
        emit_string(&header, "kid", key_id);
    emit_object_end(&header);
    base64url_encode(&text, buffer_view(&header));
    buffer_append_byte(&text, '.');
    base64url_encode(&text, claims);
    if (!sign(buffer_view(&text), private_key, &signature))
        return error_set(error, "use the key as the service issued it, with its BEGIN and END lines",
                         "the private key is not an RSA key in PEM without a passphrase");
    buffer_append(out, buffer_view(&text));
    buffer_append_byte(out, '.');
    base64url_encode(out, buffer_view(&signature));
    return true;
}
