/* A whole proxy in this process, whose client and servers are the far ends of socket pairs. The linker gives it this
 * file's dialer and listener in the place of the real ones, so it can reach nothing. */
#pragma once

#include "base/buffer.h"
#include "base/host.h"

#define STAGE_SECRET "sk-zq7Real0Key3x9"
#define STAGE_TOKEN "token-of-the-door-0123456789abcd"

enum { STAGE_MAX_SERVERS = 8 };

struct party {
    int fd; /* -1 once it has hung up */
    struct buffer heard;
    struct host host; /* of a server */
    uint16_t port;
};

/* What happened to one connection from the workload. Start from all zeros. */
struct scene {
    struct party client, servers[STAGE_MAX_SERVERS]; /* further dials fail */
    size_t server_count;
    struct buffer log;
};

/* Connects the client to a port of localhost, as a sandbox would, or with 0 to the door. */
void scene_begin(struct scene *scene, uint16_t port);

/* Each lets the proxy run until it has nothing more to do. */
void scene_say(struct scene *scene, struct party *party, struct span bytes);
void scene_hang_up(struct scene *scene, struct party *party);

/* Everyone hangs up. Requires that the proxy then holds nothing of the scene, and fills in the log. */
void scene_end(struct scene *scene);

void scene_free(struct scene *scene);
