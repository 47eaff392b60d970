#include "sandbox/broker/ruleset.h"

#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>

#include <libnftnl/chain.h>
#include <libnftnl/expr.h>
#include <libnftnl/rule.h>
#include <libnftnl/set.h>
#include <libnftnl/table.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>

#include "sandbox/broker/sockets.h"

#define TABLE "jail"
#define CHAIN "prerouting"
#define LOCAL_SET "local"

enum { PRIORITY_MANGLE = -150, NO_LISTENER_PORT = 1 };

/* The confined broker cannot change the rules. It edits the set of local ports by sending a key in
 * a marked packet of one of these protocols, which are reserved for experiments. */
enum { ORDER_ADD = 253, ORDER_DELETE = 254 };

struct local_key {
    struct address address;
    uint16_t port, padding;
};

static struct local_key key_of(const struct local_port *local)
{
    return (struct local_key){local->address, htons(local->port), 0};
}

static void *or_abort(void *object)
{
    if (!object)
        abort();
    return object;
}

static struct nlmsghdr *add_request(struct batch *batch, uint16_t type, const char *needs)
{
    bool frame = type == NFNL_MSG_BATCH_BEGIN || type == NFNL_MSG_BATCH_END;
    struct nlmsghdr *request = batch_add(batch, frame ? type : NFNL_SUBSYS_NFTABLES << 8 | type,
                                         frame ? 0 : NLM_F_CREATE | NLM_F_APPEND, needs);
    *(struct nfgenmsg *)mnl_nlmsg_put_extra_header(request, sizeof(struct nfgenmsg)) =
        (struct nfgenmsg){frame ? AF_UNSPEC : NFPROTO_INET, NFNETLINK_V0,
                          frame ? htons(NFNL_SUBSYS_NFTABLES) : 0};
    return request;
}

static struct nftnl_expr *add(struct nftnl_rule *rule, const char *name)
{
    struct nftnl_expr *expression = or_abort(nftnl_expr_alloc(name));
    nftnl_rule_add_expr(rule, expression);
    return expression;
}

static void compare(struct nftnl_rule *rule, enum nft_cmp_ops how, const void *value, size_t size)
{
    struct nftnl_expr *expression = add(rule, "cmp");
    nftnl_expr_set_u32(expression, NFTNL_EXPR_CMP_SREG, NFT_REG_1);
    nftnl_expr_set_u32(expression, NFTNL_EXPR_CMP_OP, how);
    nftnl_expr_set(expression, NFTNL_EXPR_CMP_DATA, value, size);
}

static void match_meta(struct nftnl_rule *rule, enum nft_meta_keys key, const void *value,
                       size_t size)
{
    struct nftnl_expr *expression = add(rule, "meta");
    nftnl_expr_set_u32(expression, NFTNL_EXPR_META_KEY, key);
    nftnl_expr_set_u32(expression, NFTNL_EXPR_META_DREG, NFT_REG_1);
    compare(rule, NFT_CMP_EQ, value, size);
}

static void load_into(struct nftnl_rule *rule, int which, enum nft_payload_bases base,
                      size_t offset, size_t size)
{
    struct nftnl_expr *expression = add(rule, "payload");
    nftnl_expr_set_u32(expression, NFTNL_EXPR_PAYLOAD_BASE, base);
    nftnl_expr_set_u32(expression, NFTNL_EXPR_PAYLOAD_OFFSET, offset);
    nftnl_expr_set_u32(expression, NFTNL_EXPR_PAYLOAD_LEN, size);
    nftnl_expr_set_u32(expression, NFTNL_EXPR_PAYLOAD_DREG, which);
}

static void load(struct nftnl_rule *rule, enum nft_payload_bases base, size_t offset, size_t size)
{
    load_into(rule, NFT_REG_1, base, offset, size);
}

static uint8_t family_of(const struct address *address)
{
    return address_family(address) == AF_INET ? NFPROTO_IPV4 : NFPROTO_IPV6;
}

/* Matches a prefix of the destination address. */
static void match_destination(struct nftnl_rule *rule, const struct address *address, size_t size)
{
    uint8_t family = family_of(address);
    match_meta(rule, NFT_META_NFPROTO, &family, 1);
    load(rule, NFT_PAYLOAD_NETWORK_HEADER,
         family == NFPROTO_IPV4 ? offsetof(struct ip, ip_dst) : offsetof(struct ip6_hdr, ip6_dst),
         size);
    compare(rule, NFT_CMP_EQ, address_bytes(address), size);
}

