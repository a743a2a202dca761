/* What the keeper and the shim say to each other.
 *
 * The keeper starts lychgate-shim with no arguments, an empty environment, no ignored signal, a session of its own and
 * a Unix stream socket on SANDBOX_CHANNEL_FD. It sends SPEC, later GO, and then any number of SIGNALs. The shim ends
 * with FAILED or ENDED. By then no process of the workload is left, and the shim has closed the streams and the proxy's
 * channel, so the keeper need not wait for it to exit: the kernel takes milliseconds to take namespaces apart.
 * When either of its channels closes, the shim kills the workload. */
#pragma once

#include "base/address.h"
#include "base/arena.h"
#include "base/limit.h"
#include "base/string_list.h"

#define SANDBOX_HOST_NAME "lychgate"

enum { SANDBOX_CHANNEL_FD = 3, SANDBOX_ORDER_MAX_BYTES = 16 << 20, SANDBOX_ANSWER_MAX_BYTES = 4096 };

enum sandbox_parcel_type {
    SANDBOX_SPEC = 1, /* struct sandbox_spec */
    SANDBOX_GO,       /* struct sandbox_files; the workload starts */
    SANDBOX_SIGNAL,   /* a number: the signal to pass on */
    SANDBOX_FAILED,   /* an error */
    SANDBOX_STOPPED,  /* no fields; the first process has been stopped by a signal, which may happen often */
    SANDBOX_ENDED,    /* struct sandbox_ending */
    SANDBOX_TRY,      /* in place of SPEC, a number: the feature to try; the answer is FAILED or WORKS */
    SANDBOX_WORKS,    /* no fields */
    SANDBOX_FORKED,   /* a number: the host's id of pid 1, which has no children yet */
    SANDBOX_LIMITS,   /* struct limit_set */
    /* A descriptor, at any time after GO: the connection of a `lychgate exec`. On it come COMMAND and any SIGNALs, and
     * go FAILED or EXITED. If it closes first, the command is hung up on. */
    SANDBOX_GUEST,
    SANDBOX_COMMAND, /* the command's words, more variables, and its three streams */
    SANDBOX_EXITED,  /* a number: its wait status */
    /* See base/attachment_link.h. */
    SANDBOX_ATTACH,   /* in place of SPEC: struct attachment_spec */
    SANDBOX_DETACHED, /* a number: whether the interface has gone */
};

/* What sandboxes need of the kernel. The others are tried within the first. */
enum sandbox_feature { FEATURE_NAMESPACES, FEATURE_MOUNTS, FEATURE_NETWORK, FEATURE_SECCOMP, FEATURE_COUNT };

enum sandbox_access {
    SANDBOX_READ_ONLY,
    SANDBOX_READ_WRITE,
    SANDBOX_SCRATCH, /* writable, and thrown away */
};

struct sandbox_mount {
    const char *source; /* a file, folder or socket of the host: absolute, and free of symbolic links */
    const char *target; /* absolute, and free of "." and ".." */
    enum sandbox_access access;
};

/* Something that the workload finds at its start, and may change. Only a link can lie outside the home. */
struct sandbox_seed {
    const char *path; /* spelled like a mount's target, and within none */
    const char *text;
    enum sandbox_seed_kind {
        SANDBOX_SEED_FILE,
        SANDBOX_SEED_FILE_ONCE, /* whatever a home that lasts has at its path is kept */
        SANDBOX_SEED_LINK,
    } kind;
};

struct sandbox_spec {
    struct string_list argv;
    struct string_list environment; /* NAME=value; all that the workload gets. Its PATH finds argv[0]. */
    const char *workdir;            /* inside: the home, or a folder that a mount brings */
    const char *user, *home;        /* for /etc/passwd; the home is made, empty */
    const char *lasting_home;       /* NULL, or a folder of the host, spelled like a mount's source, to be the home */
    const struct sandbox_seed *seeds;
    size_t seed_count;

    /* In any order. Of two with one target, the later is seen. */
    const struct sandbox_mount *mounts;
    size_t mount_count;

    /* Paths of the host, spelled like a mount's source. Wherever a mount would show one, it is empty, or
     * read-only, and neither it nor a parent can be renamed. One that does not exist is passed over. A read-only
     * one may end in a symbolic link, which then cannot be replaced. */
    struct string_list covered, read_only;

    struct address_range addresses;  /* the name server is the one after the first */
    const uint16_t *localhost_ports; /* distinct; these lead to the proxy */
    size_t localhost_port_count;
    bool allows_nesting; /* of user namespaces */
    uint64_t disk_bytes; /* of all that is writable and thrown away */

    /* Standard input, output and error: pipes, or the slave of a new pty, which becomes the controlling terminal. */
    int streams[3];
    int proxy_channel; /* see base/sandbox_events.h */
    /* Cgroups are made while the sandbox is built. Here the shim sends FORKED, and awaits LIMITS. */
    int limits_channel;
};

/* A file that the workload can read, or run if it starts with "#!". It takes the place of whatever is at its path.
 * A path that ends in "/" makes room for a later file in a folder of the host's, where none can be created: the folder
 * turns read-only, and the name in `content` becomes an empty file. */
struct sandbox_file {
    const char *path;
    struct span content;
};

struct sandbox_files {
    const struct sandbox_file *items;
    size_t count;
};

struct sandbox_ending {
    int wait_status; /* of the workload's first process; it exits 126 or 127 if the command cannot be run */
    uint64_t cpu_us;
    uint64_t peak_memory_bytes; /* of the largest process */
    struct limit_hits hits;
};

/* The Landlock rights over files that are taken from a sandbox, on this kernel. Without LANDLOCK_RIGHT_UNIX_SOCKET
 * among them, the host's sockets are kept out only by covering those that the mounts hold at the start. */
uint64_t sandbox_landlock_rights(bool allows_nesting);

/* Before Linux 6.6 a tmpfs has no user attributes, without which an overlay cannot remove or replace a folder of its
 * source. There, scratch folders are copied instead, up to this much in all. */
bool sandbox_has_whole_overlays(void);
enum { SANDBOX_SCRATCH_COPY_MEBIBYTES = 256 };

/* `_pack` fills an empty parcel, type included. `_unpack` checks the type and the form; what it gives points into the
 * parcel and the arena, and the descriptors become the caller's. */
void sandbox_spec_pack(const struct sandbox_spec *spec, struct parcel *parcel);
MUST_USE bool sandbox_spec_unpack(struct parcel *parcel, struct arena *arena, struct sandbox_spec *out);

void sandbox_files_pack(const struct sandbox_files *files, struct parcel *parcel);
MUST_USE bool sandbox_files_unpack(struct parcel *parcel, struct arena *arena, struct sandbox_files *out);

void sandbox_ending_pack(const struct sandbox_ending *ending, struct parcel *parcel);
/* It leaves the type unchecked, so that an ending can be the last part of another parcel. */
MUST_USE bool sandbox_ending_unpack(struct parcel *parcel, struct sandbox_ending *out);
