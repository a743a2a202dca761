/* The nftables rules that send each packet where it belongs. They only steer: without them there is no way out either.
 *
 *     chain sort     output      what is local, TCP and DNS pass; the rest is queued
 *     chain refuse   output      what comes back from the queue is rejected
 *     chain divert   prerouting  TCP that is not local goes to the proxy's transparent listeners
 *     chain wall     postrouting in a container, what would leave by an interface that is added later is dropped
 *     chain screen   prerouting  on a segment, the guests' IPv6 is queued
 *     chain bar      prerouting  and then dropped
 *
 * A segment's packets come in from outside, so there the first two are on the input hook. The rules outlast the shim,
 * and then drop what they would queue.
 */
#pragma once

#include "sandbox-shim/network/netlink.h"
#include "sandbox-shim/network/network.h"

#define STEERING_FIX                                                                                                   \
    "run `sudo modprobe -a nf_tables nfnetlink_queue nft_queue nft_tproxy nft_reject_inet`, on the host if this is a " \
    "container; if the kernel was upgraded since the last boot, reboot"

enum { STEERING_QUEUE = 0, STEERING_REFUSED_MARK = 1 };

/* `socket` is a NETLINK_NETFILTER one. */
MUST_USE bool steering_install(struct mnl_socket *socket, const struct network *network, struct error *error);
