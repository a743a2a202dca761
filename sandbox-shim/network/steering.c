#include "sandbox-shim/network/steering.h"

#include <errno.h>
#include <libnftnl/chain.h>
#include <libnftnl/expr.h>
#include <libnftnl/rule.h>
#include <libnftnl/table.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nf_tables_compat.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/xt_NFQUEUE.h>
#include <netinet/icmp6.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/udp.h>
#include <unistd.h>

#include "base/memory.h"

#define TABLE "lychgate"
#define TARGET "NFQUEUE"
enum { TARGET_REVISION = 3, MLD2_LISTENER_REPORT = 143 };

/* What a guest's kernel sends unasked, to find its neighbours and routers. Like ARP, it is no attempt at anything. */
static const uint8_t chatter_types[] = {MLD_LISTENER_REPORT, MLD_LISTENER_REDUCTION, MLD2_LISTENER_REPORT,
                                        ND_ROUTER_SOLICIT,   ND_NEIGHBOR_SOLICIT,    ND_NEIGHBOR_ADVERT};

/* The IPv4 destinations that routing takes from an interface: all but 0/8, loopback and multicast. */
static const struct ipv4_range {
    uint32_t first, last;
} routed_ranges[] = {{0x01000000, 0x7effffff}, {0x80000000, 0xdfffffff}, {0xf0000000, 0xffffffff}};

/* Writes rules into a batch, an expression at a time. */
struct writer {
    struct netlink_batch batch;
    const char *chain;
    struct nftnl_rule *rule;
};

static struct nlmsghdr *add_message(struct writer *writer, uint16_t type)
{
    return nftnl_nlmsg_build_hdr(netlink_next(&writer->batch), type, NFPROTO_INET, NLM_F_CREATE | NLM_F_APPEND, 0);
}

static void write_table(struct writer *writer, uint16_t change)
{
    struct nftnl_table *table = memory_require(nftnl_table_alloc());
    nftnl_table_set_str(table, NFTNL_TABLE_NAME, TABLE);
    nftnl_table_nlmsg_build_payload(add_message(writer, change), table);
    nftnl_table_free(table);
}

static void begin_chain(struct writer *writer, const char *name, uint32_t hook, int32_t priority)
{
    struct nftnl_chain *chain = memory_require(nftnl_chain_alloc());
    nftnl_chain_set_str(chain, NFTNL_CHAIN_TABLE, TABLE);
    nftnl_chain_set_str(chain, NFTNL_CHAIN_NAME, name);
    nftnl_chain_set_u32(chain, NFTNL_CHAIN_HOOKNUM, hook);
    nftnl_chain_set_s32(chain, NFTNL_CHAIN_PRIO, priority);
    nftnl_chain_nlmsg_build_payload(add_message(writer, NFT_MSG_NEWCHAIN), chain);
    nftnl_chain_free(chain);
    writer->chain = name;
}

static struct nftnl_expr *add_expression(struct writer *writer, const char *name)
{
    if (!writer->rule)
        writer->rule = memory_require(nftnl_rule_alloc());
    struct nftnl_expr *expression = memory_require(nftnl_expr_alloc(name));
    nftnl_rule_add_expr(writer->rule, expression);
    return expression;
}

static void end_rule(struct writer *writer)
{
    nftnl_rule_set_str(writer->rule, NFTNL_RULE_TABLE, TABLE);
    nftnl_rule_set_str(writer->rule, NFTNL_RULE_CHAIN, writer->chain);
    nftnl_rule_nlmsg_build_payload(add_message(writer, NFT_MSG_NEWRULE), writer->rule);
    nftnl_rule_free(writer->rule);
    writer->rule = NULL;
}

static void compare(struct writer *writer, enum nft_cmp_ops relation, const void *value, size_t size)
{
    struct nftnl_expr *comparison = add_expression(writer, "cmp");
    nftnl_expr_set_u32(comparison, NFTNL_EXPR_CMP_SREG, NFT_REG_1);
    nftnl_expr_set_u32(comparison, NFTNL_EXPR_CMP_OP, relation);
    nftnl_expr_set(comparison, NFTNL_EXPR_CMP_DATA, value, size);
}

