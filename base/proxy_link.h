/* The messages between the keeper and a task's proxy.
 *
 * The keeper starts its own program as `lychgate internal-proxy`, with an empty environment, the channel on
 * descriptor 3 and standard error, and sends LINK and START. The proxy answers READY once it is confined. When the
 * front's channel closes it flushes the log, sends USAGE and exits 0. It may send FAILED at any time, and then exits;
 * it also exits at once when this channel closes. */
#pragma once

#include "base/arena.h"
#include "base/chain.h"
#include "base/lease.h"
#include "base/upstream.h"

#define PROXY_COMMAND "internal-proxy"

enum { PROXY_CHANNEL_FD = 3, PROXY_MAX_PARCEL_BYTES = 64 << 20 };

enum proxy_parcel {
    PROXY_START = 1,     /* `struct proxy_start`, then the policy's input */
    PROXY_READY,         /* the CA's certificate in PEM, as bytes */
    PROXY_FAILED,        /* an error */
    PROXY_USAGE,         /* `struct proxy_usage` */
    PROXY_LEASE_WANTED,  /* from the proxy: a credential's index; the keeper answers with one of the next two */
    PROXY_LEASE,         /* the index, then a `struct lease` */
    PROXY_LEASE_REFUSED, /* the index, then an error */
    PROXY_FILE,          /* `struct proxy_file`, from the keeper at any time after START, to be put on record */
    PROXY_STOP,          /* from the proxy: a reason of `stop-on` is on record, and it serves no more */
    PROXY_ORDER,         /* from the keeper, as in base/steering.h; the proxy answers each in turn with the next */
    PROXY_ANSWER,
    PROXY_SHARE_WANTED, /* this and the next three as in rules/share_link.h */
    PROXY_SHARE_SPENT,
    PROXY_SHARE_SETTLED,
    PROXY_SHARE,
    PROXY_LINK, /* the proxy's end of the front's channel, as a descriptor */
};

struct proxy_credential {
    bool is_present; /* false only for an optional one */
    struct span placeholder;
    struct lease lease;
};

struct proxy_start {
    const char *task;
    const char *served_policy; /* its name on a shared gateway; NULL if there is no such gateway */
    uint64_t serial;           /* see base/steering.h */
    struct chain chain;
    int log;         /* write-only, appending */
    int front;       /* the link of base/sandbox_events.h; it comes with LINK */
    bool is_hearsay; /* what comes over the link is the word of a gateway's client */
    struct upstream_access upstream;
    struct proxy_credential *credentials; /* in the policy's order */
    size_t credential_count;
};

struct proxy_usage {
    uint64_t requests, sent_bytes, received_bytes, tokens;
};

/* A guarded path of the host at which something happened. */
struct proxy_file {
    const char *path;
    const char *moved_to; /* what appeared there; empty if instead the host replaced the path */
};

void proxy_start_pack(struct parcel *parcel, const struct proxy_start *start);

/* Texts are copied into `arena`, so the parcel can be wiped. The descriptors and secrets become the caller's. Trust the
 * result only after `parcel_read_whole`. */
void proxy_start_unpack(struct parcel *parcel, struct arena *arena, struct proxy_start *out);

void proxy_usage_pack(struct parcel *parcel, const struct proxy_usage *usage);
void proxy_usage_unpack(struct parcel *parcel, struct proxy_usage *out);

void proxy_file_pack(struct parcel *parcel, const struct proxy_file *file);
struct proxy_file proxy_file_unpack(struct parcel *parcel);

/* Marks a record, if it is such. */
void proxy_emit_hearsay(struct buffer *out, bool is_hearsay);

/* Emits the fields of a `file` record. */
void proxy_file_emit(struct buffer *out, const struct proxy_file *file);
