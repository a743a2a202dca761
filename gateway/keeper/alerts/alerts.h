/* Sees that one task's alerts reach all its receivers, or else says which did not. */
#pragma once

#include "gateway/keeper/alerts/courier.h"
#include "gateway/keeper/alerts/debt.h"

/* Starts as all zeros, and must not move. Without receivers no call does any work. */
struct alerts {
    struct sink_setting setting;
    struct sink *sinks; /* in the view's arena */
    size_t count;
    struct courier couriers[POLICY_MAX_RECEIVERS];
    struct feed_source source;
    struct debt debt;
    bool is_started, is_noted;
};

/* Prepares the sinks, which covers their secrets' files in the view. `alerts_finish` must follow, also a failure. */
MUST_USE bool alerts_prepare(struct alerts *alerts, const struct sink_setting *setting, struct error *error);

/* Sets the couriers going. The debt is noted first, so that it outlasts a keeper that is killed. */
MUST_USE bool alerts_start(struct alerts *alerts, const struct feed_source *source, const struct debt *debt,
                           struct error *error);

/* For when the log is whole. Waits briefly, and appends lines about what was not delivered, if anything. */
void alerts_finish(struct alerts *alerts, struct buffer *complaints);
