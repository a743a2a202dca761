#include "gateway/keeper/ledger/names.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "base/encoding.h"
#include "base/memory.h"
#include "gateway/audit/digest.h"

#define FIX "name the counter with `shared-name: NAME`"

enum { FOLDER_HASH_BYTES = 4 };

static bool append_folder_hash(struct buffer *out, const char *path, struct span folder, struct error *error)
{
    CLEANUP(buffer_free) struct buffer given = {0};
    buffer_printf(&given, "%.*s.", SPAN_ARG(folder));
    CLEANUP(memory_free) char *real = realpath(buffer_view_string(&given), NULL);
    struct stat status;
    /* /dev/stdin and /dev/fd/3 may lead to a regular file, and to another the next time. */
    if (!real || stat(path, &status) != 0 || !S_ISREG(status.st_mode) || strcmp(real, "/dev") == 0 ||
        span_starts_with(span_view_string(real), SPAN("/proc/")))
        return error_set(error, FIX, "the policy is no file with a lasting name, so each task would count anew");
    char hash[CHAIN_HASH_BYTES];
    audit_digest(span_view_string(real), hash);
    buffer_append_byte(out, '+');
    hex_encode(out, (struct span){hash, FOLDER_HASH_BYTES});
    return true;
}

static bool append_policy(struct buffer *out, const char *path, bool is_gateways, struct error *error)
{
    const char *slash = strrchr(path, '/');
    struct span whole = span_view_string(path), folder = span_first(whole, slash ? slash + 1 - path : 0);
    struct span stem = span_skip(whole, folder.len);
    stem.len -= span_ends_with(stem, SPAN(".yaml")) ? strlen(".yaml") : 0;
    percent_encode(out, stem);
    return is_gateways || append_folder_hash(out, path, folder, error);
}

bool counter_name_make(const char *policy_path, bool is_gateways, const struct policy_credential *credential,
                       char out[static LEDGER_NAME_MAX_BYTES + 1], struct error *error)
{
    CLEANUP(buffer_free) struct buffer name = {0};
    if (credential->shared_name)
        buffer_append_string(&name, credential->shared_name);
    else if (append_policy(&name, policy_path ? policy_path : "", is_gateways, error))
        buffer_printf(&name, ":%s", credential->name);
    else
        return false;
    if (credential->shared.period)
        buffer_printf(&name, "@%s", budget_period_name(credential->shared.period));
    if (buffer_size(&name) > LEDGER_NAME_MAX_BYTES)
        return error_set(error, FIX, "the policy's name makes the counter's longer than %d bytes",
                         LEDGER_NAME_MAX_BYTES);
    memcpy(out, buffer_view_string(&name), buffer_size(&name) + 1);
    return true;
}

bool counter_name_is_valid(struct span name)
{
    return name.len && name.len <= LEDGER_NAME_MAX_BYTES && !span_has_byte(name, '/');
}

enum budget_period counter_name_period(struct span name)
{
    struct span suffix;
    span_split(name, '@', &name, &suffix);
    enum budget_period period = PERIOD_COUNT - 1;
    while (period && !span_equal(suffix, span_view_string(budget_period_name(period))))
        period--;
    return period;
}
