/* One item of a policy's `alerts`: where alerts go, and which of them. */
#pragma once

#include "rules/policy.h"

enum { POLICY_MAX_RECEIVERS = 16 };

enum severity { SEVERITY_INFO, SEVERITY_LOW, SEVERITY_MEDIUM, SEVERITY_HIGH };
enum receiver_kind { RECEIVER_WEBHOOK, RECEIVER_SYSLOG, RECEIVER_COMMAND };
enum alert_format { FORMAT_JSON, FORMAT_SLACK, FORMAT_SPLUNK, FORMAT_ALERTMANAGER, FORMAT_OCSF };

/* The words that a policy has for them. */
const char *severity_name(enum severity severity);
const char *receiver_kind_name(enum receiver_kind kind);
const char *alert_format_name(enum alert_format format);

/* A text that the policy either holds or names the source of. */
struct receiver_text {
    const char *name; /* of a header */
    const char *text; /* NULL if it has a source */
    struct secret_source source;
};

struct syslog_address {
    const char *socket; /* the path of a local one, or NULL */
    struct host host;
    uint16_t port;
    bool is_tcp;
};

struct receiver {
    const char *place;
    enum receiver_kind kind;
    enum severity least; /* that it hears of */
    bool wants_all;      /* records, one by one */
    bool wants_last_hash;

    struct receiver_text url;
    enum alert_format format;
    struct receiver_text *headers;
    size_t header_count;
    struct secret_source key, token;

    struct syslog_address syslog;
    struct string_list command; /* as in `struct secret_source` */
};

/* Parses a webhook's URL, which needs TLS if a secret goes along with each request. No error quotes the URL. */
MUST_USE bool receiver_parse_url(const struct receiver *receiver, struct span text, struct arena *arena,
                                 struct service_url *out, struct error *error);
