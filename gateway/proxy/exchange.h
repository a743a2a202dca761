/* The path that every request takes, whatever its protocol:
 *
 *     parse -> decide -> inspect -> limit -> record -> inject -> dial -> relay -> scrub -> record
 */
#pragma once

#include "gateway/proxy/client.h"

/* Serves the request that is arriving on `leg`. The exchange closes the leg, and then frees itself. */
struct exchange *exchange_start(struct client *client, struct leg *leg);
