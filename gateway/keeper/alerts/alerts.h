/* Sees that one task's alerts reach all its receivers, or else says which did not. */
#pragma once

#include "gateway/keeper/alerts/courier.h"
#include "gateway/keeper/alerts/debt.h"

/* Starts as all zeros, and must not move. Without receivers no call does any work. */
struct alerts {
    /* A gateway sets this. It then keeps no note, which `audit resend` would not find, and does not read the whole log
     * to count what is owed. */
    bool is_shared;
    const struct view *view;
    struct sink *sinks;
    size_t count;
    struct courier couriers[POLICY_MAX_RECEIVERS];
    struct feed_source source;
    struct debt debt;
    uint64_t recalled_us;
    bool is_noted;
};

/* Sets the couriers going. The debt is noted first, so that it outlasts a keeper that is killed. The sinks and the view
 * must last until `alerts_finish`, which must follow a failure too. */
MUST_USE bool alerts_start(struct alerts *alerts, const struct sinks *sinks, const struct view *view,
                           const struct feed_source *source, const struct debt *debt, struct error *error);

/* For a task that is running. Fails if a courier has gone, since its receiver would hear of nothing more. */
MUST_USE bool alerts_check(const struct alerts *alerts, struct error *error);

/* For when the log is whole, and harmless to repeat. Says whether each courier has finished, or has delivered nothing
 * for `patience_us`, which is at least ALERTS_PATIENCE_US; `alerts_finish` then does not wait. */
bool alerts_recall(struct alerts *alerts, uint64_t patience_us);
enum { ALERTS_PATIENCE_US = 3 * 1000 * 1000 };

/* For when the log is whole. Waits briefly, and appends lines about what was not delivered, if anything. */
void alerts_finish(struct alerts *alerts, struct buffer *complaints);
