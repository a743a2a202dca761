/* A loaded policy, as plain structs. Every `place` is "FILE:LINE:COLUMN" or a flag, ready for `error_wrap`. */
#pragma once

#include "base/lease.h"
#include "base/limit.h"
#include "base/string_list.h"
#include "base/units.h"
#include "base/upstream.h"
#include "rules/input.h"
#include "rules/service_url.h"

/* Sets of credentials are 64-bit masks, by index. */
enum { POLICY_MAX_CREDENTIALS = 64 };
enum { POLICY_MAX_PRESETS = 64 };

#define POLICY_NO_LIMIT UINT64_MAX

/* A relative path has been joined to the policy file's folder. A leading "~/" is left for the reader to expand. */
struct policy_path {
    const char *path, *place;
};

enum secret_source_kind { SECRET_FROM_ENV, SECRET_FROM_FILE, SECRET_FROM_COMMAND };

struct secret_source {
    enum secret_source_kind kind;
    const char *env;
    const char *file;           /* as in `struct policy_path` */
    struct string_list command; /* NULL follows the last item; the first, if it holds a "/", is a path like `file` */
    const char *json;           /* an RFC 6901 pointer to the field that holds the secret, or NULL */
    uint64_t ttl_us;            /* after which the command is run again; 0 for never */
    bool is_quiet;              /* the command's standard error is dropped */
    bool is_document;           /* such as PEM or JSON, which may have several lines */
    const char *place;          /* NULL for a source that is not given */
    struct secret_source *next; /* to try if this one has no secret, or NULL */
};

/* Whether the two read the same variable, file or command. */
bool secret_sources_have_one_origin(const struct secret_source *a, const struct secret_source *b);

/* A header's value: `before`, the secret, `after`. With `basic_user`, the Base64 of "USER:secret" is in the middle. */
struct secret_template {
    const char *before, *after, *basic_user;
};

enum credential_kind {
    CREDENTIAL_SECRET,
    CREDENTIAL_AWS,
    CREDENTIAL_OAUTH2,
    CREDENTIAL_GITHUB_APP,
    CREDENTIAL_GOOGLE,
    CREDENTIAL_CLIENT_CERT,
};

/* Its key in a policy: "github-app", say. */
const char *credential_kind_name(enum credential_kind kind);

struct pair_list {
    struct string_pair {
        const char *name, *value;
    } *items;
    size_t count;
};

/* Each kind has some of these. */
struct kind_settings {
    struct secret_source sources[PART_COUNT];

    struct string_list services, regions; /* that an AWS key may sign for; none means all */
    bool has_process; /* the source of PART_SECRET is an AWS `credential_process`, which prints all three parts */

    struct service_url url;      /* OAuth's token endpoint, or the root of GitHub's API */
    const char *client_id;       /* or a GitHub App's id */
    struct string_list scopes;   /* OAuth's */
    struct pair_list parameters; /* more for OAuth's form, or a GitHub App's permissions */
    bool sends_secret_in_body;
    const char *subject; /* the user for whom a Google service account acts, or NULL */
    const char *installation_id;
    struct string_list repositories;
};

/* An AWS credential's `env` ends with this, and its other variables start as that does. */
#define AWS_KEY_ID_SUFFIX "ACCESS_KEY_ID"
/* Where a presigned URL names the key. */
#define AWS_PARAMETER "X-Amz-Credential"

struct policy_credential {
    const char *name, *place;
    enum credential_kind kind;
    struct kind_settings settings;
    const char *env;                      /* holds the placeholder inside; may be NULL */
    struct string_list headers;           /* empty only with `query` or a certificate */
    const char *query;                    /* a parameter's name, or NULL */
    const struct secret_template *always; /* for the first of `headers`, or NULL */
    const char *placeholder;              /* a prefix, or "jwt"; NULL to go by the secret's own prefix */
    struct rule_list scope, foreign;
    struct rate rate;
    struct budget budget;
    struct shared_limits shared;
    const char *shared_name; /* of their counter; NULL for the default */
    bool is_optional, has_stand_in;
    const char *stands_in_for; /* an earlier credential, which if present leaves this one out; or NULL */
    bool is_in_a_file;         /* one of `sandbox.files` holds its placeholder */
};

