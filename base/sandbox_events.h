/* What a task's front and its proxy say to each other, on their link. A shim's first parcel is SOCKETS. */
#pragma once

#include "base/host.h"
#include "base/sandbox_link.h"
#include "base/sender.h"

/* The largest is the GO of base/attachment_link.h, which may hold all the system's roots. */
enum { SANDBOX_EVENT_MAX_BYTES = 2 << 20 };

enum sandbox_event_type {
    /* From the shim. */
    SANDBOX_SOCKETS = 100, /* struct sandbox_sockets */
    SANDBOX_PACKET,        /* struct sandbox_packet */
    SANDBOX_SOCKET,        /* answers SOCKET_WANTED: a descriptor, or none if nothing listens there */
    SANDBOX_EXEC,          /* struct sandbox_exec; the program waits */
    SANDBOX_LIMIT,         /* a limit that was hit; each comes once at most */
    SANDBOX_SENDERS,       /* a descriptor: the channel of base/sender.h */
    SANDBOX_PUBLISHED,     /* struct sandbox_published; from the keeper, before the shim has the link */
    SANDBOX_DOOR,          /* struct sandbox_door; from the keeper, where there is no shim */
    /* From the proxy. */
    SANDBOX_LOG_FULL,      /* no fields; the log has reached its limit */
    SANDBOX_SOCKET_WANTED, /* a port; asks for a non-blocking connection to it on the sandbox's loopback */
    SANDBOX_EXEC_RECORDED, /* no fields; answers each EXEC, in order, once its record is written */
};

/* Two listeners are transparent, and each localhost port has two. */
enum { SANDBOX_MAX_LISTENERS = PARCEL_MAX_FDS - 1, SANDBOX_MAX_LOCALHOST_PORTS = (SANDBOX_MAX_LISTENERS - 2) / 2 };

/* For a policy that names `count` of them. */
MUST_USE bool sandbox_check_localhost_ports(size_t count, struct error *error);

/* All are non-blocking. */
struct sandbox_sockets {
    /* UDP for port 53 of any address: AF_INET6 for both families, or AF_INET if the kernel has no IPv6. It reports
     * PKTINFO; an answer must carry the same control message, so that it comes from the address that was asked. */
    int dns;
    /* getsockname() on an accepted connection tells where the workload meant it to go. */
    int listeners[SANDBOX_MAX_LISTENERS];
    size_t listener_count;
};

enum { SANDBOX_MAX_PUBLISHED = PARCEL_MAX_FDS - 2 };

struct sandbox_published {
    int listeners[SANDBOX_MAX_PUBLISHED];  /* on the host's loopback, non-blocking */
    uint16_t ports[SANDBOX_MAX_PUBLISHED]; /* inside the sandbox */
    size_t count;
};

/* What comes before the token in a base URL. */
#define SANDBOX_DOOR_PATH "/t/"

enum { SANDBOX_DOOR_TOKEN_BYTES = 32 };

/* A port for clients that use the gateway as their proxy, or as a base URL. The texts are borrowed. */
struct sandbox_door {
    int listener; /* non-blocking */
    struct span token;
    struct host host; /* by which clients know it */
    uint16_t port;
    struct span certificates, key; /* in PEM; empty unless the listener speaks TLS */
};

/* Packets other than TCP and DNS, which were rejected. */
struct sandbox_packet {
    uint8_t protocol; /* IP's protocol number */
    struct address destination;
    uint16_t port; /* 0 if the protocol has none */
    /* In a flood to many destinations, the rest are counted together under protocol 255, address :: and port 0. */
    uint64_t count;
    uint16_t source_port; /* for the shim alone */
    struct sender sender; /* not of repeats, which may have several */
};

enum { SANDBOX_EXEC_ARGV_MAX_BYTES = 32 << 10 };

/* A program that is about to start. The pids and paths are those inside. */
struct sandbox_exec {
    uint32_t pid, ppid;
    const char *path, *cwd;
    struct string_list argv;
    bool is_partial; /* the arguments were too long, or the caller's memory could not be read */
};

/* These work as those of base/sandbox_link.h do. */
void sandbox_sockets_pack(const struct sandbox_sockets *sockets, struct parcel *parcel);
MUST_USE bool sandbox_sockets_unpack(struct parcel *parcel, struct sandbox_sockets *out);

void sandbox_published_pack(const struct sandbox_published *published, struct parcel *parcel);
MUST_USE bool sandbox_published_unpack(struct parcel *parcel, struct sandbox_published *out);

void sandbox_door_pack(const struct sandbox_door *door, struct parcel *parcel);
MUST_USE bool sandbox_door_unpack(struct parcel *parcel, struct sandbox_door *out);

void sandbox_packet_pack(const struct sandbox_packet *packet, struct parcel *parcel);
MUST_USE bool sandbox_packet_unpack(struct parcel *parcel, struct sandbox_packet *out);

void sandbox_exec_pack(const struct sandbox_exec *exec, struct parcel *parcel);
MUST_USE bool sandbox_exec_unpack(struct parcel *parcel, struct arena *arena, struct sandbox_exec *out);

void sandbox_limit_pack(enum limit_kind kind, const struct limit *limit, struct parcel *parcel);
MUST_USE bool sandbox_limit_unpack(struct parcel *parcel, enum limit_kind *kind, struct limit *out);
