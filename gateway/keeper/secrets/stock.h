/* The secrets that a credential's sources have given, and when to read each source again. */
#pragma once

#include "gateway/keeper/secrets/secret_source.h"

/* Start from all zeros. */
struct stock {
    struct secret_source sources[PART_COUNT]; /* with each command's program as it was found at the start */
    struct secret *parts[PART_COUNT];
    uint64_t stale_us[PART_COUNT]; /* on the steady clock, or LEASE_NEVER */
    bool has_unsaved_token;        /* the refresh token is newer than its source's */
};

/* Reads every source. Those that name one file or command share one reading, so their fields belong together. An
 * error's cause starts with the place in the policy. */
MUST_USE enum secret_finding stock_fill(struct stock *stock, const struct policy_credential *credential,
                                        struct secret_answers *answers, struct view *view, struct error *error);

/* Reads the stale sources again, under the same checks. */
MUST_USE bool stock_refresh(struct stock *stock, const struct view *view, struct error *error);

/* Whether the part comes from a file that is read again. */
bool stock_follows_file(const struct stock *stock, enum secret_part part);

/* Whether refreshing may run a command. */
bool stock_needs_command(const struct stock *stock);

/* Copies all that can change from a stock with the same sources. */
void stock_assign(struct stock *stock, const struct stock *from);

/* Copies the refresh token, if that is newer than its source's. */
void stock_take_unsaved_token(struct stock *stock, const struct stock *from);

/* All that can change, for a copy of the stock in another process. */
void stock_pack(struct parcel *parcel, const struct stock *stock);
void stock_unpack(struct parcel *parcel, struct stock *stock);

void stock_free(struct stock *stock);
