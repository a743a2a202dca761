/* Who in the sandbox sent what was denied. The proxy asks the shim, on a channel that carries nothing else. */
#pragma once

#include "base/address.h"
#include "base/parcel.h"

/* A socket of the workload, as its traffic shows it. */
struct sender_socket {
    uint8_t protocol;          /* IP's number for it; 0 where the socket is not known */
    uint16_t port;             /* its own; 0 if the protocol has none */
    uint16_t destination_port; /* these two only for TCP, where sockets may share a port */
    struct address destination;
};

struct sender {
    uint32_t pid;      /* inside; 0 if it was not found */
    char program[256]; /* NUL-terminated; a longer path is cut */
};

enum { SENDER_PARCEL_MAX_BYTES = 1024 };

void sender_pack(const struct sender *sender, struct parcel *parcel);
struct sender sender_unpack(struct parcel *parcel);

/* Searches take time from all else, so under a flood they may have only a small share of it. Starts as all zeros. */
struct sender_allowance {
    uint64_t repaid_us; /* when the time that they have taken is made up for */
};

MUST_USE bool sender_may_search(const struct sender_allowance *allowance, uint64_t now_us);
void sender_charge(struct sender_allowance *allowance, uint64_t start_us, uint64_t end_us);
