/* For a provider's key, OpenSSL 3.0's X509_set_pubkey searches its encoders and then its decoders, which takes 800 µs
 * at first and 260 µs after that. For an EC_KEY it takes 14 µs, so the keys are made with the older calls. */
#define OPENSSL_API_COMPAT 10101

#include "certs/authority.h"

#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "base/map.h"
#include "base/memory.h"
#include "base/random.h"

enum {
    HOUR_S = 3600,
    DAY_S = 24 * HOUR_S,
    /* Both start in the past, for clients whose clock is behind. */
    CA_BACKDATING_S = DAY_S,
    LEAF_BACKDATING_S = HOUR_S,
    CA_LIFETIME_S = 3650 * DAY_S,
    LEAF_LIFETIME_S = 30 * DAY_S,
    LEAF_REUSE_S = LEAF_LIFETIME_S / 2,
};

struct leaf {
    struct host host;
    X509 *certificate;
    time_t made;
};

struct authority {
    EVP_PKEY *key, *leaf_key;
    X509 *certificate;
    time_t made;
    struct buffer pem;
    struct map leaves;
    /* In order of making, so that the oldest gives way. */
    struct leaf *ring[AUTHORITY_MAX_CACHED_LEAVES];
    size_t ring_next;
};

/* In the notation of x509v3_config(5). Each list ends with a zero. */
struct extension {
    int nid;
    const char *value;
};

static const struct extension ca_extensions[] = {
    {NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
    {NID_key_usage, "critical,keyCertSign,cRLSign"},
    {NID_subject_key_identifier, "hash"},
    {0},
};

static const struct extension leaf_extensions[] = {
    {NID_basic_constraints, "critical,CA:FALSE"},
    {NID_key_usage, "critical,digitalSignature"},
    {NID_ext_key_usage, "serverAuth"},
    {NID_subject_key_identifier, "hash"},
    {NID_authority_key_identifier, "keyid:always"},
    {0},
};

static void certificate_free(X509 **certificate)
{
    X509_free(*certificate);
}

static EVP_PKEY *key_new(void)
{
    EVP_PKEY *key = memory_require(EVP_PKEY_new());
    EC_KEY *pair = EC_KEY_new_by_curve_name(NID_X9_62_prime256v1);
    if (pair && EC_KEY_generate_key(pair) && EVP_PKEY_assign_EC_KEY(key, pair))
        return key;
    EC_KEY_free(pair);
    EVP_PKEY_free(key);
    return NULL;
}

static bool add_to_subject(X509 *certificate, int nid, const char *text)
{
    return X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), nid, MBSTRING_ASC, (const uint8_t *)text, -1,
                                      -1, 0);
}

static bool set_basics(X509 *certificate, EVP_PKEY *key, time_t start, time_t end)
{
    uint64_t serial;
    random_fill(&serial, sizeof serial);
    return X509_set_version(certificate, X509_VERSION_3) &&
           ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial | 1) &&
           ASN1_TIME_set(X509_getm_notBefore(certificate), start) &&
           ASN1_TIME_set(X509_getm_notAfter(certificate), end) && X509_set_pubkey(certificate, key) &&
           add_to_subject(certificate, NID_organizationName, "lychgate");
}

static bool add_extension(X509 *certificate, X509 *issuer, struct extension wanted)
{
    X509V3_CTX context;
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    X509_EXTENSION *extension = X509V3_EXT_nconf_nid(NULL, &context, wanted.nid, wanted.value);
    bool is_added = extension && X509_add_ext(certificate, extension, -1);
    X509_EXTENSION_free(extension);
    return is_added;
}

static bool issue(const struct authority *authority, X509 *certificate, const struct extension *extensions)
{
    for (; extensions->nid; extensions++)
        if (!add_extension(certificate, authority->certificate, *extensions))
            return false;
    return X509_set_issuer_name(certificate, X509_get_subject_name(authority->certificate)) &&
           X509_sign(certificate, authority->key, EVP_sha256());
}

static bool append_pem(struct buffer *out, X509 *certificate)
{
    BIO *memory = memory_require(BIO_new(BIO_s_mem()));
    bool is_written = PEM_write_bio_X509(memory, certificate);
    char *text = NULL;
    size_t length = BIO_get_mem_data(memory, &text);
    buffer_append(out, (struct span){text, length});
    BIO_free(memory);
    return is_written;
}

