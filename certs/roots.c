#include "certs/roots.h"

#include "base/memory.h"
#include "certs/bundle.h"
#include "certs/pem.h"

/* Each holds links that are named for the hash of a root's subject. */
#define HASHED_FOLDERS "/etc/ssl/certs:/etc/pki/ca-trust/extracted/pem/directory-hash"

const char *const roots_folders[] = {
    "/etc/ssl/certs",
    "/usr/share/ca-certificates",
    "/usr/local/share/ca-certificates",
    "/etc/ca-certificates",
    "/etc/pki/ca-trust/extracted",
    "/var/lib/ca-certificates",
    NULL,
};

static bool add_pem(X509_STORE *store, struct span pem, struct error *error)
{
    if (pem.len == 0)
        return true;
    STACK_OF(X509) *roots = memory_require(sk_X509_new_null());
    bool is_read = pem_read_certificates(pem, roots, error);
    int count = 0;
    for (int i = 0; i < sk_X509_num(roots); i++)
        count += X509_STORE_add_cert(store, sk_X509_value(roots, i));
    sk_X509_pop_free(roots, X509_free);
    const char *fix = "use certificates in PEM form; `openssl x509 -inform der -in FILE` converts a binary one";
    return is_read && (count > 0 || error_set(error, fix, "it holds no certificate"));
}

static bool add_system(X509_STORE *store, enum roots_loading loading, struct error *error)
{
    if (loading == ROOTS_ON_DEMAND)
        return X509_STORE_load_path(store, HASHED_FOLDERS) || error_set(error, NULL, "cannot use " HASHED_FOLDERS);
    CLEANUP(buffer_free) struct buffer bundle = {0};
    return bundle_read_system(&bundle, error) && add_pem(store, buffer_view(&bundle), error);
}

bool roots_load(struct span extra_pem, enum roots_loading loading, X509_STORE **out, struct error *error)
{
    X509_STORE *store = memory_require(X509_STORE_new());
    /* As in curl, a certificate that was named is trusted even if it is not self-signed. */
    X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);
    if ((add_system(store, loading, error) || error_wrap(error, "the system's roots")) &&
        (add_pem(store, extra_pem, error) || error_wrap(error, "upstream.ca"))) {
        *out = store;
        return true;
    }
    X509_STORE_free(store);
    return false;
}
