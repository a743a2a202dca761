#include "certs/bundle.h"

#include <unistd.h>

#include "base/file.h"

enum { BUNDLE_MAX_BYTES = 4 << 20 };

const char *const bundle_paths[] = {
    "/etc/ssl/certs/ca-certificates.crt",                /* Debian, Arch, Gentoo */
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", /* Fedora, RHEL */
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/pki/tls/cert.pem",
    "/etc/ssl/ca-bundle.pem", /* SUSE */
    "/etc/ssl/cert.pem",      /* Alpine, and many a static OpenSSL */
    NULL,
};

bool bundle_read_system(struct buffer *out, struct error *error)
{
    for (const char *const *path = bundle_paths; *path; path++)
        if (access(*path, F_OK) == 0)
            return file_read(*path, BUNDLE_MAX_BYTES, out, error);
    return true;
}
