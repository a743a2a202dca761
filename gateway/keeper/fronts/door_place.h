/* Where a door opens, and how clients know it there. */
#pragma once

#include "base/arena.h"
#include "base/host.h"

struct door_place {
    struct address address;
    uint16_t port;                 /* 0 picks a free one */
    struct host host;              /* by which clients are told to reach it */
    struct span certificates, key; /* in PEM; empty for no TLS */
};

/* `listen` is HOST, PORT or HOST:PORT, where HOST is an address or localhost. What it leaves out is the loopback, and
 * a free port. Either text may be NULL. */
MUST_USE bool door_place_parse(const char *listen, const char *advertise, struct door_place *out, struct error *error);

/* Reads and checks the listener's certificate and key, which may be in one file. The texts live in `arena`. */
MUST_USE bool door_place_secure(struct door_place *place, const char *certificate_path, const char *key_path,
                                struct arena *arena, struct error *error);

/* Checks that the certificate, if there is one, is for the host that clients are told. */
MUST_USE bool door_place_check_name(const struct door_place *place, struct error *error);