static void match_meta(struct writer *writer, uint32_t key, const void *value, size_t size)
{
    struct nftnl_expr *meta = add_expression(writer, "meta");
    nftnl_expr_set_u32(meta, NFTNL_EXPR_META_KEY, key);
    nftnl_expr_set_u32(meta, NFTNL_EXPR_META_DREG, NFT_REG_1);
    compare(writer, NFT_CMP_EQ, value, size);
}

static void load_bytes(struct writer *writer, uint32_t header, size_t offset, size_t size)
{
    struct nftnl_expr *payload = add_expression(writer, "payload");
    nftnl_expr_set_u32(payload, NFTNL_EXPR_PAYLOAD_BASE, header);
    nftnl_expr_set_u32(payload, NFTNL_EXPR_PAYLOAD_OFFSET, offset);
    nftnl_expr_set_u32(payload, NFTNL_EXPR_PAYLOAD_LEN, size);
    nftnl_expr_set_u32(payload, NFTNL_EXPR_PAYLOAD_DREG, NFT_REG_1);
}

static void match_bytes(struct writer *writer, uint32_t header, size_t offset, const void *value, size_t size)
{
    load_bytes(writer, header, offset, size);
    compare(writer, NFT_CMP_EQ, value, size);
}

/* The address stays loaded. */
static void match_ipv4_range(struct writer *writer, size_t offset, struct ipv4_range range)
{
    load_bytes(writer, NFT_PAYLOAD_NETWORK_HEADER, offset, sizeof(in_addr_t));
    compare(writer, NFT_CMP_GTE, &(in_addr_t){htonl(range.first)}, sizeof(in_addr_t));
    compare(writer, NFT_CMP_LTE, &(in_addr_t){htonl(range.last)}, sizeof(in_addr_t));
}

static void match_protocol(struct writer *writer, uint8_t protocol)
{
    match_meta(writer, NFT_META_L4PROTO, &protocol, sizeof protocol);
}

static void set_register(struct writer *writer, uint32_t destination, const void *value, size_t size)
{
    struct nftnl_expr *immediate = add_expression(writer, "immediate");
    nftnl_expr_set_u32(immediate, NFTNL_EXPR_IMM_DREG, destination);
    nftnl_expr_set(immediate, NFTNL_EXPR_IMM_DATA, value, size);
}

static void then(struct writer *writer, uint32_t outcome)
{
    struct nftnl_expr *verdict = add_expression(writer, "immediate");
    nftnl_expr_set_u32(verdict, NFTNL_EXPR_IMM_DREG, NFT_REG_VERDICT);
    nftnl_expr_set_u32(verdict, NFTNL_EXPR_IMM_VERDICT, outcome);
    end_rule(writer);
}

static void match_loopback(struct writer *writer, uint32_t direction)
{
    match_meta(writer, direction, &(uint32_t){NETWORK_LOOPBACK_INDEX}, sizeof(uint32_t));
}

static void accept_prefix(struct writer *writer, const struct network *network, uint8_t family, struct span prefix)
{
    if (network->kind == NETWORK_SEGMENT)
        match_loopback(writer, NFT_META_IIF);
    size_t offset = family == NFPROTO_IPV4 ? offsetof(struct iphdr, daddr) : offsetof(struct ip6_hdr, ip6_dst);
    match_meta(writer, NFT_META_NFPROTO, &family, sizeof family);
    match_bytes(writer, NFT_PAYLOAD_NETWORK_HEADER, offset, prefix.ptr, prefix.len);
    then(writer, NF_ACCEPT);
}

/* The workload's traffic with itself, and all that comes back to it. */
static void accept_local(struct writer *writer, const struct network *network)
{
    accept_prefix(writer, network, NFPROTO_IPV4, address_view(&network->own));
    accept_prefix(writer, network, NFPROTO_IPV4, SPAN("\x7f"));
    accept_prefix(writer, network, NFPROTO_IPV6,
                  (struct span){(const char *)&in6addr_loopback, sizeof in6addr_loopback});
}

static void queue_natively(struct writer *writer)
{
    nftnl_expr_set_u16(add_expression(writer, "queue"), NFTNL_EXPR_QUEUE_NUM, STEERING_QUEUE);
}

