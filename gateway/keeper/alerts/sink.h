/* The ways to hand alerts to a receiver. A sink is prepared in the keeper, and sends from a courier, which may wait. */
#pragma once

#include "gateway/keeper/alerts/alert.h"
#include "gateway/keeper/secrets/secret_source.h"
#include "gateway/net/pool.h"

enum { SINK_LIMIT_S = 10 };

/* What the sinks of one policy share. All of it must outlive them. */
struct sink_setting {
    const struct policy *policy;
    struct view *view;
    const struct upstream_access *access;
    struct secret_answers *answers; /* only while they are prepared */
};

struct sink_secret {
    struct secret *secret;
    const char *place;
};

/* Starts as all zeros, but for the first two. Texts live in the view's arena. */
struct sink {
    const struct receiver *receiver;
    const struct sink_setting *setting;
    struct sink_secret *secrets; /* all that it has read */
    size_t secret_count;

    struct service_url url;
    struct http_fields fields;
    struct span key;
    struct string_list command;
    const char *const *environment;

    struct loop loop;
    struct dialer dialer;
    struct pool *pool;
    uint64_t bounced_us; /* when a datagram last bounced */
};

enum sink_result {
    SINK_DELIVERED,
    SINK_FAILED,  /* and may work later */
    SINK_REFUSED, /* for what these alerts hold, so others may work */
};

struct sink_kind {
    /* Reads its secrets, and checks that no task has a say in where the alerts go. */
    bool (*prepare)(struct sink *sink, struct error *error);
    /* `alerts` is an array that is not empty. */
    enum sink_result (*send)(struct sink *sink, const json_t *alerts, struct error *error);
};

extern const struct sink_kind webhook_sink, syslog_sink, command_sink;

/* One for each of a policy's receivers. Starts as all zeros, and must not move. */
struct sinks {
    struct sink_setting setting;
    struct sink *items; /* in the view's arena */
    size_t count;
};

/* Covers their secrets' files in the view. An error's cause starts with the place in the policy. They need freeing also
 * after a failure. */
MUST_USE bool sinks_prepare(struct sinks *sinks, const struct sink_setting *setting, struct error *error);
void sinks_free(struct sinks *sinks);

MUST_USE enum sink_result sink_send(struct sink *sink, const json_t *alerts, struct error *error);

/* For the kinds. The secret's bytes last as long as the sink. */
MUST_USE bool sink_read_secret(struct sink *sink, const struct secret_source *source, struct span *out,
                               struct error *error);

/* For the kinds. Sets up `loop`, `dialer` and `pool` on first use, to last as long as the process. */
MUST_USE bool sink_go_online(struct sink *sink, struct error *error);
