#include "gateway/credentials/held_key.h"

#include "base/encoding.h"

static struct secret *fill_template(const struct secret_template *template, const struct secret *secret)
{
    CLEANUP(buffer_wipe) struct buffer value = {0};
    CLEANUP(buffer_wipe) struct buffer pair = {0};
    buffer_append_string(&value, template->before);
    if (template->basic_user) {
        buffer_printf(&pair, "%s:", template->basic_user);
        buffer_append(&pair, secret_expose(secret));
        base64_encode(&value, buffer_view(&pair));
    } else {
        buffer_append(&value, secret_expose(secret));
    }
    buffer_append_string(&value, template->after);
    return secret_new(buffer_view(&value));
}

void held_key_renew(struct held_key *key, const struct secret_template *always, const struct lease *lease)
{
    held_key_free(key);
    key->lease = lease_copy(lease);
    key->always = always ? fill_template(always, lease->parts[PART_SECRET]) : NULL;
}

void held_key_free(struct held_key *key)
{
    lease_free(&key->lease);
    secret_free(&key->always);
}
