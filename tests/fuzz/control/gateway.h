/* A shared gateway in this process. Its routes, claims and slots are the real ones, and its tasks are stand-ins with no
 * process, port or log. Alice and Bob each have a policy of their name, and the third client is an admin. */
#pragma once

#include "gateway/keeper/serve/server.h"

enum client { ALICE, BOB, ADMIN, STRANGER };

extern const char *const client_names[STRANGER], *const client_tokens[STRANGER];

/* One at a time. It has no task yet. */
struct api *gateway_open(void);

/* Lets each task get ready, answer its orders, write a record that names its client, and end if it was stopped.
 * Requires that what has been done to tasks since the last time is within the rights of `caller`. */
void gateway_settle(enum client caller);

/* Ends the tasks. Requires that nothing of them is left. */
void gateway_close(void);
