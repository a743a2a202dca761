/* `lychgate serve`: one keeper for the tasks of many clients. Nothing here waits for a client, a proxy or a command. */
#pragma once

#include "gateway/keeper/control/api.h"
#include "gateway/keeper/serve/edition.h"

/* Its parts share it. */
struct server {
    const char *config_path; /* absolute */
    struct loop loop;
    struct api api;
    struct acceptor *acceptor;
    struct edition *edition;
    struct ledger *ledger;
    LIST_HEAD(, served_policy) retired; /* of earlier editions, for as long as tasks hold them */
    struct supplies supplies;           /* of those and of the present ones */

    LIST_HEAD(, slot) slots;
    uint64_t last_serial;
    struct event *slot_gone; /* runs soon after one has been freed */

    struct worker *reading; /* of the secrets for a reload */
    bool is_reload_due, has_reload_failed;
    uint64_t refused_count, undelivered_count;
};

/* Returns once a signal has ended it, or if it cannot start. */
MUST_USE bool server_run(const char *config_path, struct error *error);
