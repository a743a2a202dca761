/* What the parts of one task's proxy share. All of it lasts as long as the process. */
#pragma once

#include "certs/authority.h"
#include "gateway/credentials/keyring.h"
#include "gateway/net/pool.h"
#include "gateway/proxy/journal.h"
#include "gateway/proxy/leases.h"
#include "gateway/proxy/limits.h"
#include "gateway/proxy/names.h"
#include "gateway/proxy/passage.h"
#include "gateway/proxy/upload.h"

struct proxy {
    struct loop loop;
    struct journal journal;
    struct policy *policy;       /* in force; only what has a passage may point into it beyond one callback */
    struct policy *first_policy; /* that the keys and the way to servers were set up from */
    const char *served_policy;   /* as in `struct proxy_start` */
    struct amendments *amendments;
    struct passages passages;
    struct {
        LIST_HEAD(, approval) held;
        size_t count;
        uint64_t serial, last_id;
    } approvals;
    struct keyring *keyring;
    struct leases *leases;
    struct limits *limits;
    struct shares *shares;
    struct uploads uploads;
    size_t signed_chunk_bytes; /* that uploads to AWS hold */

    /* Toward the workload. */
    struct names *names;
    struct authority *authority;
    SSL_CTX *tls_server;             /* NULL until the first client */
    struct door *door;               /* NULL unless clients name the gateway themselves */
    struct noticeboard *noticeboard; /* NULL except under `attach` */
    size_t max_descriptors;
    bool has_ended; /* the link has closed, and nothing new may begin */

    /* Toward the internet. */
    struct dialer dialer;
    struct pool *pool;
};
