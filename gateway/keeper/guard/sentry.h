/* Watches a task's `rw` mounts while it runs, and moves aside whatever appears under a protected name. */
#pragma once

#include <event2/event.h>

#include "gateway/keeper/guard/guard.h"
#include "gateway/keeper/process/outbox.h"

struct sentry;

/* Each file that is added to `findings` also goes to the proxy, for the log. The arguments must outlive the sentry. */
struct sentry *sentry_start(struct event_base *events, struct guard *guard, struct findings *findings,
                            struct outbox *proxy);

/* Call it once the workload and the proxy have gone. Checks every name again, whatever the watch has or has not told,
 * looks for new repositories, and frees the sentry. Fails if something could not be moved. Accepts NULL. */
MUST_USE bool sentry_finish(struct sentry **sentry, struct error *error);