/* iptables' target, through nft_compat. */
static void queue_by_target(struct writer *writer)
{
    struct nftnl_expr *target = add_expression(writer, "target");
    struct xt_NFQ_info_v3 *options = memory_new(sizeof *options); /* the expression frees it */
    *options = (struct xt_NFQ_info_v3){.queuenum = STEERING_QUEUE, .queues_total = 1};
    nftnl_expr_set_str(target, NFTNL_EXPR_TG_NAME, TARGET);
    nftnl_expr_set_u32(target, NFTNL_EXPR_TG_REV, TARGET_REVISION);
    nftnl_expr_set(target, NFTNL_EXPR_TG_INFO, options, sizeof *options);
}

static void then_queue(struct writer *writer, bool uses_target)
{
    (uses_target ? queue_by_target : queue_natively)(writer);
    end_rule(writer);
}

/* At the output hook a queued packet still counts against its socket, so a flood waits and is not lost. */
static uint32_t sorting_hook(const struct network *network)
{
    return network->kind == NETWORK_SEGMENT ? NF_INET_LOCAL_IN : NF_INET_LOCAL_OUT;
}

static void write_sort(struct writer *writer, const struct network *network, bool uses_target)
{
    begin_chain(writer, "sort", sorting_hook(network), 0);
    match_protocol(writer, IPPROTO_TCP);
    then(writer, NF_ACCEPT);
    accept_local(writer, network);
    uint16_t port = htons(NETWORK_DNS_PORT);
    match_protocol(writer, IPPROTO_UDP);
    match_bytes(writer, NFT_PAYLOAD_TRANSPORT_HEADER, offsetof(struct udphdr, dest), &port, sizeof port);
    then(writer, NF_ACCEPT);
    then_queue(writer, uses_target);
}

static void match_refused(struct writer *writer)
{
    match_meta(writer, NFT_META_MARK, &(uint32_t){STEERING_REFUSED_MARK}, sizeof(uint32_t));
}

static void write_refuse(struct writer *writer, const struct network *network)
{
    begin_chain(writer, "refuse", sorting_hook(network), 1);
    match_refused(writer);
    struct nftnl_expr *reject = add_expression(writer, "reject");
    nftnl_expr_set_u32(reject, NFTNL_EXPR_REJECT_TYPE, NFT_REJECT_ICMPX_UNREACH);
    nftnl_expr_set_u8(reject, NFTNL_EXPR_REJECT_CODE, NFT_REJECT_ICMPX_PORT_UNREACH);
    end_rule(writer);
}

static void divert_to(struct writer *writer, const struct address *door)
{
    uint8_t family = address_is_ipv4(door) ? NFPROTO_IPV4 : NFPROTO_IPV6;
    uint16_t port = htons(NETWORK_DOOR_PORT);
    match_meta(writer, NFT_META_NFPROTO, &family, sizeof family);
    match_protocol(writer, IPPROTO_TCP);
    set_register(writer, NFT_REG_1, address_view(door).ptr, address_view(door).len);
    set_register(writer, NFT_REG_2, &port, sizeof port);
    struct nftnl_expr *tproxy = add_expression(writer, "tproxy");
    nftnl_expr_set_u32(tproxy, NFTNL_EXPR_TPROXY_FAMILY, family);
    nftnl_expr_set_u32(tproxy, NFTNL_EXPR_TPROXY_REG_ADDR, NFT_REG_1);
    nftnl_expr_set_u32(tproxy, NFTNL_EXPR_TPROXY_REG_PORT, NFT_REG_2);
    then(writer, NF_ACCEPT);
}

static void write_divert(struct writer *writer, const struct network *network)
{
    begin_chain(writer, "divert", NF_INET_PRE_ROUTING, 0);
    accept_local(writer, network);
    divert_to(writer, &network->door_v4);
    if (network->has_ipv6)
        divert_to(writer, &network->door_v6);
}

static void accept_routed(struct writer *writer, const struct network *network)
{
    uint32_t gateway = address_to_ipv4(&network->gateway), host_mask = UINT32_MAX >> network->prefix_bits;
    struct ipv4_range guests = {gateway & ~host_mask, gateway | host_mask};
    for (size_t i = 0; i < COUNT(routed_ranges); i++) {
        match_meta(writer, NFT_META_NFPROTO, &(uint8_t){NFPROTO_IPV4}, sizeof(uint8_t));
        match_ipv4_range(writer, offsetof(struct iphdr, saddr), guests);
        compare(writer, NFT_CMP_NEQ, address_view(&network->gateway).ptr, sizeof(in_addr_t));
        match_ipv4_range(writer, offsetof(struct iphdr, daddr), routed_ranges[i]);
        then(writer, NF_ACCEPT);
    }
}