/* A protocol of 0 matches all. */
static struct nftnl_rule *start_rule(uint8_t protocol)
{
    struct nftnl_rule *rule = or_abort(nftnl_rule_alloc());
    nftnl_rule_set_str(rule, NFTNL_RULE_TABLE, TABLE);
    nftnl_rule_set_str(rule, NFTNL_RULE_CHAIN, CHAIN);
    if (protocol)
        match_meta(rule, NFT_META_L4PROTO, &protocol, 1);
    return rule;
}

static void end_rule(struct batch *batch, struct nftnl_rule *rule, int verdict, const char *needs)
{
    struct nftnl_expr *expression = add(rule, "immediate");
    nftnl_expr_set_u32(expression, NFTNL_EXPR_IMM_DREG, NFT_REG_VERDICT);
    nftnl_expr_set_u32(expression, NFTNL_EXPR_IMM_VERDICT, verdict);
    nftnl_rule_nlmsg_build_payload(add_request(batch, NFT_MSG_NEWRULE, needs), rule);
    nftnl_rule_free(rule);
}

static void end_with_log(struct batch *batch, struct nftnl_rule *rule)
{
    nftnl_expr_set_u16(add(rule, "log"), NFTNL_EXPR_LOG_GROUP, SYN_LOG_GROUP);
    end_rule(batch, rule, NF_DROP, "nft_log");
}

static void set_register(struct nftnl_rule *rule, int which, const void *value, size_t size)
{
    struct nftnl_expr *expression = add(rule, "immediate");
    nftnl_expr_set_u32(expression, NFTNL_EXPR_IMM_DREG, which);
    nftnl_expr_set(expression, NFTNL_EXPR_IMM_DATA, value, size);
}

/* The expression skips packets of the other family. */
static void end_with_tproxy(struct batch *batch, struct nftnl_rule *rule, const struct address *to,
                            uint16_t port)
{
    set_register(rule, NFT_REG_1, address_bytes(to), address_size(to));
    set_register(rule, NFT_REG_2, &(uint16_t){htons(port)}, 2);
    struct nftnl_expr *expression = add(rule, "tproxy");
    nftnl_expr_set_u32(expression, NFTNL_EXPR_TPROXY_FAMILY, family_of(to));
    nftnl_expr_set_u32(expression, NFTNL_EXPR_TPROXY_REG_ADDR, NFT_REG_1);
    nftnl_expr_set_u32(expression, NFTNL_EXPR_TPROXY_REG_PORT, NFT_REG_2);
    end_rule(batch, rule, NF_ACCEPT, "nft_tproxy");
}

static void add_table_and_chain(struct batch *batch)
{
    struct nftnl_table *table = or_abort(nftnl_table_alloc());
    nftnl_table_set_str(table, NFTNL_TABLE_NAME, TABLE);
    nftnl_table_nlmsg_build_payload(add_request(batch, NFT_MSG_NEWTABLE, "nf_tables"), table);
    nftnl_table_free(table);

    struct nftnl_chain *chain = or_abort(nftnl_chain_alloc());
    nftnl_chain_set_str(chain, NFTNL_CHAIN_TABLE, TABLE);
    nftnl_chain_set_str(chain, NFTNL_CHAIN_NAME, CHAIN);
    nftnl_chain_set_u32(chain, NFTNL_CHAIN_HOOKNUM, NF_INET_PRE_ROUTING);
    nftnl_chain_set_s32(chain, NFTNL_CHAIN_PRIO, PRIORITY_MANGLE);
    nftnl_chain_set_u32(chain, NFTNL_CHAIN_POLICY, NF_DROP);
    nftnl_chain_nlmsg_build_payload(add_request(batch, NFT_MSG_NEWCHAIN, "nf_tables"), chain);
    nftnl_chain_free(chain);
}

