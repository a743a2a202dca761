/* Declares the keys of each kind of credential. The sections fill a `struct kind_settings`. */
#pragma once

#include "rules/keys.h"

extern const struct section aws_section, oauth2_section, github_app_section, google_section, client_cert_section;

/* By `enum credential_kind`. */
extern const struct kind_row {
    const char *key;
    /* Fills in the kind's defaults, and checks what no single key can tell. May be NULL. */
    bool (*complete)(struct policy_credential *credential, struct arena *arena, struct error *error);
} kind_rows[];
extern const size_t kind_row_count;
