#include "sandbox-shim/network/packets.h"

#include <errno.h>
#include <limits.h>
#include <linux/netfilter.h>

#include <libnetfilter_queue/libnetfilter_queue.h>

#include "base/clock.h"
#include "base/file.h"

enum {
    ROUND_US = 1000 * 1000,
    HEADER_BYTES = 64, /* the longest IPv4 header, and two ports */
    PACKETS_PER_TURN = 256,
    LAST_PACKETS = 1024, /* more than the socket holds; a guest that outlives the task may never stop sending */
};

static bool bind_queue(struct mnl_socket *socket)
{
    struct netlink_batch batch = {0};
    struct nlmsghdr *message = nfq_nlmsg_put(netlink_next(&batch), NFQNL_MSG_CONFIG, STEERING_QUEUE);
    nfq_nlmsg_cfg_put_cmd(message, AF_UNSPEC, NFQNL_CFG_CMD_BIND);
    nfq_nlmsg_cfg_put_params(message, NFQNL_COPY_PACKET, HEADER_BYTES);
    /* The socket's buffer is the bound. A packet that is dropped there has used up an id, so it can be counted. */
    nfq_nlmsg_cfg_put_qmaxlen(message, UINT32_MAX);
    return mnl_socket_setsockopt(socket, NETLINK_NO_ENOBUFS, &(int){1}, sizeof(int)) == 0 &&
           netlink_send(socket, &batch);
}

bool packets_start(const struct network *network, int proxy, struct packets *out, struct error *error)
{
    *out = (struct packets){.socket = netlink_open(NETLINK_NETFILTER), .proxy = proxy, .door = network->door_v4};
    if (!out->socket || !bind_queue(out->socket))
        return error_set_errno(error, STEERING_FIX, "cannot open the packet queue");
    return steering_install(out->socket, network, error);
}

int packets_fd(const struct packets *packets)
{
    return mnl_socket_get_fd(packets->socket);
}

int packets_timeout_ms(const struct packets *packets)
{
    if (!packets->round_end_us)
        return -1;
    uint64_t now_us = clock_steady_us();
    return now_us < packets->round_end_us ? (int)((packets->round_end_us - now_us) / 1000) + 1 : 0;
}

static bool report(const struct packets *packets, const struct sandbox_packet *packet, struct error *error)
{
    CLEANUP(parcel_free) struct parcel parcel = {0};
    sandbox_packet_pack(packet, &parcel);
    return parcel_send(packets->proxy, &parcel, error);
}

/* Its sender is still waiting for the rejection, if it waits at all. */
static bool report_first(const struct packets *packets, struct sandbox_packet *packet, struct error *error)
{
    if (packets->senders)
        packet->sender =
            senders_find(packets->senders, &(struct sender_socket){packet->protocol, .port = packet->source_port});
    return report(packets, packet, error);
}

static bool end_round(struct packets *packets, struct error *error)
{
    packets->round_end_us = 0;
    for (struct sandbox_packet packet; tally_take(&packets->tally, &packet);)
        if (!report(packets, &packet, error))
            return false;
    return true;
}

/* Takes the next packet off the queue, if there is one, and counts those that were lost before it. */
static bool receive(struct packets *packets, struct sandbox_packet *out)
{
    _Alignas(struct nlmsghdr) char bytes[1024];
    const struct nlmsghdr *message = (const struct nlmsghdr *)bytes;
    while (mnl_socket_recvfrom(packets->socket, bytes, sizeof bytes) > 0) {
        struct nlattr *fields[NFQA_MAX + 1] = {0};
        if (message->nlmsg_type == NLMSG_ERROR || nfq_nlmsg_parse(message, fields) < 0 || !fields[NFQA_PACKET_HDR] ||
            !fields[NFQA_PAYLOAD])
            continue;
        const struct nfqnl_msg_packet_hdr *header = mnl_attr_get_payload(fields[NFQA_PACKET_HDR]);
        struct span payload = {mnl_attr_get_payload(fields[NFQA_PAYLOAD]),
                               mnl_attr_get_payload_len(fields[NFQA_PAYLOAD])};
        if (!tally_parse(payload, out))
            continue;
        packets->tally.others += ntohl(header->packet_id) - packets->last_id - 1;
        packets->last_id = ntohl(header->packet_id);
        return true;
    }
    return false;
}

/* A dropped packet would leave its sender waiting, so each goes on, marked, into the rule that rejects it. */
static bool reject_received(const struct packets *packets, struct error *error)
{
    _Alignas(struct nlmsghdr) char bytes[128] = {0};
    struct nlmsghdr *message = nfq_nlmsg_put(bytes, NFQNL_MSG_VERDICT_BATCH, STEERING_QUEUE);
    nfq_nlmsg_verdict_put(message, (int)packets->last_id, NF_ACCEPT);
    nfq_nlmsg_verdict_put_mark(message, STEERING_REFUSED_MARK);
    return mnl_socket_sendto(packets->socket, message, message->nlmsg_len) >= 0 ||
           error_set_errno(error, NULL, "cannot answer the packet queue");
}

static bool serve_up_to(struct packets *packets, size_t limit, struct error *error)
{
    size_t count = 0;
    for (struct sandbox_packet packet; count < limit && receive(packets, &packet); count++)
        if (tally_add(&packets->tally, &packet) && !report_first(packets, &packet, error))
            return false;
    if (count && !packets->round_end_us)
        packets->round_end_us = clock_steady_us() + ROUND_US;
    return !count || reject_received(packets, error);
}

bool packets_serve(struct packets *packets, struct error *error)
{
    return (packets_timeout_ms(packets) != 0 || end_round(packets, error)) &&
           serve_up_to(packets, PACKETS_PER_TURN, error);
}

/* Only a later packet's id shows how many were lost, so the shim sends the last one itself. */
static void count_last_losses(struct packets *packets)
{
    union endpoint door = endpoint_make(&packets->door, NETWORK_DOOR_PORT);
    CLEANUP(fd_close) int probe = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (sendto(probe, "", 0, 0, &door.any, endpoint_size(&door)) == 0)
        receive(packets, &(struct sandbox_packet){0});
}

bool packets_finish(struct packets *packets, struct error *error)
{
    if (!serve_up_to(packets, LAST_PACKETS, error))
        return false;
    if (packets->last_id)
        count_last_losses(packets);
    return end_round(packets, error);
}