bool authority_new(uint64_t now_us, struct authority **out, struct error *error)
{
    struct authority *authority = memory_new(sizeof *authority);
    authority->made = (time_t)(now_us / 1000000);
    authority->key = key_new();
    authority->leaf_key = key_new();
    X509 *certificate = authority->certificate = memory_require(X509_new());
    if (authority->key && authority->leaf_key &&
        set_basics(certificate, authority->key, authority->made - CA_BACKDATING_S, authority->made + CA_LIFETIME_S) &&
        add_to_subject(certificate, NID_commonName, "lychgate task CA") &&
        issue(authority, certificate, ca_extensions) && append_pem(&authority->pem, certificate)) {
        *out = authority;
        return true;
    }
    authority_free(&authority);
    char reason[256];
    ERR_error_string_n(ERR_get_error(), reason, sizeof reason);
    return error_set(error, "check that this OpenSSL offers ECDSA with P-256 and SHA-256",
                     "cannot make the task's certificate authority: %s", reason);
}

struct span authority_pem(const struct authority *authority)
{
    return buffer_view(&authority->pem);
}

EVP_PKEY *authority_leaf_key(const struct authority *authority)
{
    return authority->leaf_key;
}

static time_t within_ca_lifetime(const struct authority *authority, time_t time)
{
    time_t start = authority->made - CA_BACKDATING_S, end = authority->made + CA_LIFETIME_S;
    return time < start ? start : time > end ? end : time;
}

static X509 *leaf_certificate_new(const struct authority *authority, const struct host *host, time_t now)
{
    /* A parsed host holds no comma, so it cannot add a second name. */
    char name[sizeof "DNS:" + HOST_MAX_BYTES];
    snprintf(name, sizeof name, "%s:%s", host->is_address ? "IP" : "DNS", host->text);

    CLEANUP(certificate_free) X509 *certificate = memory_require(X509_new());
    bool is_made = set_basics(certificate, authority->leaf_key, within_ca_lifetime(authority, now - LEAF_BACKDATING_S),
                              within_ca_lifetime(authority, now + LEAF_LIFETIME_S)) &&
                   (host->len > ub_common_name || add_to_subject(certificate, NID_commonName, host->text)) &&
                   add_extension(certificate, authority->certificate, (struct extension){NID_subject_alt_name, name}) &&
                   issue(authority, certificate, leaf_extensions);
    return is_made && X509_up_ref(certificate) ? certificate : NULL;
}

static void leaf_free(struct leaf **leaf)
{
    if (*leaf)
        X509_free((*leaf)->certificate);
    memory_free(leaf);
}

static struct leaf *cache_add(struct authority *authority, const struct host *host)
{
    struct leaf **slot = &authority->ring[authority->ring_next++ % COUNT(authority->ring)];
    if (*slot)
        map_remove(&authority->leaves, host_view(&(*slot)->host));
    leaf_free(slot);
    *slot = memory_new(sizeof **slot);
    (*slot)->host = *host;
    map_put(&authority->leaves, host_view(&(*slot)->host), *slot);
    return *slot;
}

X509 *authority_leaf(struct authority *authority, const struct host *host, uint64_t now_us)
{
    time_t now = (time_t)(now_us / 1000000);
    struct leaf *leaf = map_get(&authority->leaves, host_view(host));
    if (!leaf)
        leaf = cache_add(authority, host);
    if (!leaf->certificate || now < leaf->made || now - leaf->made > LEAF_REUSE_S) {
        X509_free(leaf->certificate);
        leaf->certificate = leaf_certificate_new(authority, host, now);
        leaf->made = now;
    }
    return leaf->certificate;
}

void authority_free(struct authority **authority)
{
    struct authority *old = *authority;
    if (!old)
        return;
    for (size_t i = 0; i < COUNT(old->ring); i++)
        leaf_free(&old->ring[i]);
    map_free(&old->leaves);
    buffer_free(&old->pem);
    X509_free(old->certificate);
    EVP_PKEY_free(old->key);
    EVP_PKEY_free(old->leaf_key);
    memory_free(authority);
}
