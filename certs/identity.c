#include "certs/identity.h"

#include <openssl/err.h>
#include <openssl/pem.h>

#include "base/memory.h"
#include "certs/pem.h"

bool identity_load(struct span certificates, struct span key, struct identity *out, struct error *error)
{
    /* The empty passphrase keeps OpenSSL from asking the terminal for one. */
    BIO *pem = pem_open(key);
    out->key = PEM_read_bio_PrivateKey(pem, NULL, NULL, (void *)"");
    BIO_free(pem);

    out->chain = memory_require(sk_X509_new_null());
    if (!pem_read_certificates(certificates, out->chain, error))
        return false;
    out->certificate = sk_X509_shift(out->chain);

    bool is_pair = out->certificate && out->key && X509_check_private_key(out->certificate, out->key) == 1;
    ERR_clear_error();
    if (!out->certificate)
        return error_set(error, "give it in PEM, with its BEGIN and END lines", "there is no certificate in cert");
    if (!out->key)
        return error_set(error, "give it under key, in PEM and without a passphrase", "there is no usable private key");
    return is_pair || error_set(error, "put the client's own certificate first, and its issuers after it",
                                "the private key is not the certificate's");
}

void identity_free(struct identity *identity)
{
    X509_free(identity->certificate);
    sk_X509_pop_free(identity->chain, X509_free);
    EVP_PKEY_free(identity->key);
    *identity = (struct identity){0};
}
