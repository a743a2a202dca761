/* Messages between lychgate's processes: a type, then fields in an agreed order, and descriptors beside them.
 * They travel over Unix stream sockets. The receiver takes the sender to be hostile. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/secret.h"
#include "base/string_list.h"

enum { PARCEL_MAX_FDS = 128 };

/* Start from all zeros, with `type` set if it is to be sent. */
struct parcel {
    uint32_t type;
    struct buffer bytes;
    struct cursor reader;
    int fds[PARCEL_MAX_FDS];
    size_t fd_count, fds_taken;
    bool owns_fds;
    bool refuses_fds; /* set before receiving, to read as base/wary.h does */
};

/* Makes the two ends of a socket for parcels. Both close on exec. Sets errno on failure. */
MUST_USE bool parcel_open_channel(int *ours, int *theirs);

void parcel_add_number(struct parcel *parcel, uint64_t number);
void parcel_add_bytes(struct parcel *parcel, struct span bytes);
void parcel_add_string(struct parcel *parcel, const char *string);          /* NULL arrives as "" */
void parcel_add_secret(struct parcel *parcel, const struct secret *secret); /* may be NULL */
void parcel_add_strings(struct parcel *parcel, const struct string_list *strings);
void parcel_add_error(struct parcel *parcel, const struct error *error);

/* The bytes of a struct that holds no pointer, and for which any bytes make a valid value. */
void parcel_add_value(struct parcel *parcel, const void *value, size_t size);

/* `fd` stays the caller's, and must be open until the parcel is sent. */
void parcel_add_fd(struct parcel *parcel, int fd);

/* Waits until all is sent. Raises no SIGPIPE. */
MUST_USE bool parcel_send(int socket, const struct parcel *parcel, struct error *error);

/* Sends a parcel that holds the error alone, to a peer that may have gone. */
void parcel_send_error(int socket, uint32_t type, const struct error *error);

/* For a sender that must not wait. The first appends the bytes that go on the wire. The second is one send(), with the
 * descriptors of `parcel` unless that is NULL. */
void parcel_append_wire(struct buffer *out, const struct parcel *parcel);
ssize_t parcel_send_part(int socket, struct span wire, const struct parcel *parcel);

enum parcel_status {
    PARCEL_READY,
    PARCEL_PENDING, /* only when not waiting: call again with the same parcel once the socket is readable */
    PARCEL_CLOSED,  /* the peer has gone, or sent too much */
};

/* Read one parcel of at most `max_bytes` into an empty `parcel`. The first waits for it, the second does not. */
MUST_USE enum parcel_status parcel_receive(int socket, size_t max_bytes, struct parcel *parcel);
MUST_USE enum parcel_status parcel_poll(int socket, size_t max_bytes, struct parcel *parcel);

/* A field that is missing or of the wrong form reads as 0, empty or -1, and `parcel_read_whole` then fails.
 * Views last as long as the parcel. */
uint64_t parcel_number(struct parcel *parcel);
uint64_t parcel_number_up_to(struct parcel *parcel, uint64_t max);
struct span parcel_bytes(struct parcel *parcel);
void parcel_value(struct parcel *parcel, void *out, size_t size);
const char *parcel_string(struct parcel *parcel);    /* refuses a NUL inside */
struct secret *parcel_secret(struct parcel *parcel); /* the caller's to free; NULL if it is empty */
void parcel_error(struct parcel *parcel, struct error *out);
int parcel_take_fd(struct parcel *parcel);

/* The list has a NULL after its last item. It lives in `arena`, and its strings in the parcel. */
struct string_list parcel_strings(struct parcel *parcel, struct arena *arena);

/* The length of a list that follows, refused if the rest of the parcel is too short to hold as many fields. */
size_t parcel_count(struct parcel *parcel);

/* Whether every field asked for was there, and no other. */
MUST_USE bool parcel_read_whole(const struct parcel *parcel);

/* Wipes the bytes, closes received descriptors that were not taken, and leaves an empty parcel. */
void parcel_free(struct parcel *parcel);
