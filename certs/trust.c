#include "certs/trust.h"

#include "certs/bundle.h"

static const char *const bundle_variables[] = {
    "SSL_CERT_FILE", /* OpenSSL, Go, Ruby, rustls-native-certs, httpx, uv */
    "CURL_CA_BUNDLE",    "GIT_SSL_CAINFO",      "REQUESTS_CA_BUNDLE",
    "PIP_CERT",          "NODE_EXTRA_CA_CERTS", "DENO_CERT",
    "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE",       "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
    "HTTPLIB2_CA_CERTS", "CONDA_SSL_VERIFY",    "NIX_SSL_CERT_FILE",
    "HEX_CACERTS_PATH",
};

struct sandbox_strings trust_variables(const char *bundle_path, struct arena *arena)
{
    const char **items = arena_alloc(arena, COUNT(bundle_variables), sizeof *items);
    for (size_t i = 0; i < COUNT(bundle_variables); i++)
        items[i] = arena_printf(arena, "%s=%s", bundle_variables[i], bundle_path).ptr;
    return (struct sandbox_strings){items, COUNT(bundle_variables)};
}

bool trust_files(const struct trust_input *input, struct arena *arena, struct sandbox_files *out, struct error *error)
{
    CLEANUP(buffer_free) struct buffer pem = {0};
    buffer_append(&pem, input->ca_pem);
    if (input->meets_real_servers) {
        buffer_append(&pem, input->extra_pem);
        buffer_append_byte(&pem, '\n');
        if (!bundle_read_system(&pem, error))
            return false;
    }
    struct span bundle = arena_copy(arena, buffer_view(&pem));

    struct sandbox_file *files = NULL;
    size_t count = 0;
    for (const char *const *path = bundle_paths; *path; path++)
        *ARENA_PUSH(arena, files, count) = (struct sandbox_file){*path, bundle};
    *out = (struct sandbox_files){files, count};
    return true;
}
