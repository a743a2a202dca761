#include "certs/trust.h"

#include <openssl/evp.h>

#include "base/encoding.h"
#include "certs/bundle.h"
#include "certs/java_store.h"

#define BUNDLE_PATH "/etc/ssl/certs/ca-certificates.crt"
/* Named for the hash of the CA's subject, which is the same for every task. */
#define HASHED_CA_PATH "/etc/ssl/certs/ae137701.0"
#define JAVA_STORE_PATH "/etc/ssl/certs/java/cacerts"
#define PYTHON_FOLDER "/etc/lychgate/python"

const char *const trust_bundle_variables[] = {
    "SSL_CERT_FILE",       /* OpenSSL, Go, Ruby, rustls-native-certs, httpx, uv */
    "NODE_EXTRA_CA_CERTS", /* Bun too */
    "AWS_CA_BUNDLE",
    "CARGO_HTTP_CAINFO",
    "CONDA_SSL_VERIFY",
    "CURL_CA_BUNDLE",
    "DENO_CERT",
    "GIT_SSL_CAINFO",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
    "HTTPLIB2_CA_CERTS",
    "NIX_SSL_CERT_FILE",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    NULL,
};

static const char *const sandbox_variables[] = {
    /* A JDK that has a store of its own, perhaps one that the task downloads, can be reached in no quieter way. */
    "JAVA_TOOL_OPTIONS=-Djavax.net.ssl.trustStore=" JAVA_STORE_PATH,
    "PYTHONPATH=" PYTHON_FOLDER,
};

/* Distributions link their JDKs' stores to these. */
static const char *const java_store_paths[] = {JAVA_STORE_PATH, "/etc/pki/ca-trust/extracted/java/cacerts", NULL};

static const char *const chromium_policy_paths[] = {
    "/etc/chromium/policies/managed/lychgate.json",
    "/etc/opt/chrome/policies/managed/lychgate.json",
    "/etc/opt/chrome_for_testing/policies/managed/lychgate.json",
    NULL,
};

/* certifi reads no variable. This module is found ahead of it, and is run only by programs that import it. */
static const char certifi_module[] =
    "\"\"\"Loads the installed certifi, and points it at the roots of the lychgate sandbox.\"\"\"\n"
    "import importlib.machinery\n"
    "import importlib.util\n"
    "import sys\n"
    "\n\n"
    "def where() -> str:\n"
    "    return '" BUNDLE_PATH "'\n"
    "\n\n"
    "def contents() -> str:\n"
    "    with open(where(), encoding='ascii', errors='ignore') as bundle:\n"
    "        return bundle.read()\n"
    "\n\n"
    "others = [folder for folder in sys.path if folder != '" PYTHON_FOLDER "']\n"
    "spec = importlib.machinery.PathFinder.find_spec('certifi', others)\n"
    "if spec is None or spec.loader is None:\n"
    "    raise ModuleNotFoundError(\"No module named 'certifi'\", name='certifi')\n"
    "installed = sys.modules['certifi'] = importlib.util.module_from_spec(spec)\n"
    "spec.loader.exec_module(installed)\n"
    "for module in (installed, sys.modules.get('certifi.core', installed)):\n"
    "    vars(module).update(where=where, contents=contents)\n";

struct string_list trust_variables(struct arena *arena)
{
    const char **items = NULL;
    size_t count = 0;
    for (const char *const *name = trust_bundle_variables; *name; name++)
        *ARENA_PUSH(arena, items, count) = arena_printf(arena, "%s=" BUNDLE_PATH, *name).ptr;
    for (size_t i = 0; i < COUNT(sandbox_variables); i++)
        *ARENA_PUSH(arena, items, count) = sandbox_variables[i];
    return (struct string_list){items, count};
}

struct certificates {
    struct span *items; /* in DER */
    size_t count;
};

/* For the system's 150 roots, OpenSSL's table saves milliseconds. This call needs none of its start-up. */
static void add_decoded(struct certificates *certificates, struct span text, struct arena *arena)
{
    char *der = arena_alloc(arena, text.len, 1);
    int length = EVP_DecodeBlock((uint8_t *)der, (const uint8_t *)text.ptr, (int)text.len);
    length -= span_ends_with(text, SPAN("=")) + span_ends_with(text, SPAN("=="));
    if (length > 0)
        *ARENA_PUSH(arena, certificates->items, certificates->count) = (struct span){der, length};
}

static void add_certificates(struct certificates *certificates, struct span pem, struct arena *arena)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    for (struct span line; span_next(&pem, '\n', &line);) {
        line = span_trim(line);
        if (span_equal(line, SPAN("-----END CERTIFICATE-----")))
            add_decoded(certificates, buffer_view(&text), arena);
        if (span_ends_with(line, SPAN("-----")))
            buffer_clear(&text);
        else
            buffer_append(&text, line);
    }
}

static struct span chromium_policy(const struct certificates *certificates, struct arena *arena)
{
    CLEANUP(buffer_free) struct buffer list = {0};
    for (size_t i = 0; i < certificates->count; i++) {
        buffer_append_string(&list, i ? "\", \"" : "");
        base64_encode(&list, certificates->items[i]);
    }
    return arena_printf(arena, "{\"CACertificates\": [\"%s\"]}\n", buffer_view_string(&list));
}

struct file_list {
    struct sandbox_file *items;
    size_t count;
    struct arena *arena;
};

static void add_file(struct file_list *files, const char *path, struct span content)
{
    *ARENA_PUSH(files->arena, files->items, files->count) = (struct sandbox_file){path, content};
}

static void add_copies(struct file_list *files, const char *const *paths, struct span content)
{
    for (; *paths; paths++)
        add_file(files, *paths, content);
}

/* Leaves in `own_bytes` how much of it is not the system's. */
static bool append_bundle(const struct trust_input *input, struct buffer *out, size_t *own_bytes, struct error *error)
{
    buffer_append(out, input->ca_pem);
    if (input->meets_real_servers && input->extra_pem.len)
        buffer_printf(out, "%.*s\n", SPAN_ARG(input->extra_pem));
    *own_bytes = buffer_size(out);
    return !input->meets_real_servers || bundle_read_system(out, error);
}

bool trust_append_bundle(const struct trust_input *input, struct buffer *out, struct error *error)
{
    return append_bundle(input, out, &(size_t){0}, error);
}

bool trust_files(const struct trust_input *input, struct arena *arena, struct sandbox_files *out, struct error *error)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    size_t own_bytes;
    if (!append_bundle(input, &text, &own_bytes, error))
        return false;
    struct span bundle = arena_copy(arena, buffer_view(&text));

    struct file_list files = {.arena = arena};
    add_copies(&files, bundle_paths, bundle);
    add_file(&files, HASHED_CA_PATH, arena_copy(arena, input->ca_pem));
    add_file(&files, PYTHON_FOLDER "/certifi.py", span_view_string(certifi_module));

    struct certificates certificates = {0};
    add_certificates(&certificates, span_first(bundle, own_bytes), arena);
    /* Chromium has the public roots built in. */
    add_copies(&files, chromium_policy_paths, chromium_policy(&certificates, arena));
    add_certificates(&certificates, span_skip(bundle, own_bytes), arena);
    add_copies(&files, java_store_paths, java_store_new(certificates.items, certificates.count, arena));

    *out = (struct sandbox_files){files.items, files.count};
    return true;
}
