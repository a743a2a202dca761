/* Tells what two credentials have in common, which may be of different policies or of different editions of one. */
#pragma once

#include "gateway/keeper/secrets/renewal.h"

struct kin {
    const struct renewal *renewal;
    const struct stock *stock;
};

/* Whether a renewal of either would send the same to the same place, so that one serves both. */
bool kin_are_twins(struct kin a, struct kin b);

/* Whether both take an OAuth refresh token from one source to one server, whatever they ask for with it. */
bool kin_share_token_source(struct kin a, struct kin b);