/* Starts a rule that matches the TCP flags SYN and ACK, and ignores the others. */
static struct nftnl_rule *start_flags_rule(enum nft_cmp_ops how, uint8_t flags)
{
    struct nftnl_rule *rule = start_rule(IPPROTO_TCP);
    load(rule, NFT_PAYLOAD_TRANSPORT_HEADER, offsetof(struct tcphdr, th_flags), 1);
    struct nftnl_expr *expression = add(rule, "bitwise");
    nftnl_expr_set_u32(expression, NFTNL_EXPR_BITWISE_SREG, NFT_REG_1);
    nftnl_expr_set_u32(expression, NFTNL_EXPR_BITWISE_DREG, NFT_REG_1);
    nftnl_expr_set_u32(expression, NFTNL_EXPR_BITWISE_LEN, 1);
    nftnl_expr_set(expression, NFTNL_EXPR_BITWISE_MASK, &(uint8_t){TH_SYN | TH_ACK}, 1);
    nftnl_expr_set(expression, NFTNL_EXPR_BITWISE_XOR, &(uint8_t){0}, 1);
    compare(rule, how, &flags, 1);
    return rule;
}

/* Copies to the broker each RST that answers a SYN, which has the sequence number 0. */
static void log_refusals(struct batch *batch)
{
    struct nftnl_rule *rule = start_rule(IPPROTO_TCP);
    load(rule, NFT_PAYLOAD_TRANSPORT_HEADER, offsetof(struct tcphdr, th_seq), 4);
    compare(rule, NFT_CMP_EQ, &(uint32_t){0}, 4);
    load(rule, NFT_PAYLOAD_TRANSPORT_HEADER, offsetof(struct tcphdr, th_flags), 1);
    compare(rule, NFT_CMP_EQ, &(uint8_t){TH_RST | TH_ACK}, 1);
    match_meta(rule, NFT_META_MARK, &(uint32_t){0}, 4);
    nftnl_expr_set_u16(add(rule, "log"), NFTNL_EXPR_LOG_GROUP, SYN_LOG_GROUP);
    end_rule(batch, rule, NF_ACCEPT, "nft_log");
}

static void accept_destination(struct batch *batch, const struct address *address, size_t size)
{
    struct nftnl_rule *rule = start_rule(0);
    match_destination(rule, address, size);
    end_rule(batch, rule, NF_ACCEPT, NULL);
}

static void add_local_set(struct batch *batch, const struct net_policy *net)
{
    struct nftnl_set *set = or_abort(nftnl_set_alloc());
    nftnl_set_set_str(set, NFTNL_SET_TABLE, TABLE);
    nftnl_set_set_str(set, NFTNL_SET_NAME, LOCAL_SET);
    nftnl_set_set_u32(set, NFTNL_SET_ID, 1);
    nftnl_set_set_u32(set, NFTNL_SET_KEY_LEN, sizeof(struct local_key));
    nftnl_set_set_u32(set, NFTNL_SET_FLAGS, NFT_SET_EVAL);
    nftnl_set_nlmsg_build_payload(add_request(batch, NFT_MSG_NEWSET, "nf_tables"), set);
    nftnl_set_free(set);
    vec_each (local, &net->local_ports) {
        struct local_key key = key_of(local);
        struct nftnl_set_elem *element = or_abort(nftnl_set_elem_alloc());
        nftnl_set_elem_set(element, NFTNL_SET_ELEM_KEY, &key, sizeof key);
        set = or_abort(nftnl_set_alloc());
        nftnl_set_set_str(set, NFTNL_SET_TABLE, TABLE);
        nftnl_set_set_str(set, NFTNL_SET_NAME, LOCAL_SET);
        nftnl_set_elem_add(set, element);
        nftnl_set_elems_nlmsg_build_payload(add_request(batch, NFT_MSG_NEWSETELEM, NULL), set);
        nftnl_set_free(set);
    }
}

/* The key fills the first register with the address, in its mapped form, and the next with the
 * port. */
