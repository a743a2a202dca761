/* Serves http://lychgate.internal, where the guests of `attach` fetch their CA and their variables. */
#pragma once

#include "base/attachment_link.h"
#include "gateway/proxy/client.h"

/* Takes the files out of a GO parcel. Each one's path is its path in the URL. Fails for a second parcel. */
MUST_USE bool noticeboard_fill(struct proxy *proxy, struct parcel *parcel);

/* False for every host until it is filled. */
bool noticeboard_is_at(const struct proxy *proxy, const struct host *host);

/* Takes `fd`. `client` is copied. */
void noticeboard_serve(const struct client *client, int fd);
