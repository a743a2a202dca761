/* Gathers what one task's proxy needs, and checks that no secret would reach its workload. */
#pragma once

#include "base/proxy_link.h"
#include "gateway/keeper/front.h"
#include "gateway/keeper/secrets/secret_set.h"

/* Starts as all zeros. Texts live in the view's arena. */
struct provisions {
    struct proxy_start start;   /* but for the task, its log and its link */
    struct secret_set *secrets; /* the order's, or else `own_secrets` */
    struct secret_set own_secrets;
};

/* An error's cause starts with the place in the policy. `out` needs freeing also after a failure. */
MUST_USE bool provisions_gather(const struct front *front, struct provisions *out, struct handout *handout,
                                struct error *error);

/* Wipes the first leases, which the keeper has no use for once the proxy has them. */
void provisions_release(struct provisions *provisions);

void provisions_free(struct provisions *provisions);