static void drop_chatter(struct writer *writer)
{
    match_protocol(writer, IPPROTO_IGMP);
    then(writer, NF_DROP);
    for (size_t i = 0; i < COUNT(chatter_types); i++) {
        match_protocol(writer, IPPROTO_ICMPV6);
        match_bytes(writer, NFT_PAYLOAD_TRANSPORT_HEADER, offsetof(struct icmp6_hdr, icmp6_type), &chatter_types[i],
                    sizeof chatter_types[i]);
        then(writer, NF_DROP);
    }
}

/* Guests' IPv6, and the IPv4 that routing would drop in silence, go on record first. There is no address to send a
 * rejection from, or none to send it to. */
static void write_screen_and_bar(struct writer *writer, const struct network *network, bool uses_target)
{
    begin_chain(writer, "screen", NF_INET_PRE_ROUTING, -2);
    match_loopback(writer, NFT_META_IIF);
    then(writer, NF_ACCEPT);
    accept_routed(writer, network);
    drop_chatter(writer);
    then_queue(writer, uses_target);

    begin_chain(writer, "bar", NF_INET_PRE_ROUTING, -1);
    match_refused(writer);
    then(writer, NF_DROP);
}

static void write_wall(struct writer *writer)
{
    begin_chain(writer, "wall", NF_INET_POST_ROUTING, 0);
    match_loopback(writer, NFT_META_OIF);
    then(writer, NF_ACCEPT);
    then(writer, NF_DROP);
}

/* Kernels have one way to queue, or both. Trying one in a batch is slow: a failed batch waits for an RCU grace period.
 * Asking for the target would load three modules, so a kernel that has yet to load either is given the native way. */
static bool choose_target(struct mnl_socket *socket, bool *uses_target)
{
    *uses_target = false;
    if (access("/sys/module/nft_queue", F_OK) == 0 ||
        (access("/proc/modules", F_OK) == 0 && access("/sys/module/xt_NFQUEUE", F_OK) != 0))
        return true;
    struct netlink_batch batch = {0};
    struct nfgenmsg *header = netlink_add(&batch, NFNL_SUBSYS_NFT_COMPAT << 8 | NFNL_MSG_COMPAT_GET, 0, sizeof *header);
    header->nfgen_family = AF_INET;
    struct nlmsghdr *question = batch.last;
    mnl_attr_put_strz(question, NFTA_COMPAT_NAME, TARGET);
    mnl_attr_put_u32(question, NFTA_COMPAT_REV, htonl(TARGET_REVISION));
    mnl_attr_put_u32(question, NFTA_COMPAT_TYPE, htonl(1)); /* a target, as opposed to a match */
    *uses_target = netlink_send(socket, &batch);
    return *uses_target || errno == ENOENT || errno == EINVAL || errno == EPROTONOSUPPORT;
}

static bool send_rules(struct mnl_socket *socket, const struct network *network, bool uses_target)
{
    struct writer writer = {0};
    nftnl_batch_begin(netlink_next(&writer.batch), 0);
    write_table(&writer, NFT_MSG_NEWTABLE);
    if (network->kind == NETWORK_CONTAINER) {
        /* An earlier gateway's rules go in the same step. Only a table that exists can be deleted. */
        write_table(&writer, NFT_MSG_DELTABLE);
        write_table(&writer, NFT_MSG_NEWTABLE);
        write_wall(&writer);
    }
    if (network->kind == NETWORK_SEGMENT)
        write_screen_and_bar(&writer, network, uses_target);
    write_sort(&writer, network, uses_target);
    write_refuse(&writer, network);
    write_divert(&writer, network);
    nftnl_batch_end(netlink_next(&writer.batch), 0);
    return netlink_send(socket, &writer.batch);
}

bool steering_install(struct mnl_socket *socket, const struct network *network, struct error *error)
{
    bool uses_target;
    if (choose_target(socket, &uses_target) && (send_rules(socket, network, uses_target) ||
                                                (!uses_target && errno == ENOENT && send_rules(socket, network, true))))
        return true;
    return error_set_errno(error, STEERING_FIX, "cannot install the sandbox's packet rules");
}
