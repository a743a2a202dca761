/* Finds the process that holds a socket, through the sandbox's /proc. */
#pragma once

#include "base/sender.h"

struct senders {
    int channel; /* on which the proxy asks */
    struct sender_allowance allowance;
};

/* Hands the proxy its end of the channel. */
MUST_USE bool senders_start(int proxy, struct senders *out, struct error *error);

/* Of several holders it gives the one with the highest pid, which mostly has inherited the socket in order to use it.
 * It gives up rather than take long. */
struct sender senders_find(struct senders *senders, const struct sender_socket *wanted);

/* For when the channel is readable. */
void senders_answer(struct senders *senders);