static void divert_local_ports(struct batch *batch, uint8_t family)
{
    struct nftnl_rule *rule = start_rule(IPPROTO_TCP);
    match_meta(rule, NFT_META_NFPROTO, &family, 1);
    if (family == NFPROTO_IPV4) {
        set_register(rule, NFT_REG_1, &loopback4, sizeof loopback4);
        load_into(rule, NFT_REG32_03, NFT_PAYLOAD_NETWORK_HEADER, offsetof(struct ip, ip_dst), 4);
    } else {
        load(rule, NFT_PAYLOAD_NETWORK_HEADER, offsetof(struct ip6_hdr, ip6_dst), 16);
    }
    load_into(rule, NFT_REG_2, NFT_PAYLOAD_TRANSPORT_HEADER, offsetof(struct tcphdr, th_dport), 2);
    struct nftnl_expr *expression = add(rule, "lookup");
    nftnl_expr_set_u32(expression, NFTNL_EXPR_LOOKUP_SREG, NFT_REG_1);
    nftnl_expr_set_str(expression, NFTNL_EXPR_LOOKUP_SET, LOCAL_SET);
    end_with_log(batch, rule);
}

static void obey_order(struct batch *batch, uint8_t order, enum nft_dynset_ops operation)
{
    struct nftnl_rule *rule = start_rule(order);
    match_meta(rule, NFT_META_MARK, &(uint32_t){APPROVED_MARK}, 4);
    load(rule, NFT_PAYLOAD_TRANSPORT_HEADER, 0, sizeof(struct local_key));
    struct nftnl_expr *expression = add(rule, "dynset");
    nftnl_expr_set_u32(expression, NFTNL_EXPR_DYNSET_SREG_KEY, NFT_REG_1);
    nftnl_expr_set_u32(expression, NFTNL_EXPR_DYNSET_OP, operation);
    nftnl_expr_set_str(expression, NFTNL_EXPR_DYNSET_SET_NAME, LOCAL_SET);
    end_rule(batch, rule, NF_DROP, "nf_tables");
}

void ruleset_divert(const struct local_port *local, bool divert)
{
    struct local_key key = key_of(local);
    sockets_inject(packet_order(packet_room, divert ? ORDER_ADD : ORDER_DELETE, &key, sizeof key),
                   &loopback4);
}

void ruleset_prepare(struct batch *batch, const struct net_policy *net, bool ipv6)
{
    const struct address *listeners[] = {&listener_address4, &listener_address6};
    add_request(batch, NFNL_MSG_BATCH_BEGIN, "nf_tables");
    add_table_and_chain(batch);
    add_local_set(batch, net);
    /* First, since these are half of all packets. */
    struct nftnl_rule *from_broker = start_rule(0);
    match_meta(from_broker, NFT_META_MARK, &(uint32_t){STREAM_MARK}, 4);
    end_rule(batch, from_broker, NF_ACCEPT, NULL);
    log_refusals(batch);
    /* The client's first bytes can arrive on one CPU while the handshake ends on another. The
     * kernel's look-up may then miss the socket, and it would reset the connection. This look-up
     * comes first: what it finds is kept, and after a miss the socket is there for the next. */
    for (int i = 0; i <= ipv6; i++)
        end_with_tproxy(batch, start_flags_rule(NFT_CMP_EQ, TH_ACK), listeners[i],
                        NO_LISTENER_PORT);
    end_rule(batch, start_flags_rule(NFT_CMP_NEQ, TH_SYN), NF_ACCEPT, NULL);
    for (int i = 0; i <= ipv6; i++) {
        struct nftnl_rule *rule = start_rule(IPPROTO_TCP);
        match_meta(rule, NFT_META_MARK, &(uint32_t){APPROVED_MARK}, 4);
        end_with_tproxy(batch, rule, listeners[i], LISTENER_PORT);
    }
    for (int i = 0; i <= ipv6; i++)
        divert_local_ports(batch, family_of(listeners[i]));
    obey_order(batch, ORDER_ADD, NFT_DYNSET_OP_ADD);
    obey_order(batch, ORDER_DELETE, NFT_DYNSET_OP_DELETE);
    accept_destination(batch, &loopback4, 1);
    accept_destination(batch, &jail_address4, 4);
    accept_destination(batch, &loopback6, 16);
    accept_destination(batch, &jail_address6, 16);
    end_with_log(batch, start_rule(IPPROTO_TCP));
    for (int i = 0; i <= ipv6; i++)
        end_with_tproxy(batch, start_rule(IPPROTO_UDP), listeners[i], LISTENER_PORT);
    add_request(batch, NFNL_MSG_BATCH_END, NULL);
}