struct policy_upstream {
    struct policy_path *ca;
    size_t ca_count;
    struct upstream_names names;
    const char *proxy; /* "http://[USER:PASSWORD@]HOST[:PORT]"; "" for none; NULL to follow the host's variables */
};

enum policy_mount_mode { POLICY_MOUNT_RO, POLICY_MOUNT_RW, POLICY_MOUNT_SCRATCH };

/* "ro", say. */
const char *policy_mount_mode_name(enum policy_mount_mode mode);

/* The paths are as written: relative to the current folder, or starting with "~". */
struct policy_mount {
    const char *source;
    const char *target; /* NULL for the source's own path */
    enum policy_mount_mode mode;
    const char *place;
};

struct policy_variable {
    const char *name;
    const char *value; /* NULL to pass on the host's */
    const char *place;
};

struct policy_publish {
    uint16_t host_port, port;
    const char *place;
};

struct policy_tool {
    const char *name, *place; /* with a slash, it is a path like a mount's */
};

/* A run of a file's text, and the credential whose placeholder follows it. The last piece has none. */
struct file_piece {
    struct span text;
    const char *credential;
    size_t index; /* of that credential in the policy */
};

struct policy_file {
    const char *path; /* starts with "/" or "~/", and is free of "." and ".." */
    struct file_piece *pieces;
    size_t piece_count;
    bool is_once;
    const char *place;
};

/* In each list the file's items come before the flags', and the later of two that collide should win. */
struct policy_sandbox {
    struct policy_mount *mounts;
    size_t mount_count;
    struct policy_variable *env;
    size_t env_count;
    struct policy_publish *publish;
    size_t publish_count;
    struct policy_tool *tools;
    size_t tool_count;
    struct policy_file *files;
    size_t file_count;
    const char *home;               /* the name of one that lasts, or NULL */
    struct address_range addresses; /* IPv4, from /8 to /24 */
    /* Paths from the top of a mount, defaults included. Those to hide are glob patterns, and one that starts with "!"
     * takes back what those before it match. */
    struct string_list hide, protect;
    uint64_t limits[LIMIT_COUNT]; /* 0 where the default depends on the machine or the terminal */
    bool has_workdir, allows_nesting;
};

struct policy_test {
    const char *request, *place; /* "[METHOD] URL" */
    bool expects_allow;
};

struct policy_use {
    const char *name, *parameter, *place; /* `parameter` may be NULL */
};

struct policy {
    struct rule_list allow, deny, ask, guards;
    bool is_observing; /* HTTP requests that merely lack a rule are let through, and marked */
    struct policy_credential *credentials;
    size_t credential_count;
    struct policy_upstream upstream;
    struct policy_sandbox sandbox;
    struct receiver *receivers; /* of alerts; see rules/receiver.h */
    size_t receiver_count;
    uint32_t stop_reasons; /* a bit for each `enum reason` that ends the task */

    struct policy_use *uses; /* the presets in force, each once */
    size_t use_count;
    struct string_list relays; /* sentences on how an allowed service can be made to fetch from elsewhere */
    struct policy_test *tests; /* the file's own, not its presets' */
    size_t test_count;

    uint16_t *localhost_ports; /* that allow rules and scopes name, each once */
    size_t localhost_port_count;
    bool has_relay_rules; /* whether a tcp:// or passthrough:// rule lets clients meet a server's own certificate */

    struct rule_index *index;
    struct rule_index *masks; /* see rules/masks.h; NULL if no rule has one */
    struct arena arena;
};

/* Does no I/O, and keeps no pointer into `input`. An error's cause starts with its place. */
MUST_USE bool policy_load(const struct policy_input *input, struct policy **out, struct error *error);

void policy_free(struct policy **policy);
