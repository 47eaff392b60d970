#include "sandbox/broker/wiring.h"

#include <errno.h>
#include <net/if.h>

#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_log.h>
#include <linux/rtnetlink.h>

#include "sandbox/broker/ruleset.h"
#include "sandbox/broker/sockets.h"

enum { LOOPBACK_INDEX = 1, REQUEST_ROOM = 1024, SYN_BYTES = 128 };
/* IFLA_GSO_IPV4_MAX_SIZE, which Linux has since 6.3 and ignores before, and its largest value. */
enum { LINK_PACKET_SIZE = 63, PACKET_SIZE_MAX = 8 * 65535 };

static size_t batch_size(const struct batch *batch)
{
    return batch->size + (batch->last ? batch->last->nlmsg_len : 0);
}

struct nlmsghdr *batch_add(struct batch *batch, uint16_t type, uint16_t flags, const char *needs)
{
    batch->size = batch_size(batch);
    batch->bytes = xrealloc(batch->bytes, batch->size + REQUEST_ROOM);
    memset(batch->bytes + batch->size, 0, REQUEST_ROOM);
    batch->last = mnl_nlmsg_put_header(batch->bytes + batch->size);
    batch->last->nlmsg_type = type;
    batch->last->nlmsg_flags = NLM_F_REQUEST | flags;
    batch->last->nlmsg_seq = batch->needs.count;
    vec_push(&batch->needs, needs);
    return batch->last;
}

/* The kernel has done the requests when send() returns, and answers only those that failed. */
static int batch_send(const struct batch *batch, int fd, const char *what, const char **missing)
{
    struct {
        struct nlmsghdr header;
        struct nlmsgerr body;
    } reply;
    if (send(fd, batch->bytes, batch_size(batch), 0) < 0)
        return fail_errno("cannot set up the egress jail's %s", what);
    if (recv(fd, &reply, sizeof reply, 0) < (ssize_t)sizeof reply)
        return 0;
    errno = -reply.body.error;
    size_t index = reply.header.nlmsg_seq;
    const char *needs = index < batch->needs.count ? batch->needs.at[index] : NULL;
    if (needs && missing &&
        (errno == ENOENT || errno == EOPNOTSUPP || errno == EINVAL || errno == EAFNOSUPPORT))
        *missing = needs;
    return fail_errno("cannot set up the egress jail's %s", what);
}

static void add_address(struct batch *batch, const struct address *address)
{
    int family = address_family(address);
    size_t size = address_size(address);
    struct nlmsghdr *request = batch_add(batch, RTM_NEWADDR, NLM_F_CREATE, NULL);
    *(struct ifaddrmsg *)mnl_nlmsg_put_extra_header(request, sizeof(struct ifaddrmsg)) =
        (struct ifaddrmsg){family, size * 8, IFA_F_NODAD, RT_SCOPE_UNIVERSE, LOOPBACK_INDEX};
    mnl_attr_put(request, IFA_LOCAL, size, address_bytes(address));
}

/* ip route add local default dev lo src ADDRESS congctl reno */
static void make_all_local(struct batch *batch, const struct address *address)
{
    int family = address_family(address);
    size_t size = address_size(address);
    add_address(batch, address);
    struct nlmsghdr *request = batch_add(batch, RTM_NEWROUTE, NLM_F_CREATE, NULL);
    *(struct rtmsg *)mnl_nlmsg_put_extra_header(request, sizeof(struct rtmsg)) =
        (struct rtmsg){.rtm_family = family,
                       .rtm_table = RT_TABLE_LOCAL,
                       .rtm_protocol = RTPROT_BOOT,
                       .rtm_scope = RT_SCOPE_HOST,
                       .rtm_type = RTN_LOCAL};
    mnl_attr_put_u32(request, RTA_OIF, LOOPBACK_INDEX);
    mnl_attr_put(request, RTA_PREFSRC, size, address_bytes(address));
    struct nlattr *metrics = mnl_attr_nest_start(request, RTA_METRICS);
    mnl_attr_put_strz(request, RTAX_CC_ALGO, INSIDE_CONGESTION);
    mnl_attr_nest_end(request, metrics);
}

static void raise_link(struct batch *batch)
{
    struct nlmsghdr *request = batch_add(batch, RTM_NEWLINK, 0, NULL);
    *(struct ifinfomsg *)mnl_nlmsg_put_extra_header(request, sizeof(struct ifinfomsg)) =
        (struct ifinfomsg){.ifi_index = LOOPBACK_INDEX, .ifi_flags = IFF_UP, .ifi_change = IFF_UP};
}

static void prepare_log(struct batch *batch)
{
    struct nlmsghdr *request =
        batch_add(batch, NFNL_SUBSYS_ULOG << 8 | NFULNL_MSG_CONFIG, 0, "nfnetlink_log");
    *(struct nfgenmsg *)mnl_nlmsg_put_extra_header(request, sizeof(struct nfgenmsg)) =
        (struct nfgenmsg){AF_UNSPEC, NFNETLINK_V0, htons(SYN_LOG_GROUP)};
    struct nfulnl_msg_config_mode mode = {htonl(SYN_BYTES), NFULNL_COPY_PACKET, 0};
    mnl_attr_put_u8(request, NFULA_CFG_CMD, NFULNL_CFG_CMD_BIND);
    mnl_attr_put(request, NFULA_CFG_MODE, sizeof mode, &mode);
    mnl_attr_put_u32(request, NFULA_CFG_QTHRESH, htonl(1));
}

void wiring_prepare(struct wiring *wiring, const struct net_policy *net, enum ipv6 host)
{
    /* Even without an IPv6 network, a server on the host may listen on ::1 alone. */
    wiring->ipv6 = host != IPV6_ABSENT;
    raise_link(&wiring->link);
    /* The hop to the broker costs by the packet, hardly by the byte. */
    mnl_attr_put_u32(wiring->link.last, LINK_PACKET_SIZE, PACKET_SIZE_MAX);
    make_all_local(&wiring->link, &jail_address4);
    if (host == IPV6_ROUTED)
        make_all_local(&wiring->link, &jail_address6);
    prepare_log(&wiring->log);
    ruleset_prepare(&wiring->rules, net, wiring->ipv6);
}

/* The kernel applies all of the rules or none. */
static int apply_rules(struct wiring *wiring)
{
    int filter = sockets_get(JAIL_FILTER, AF_INET);
    if (filter < 0 || sockets_get(JAIL_RAW, AF_INET) < 0) {
        wiring->missing = filter < 0 ? "nfnetlink" : "raw sockets";
        return -1;
    }
    if (batch_send(&wiring->log, filter, "packet log", &wiring->missing) < 0)
        return -1;
    return batch_send(&wiring->rules, filter, "nftables rules", &wiring->missing);
}

int wiring_apply(struct wiring *wiring)
{
    if (apply_rules(wiring) < 0 && !wiring->missing)
        return -1;
    if (wiring->missing) {
        wiring->link = (struct batch){0};
        raise_link(&wiring->link);
        add_address(&wiring->link, &jail_address4);
        add_address(&wiring->link, &jail_resolver);
    }
    if (batch_send(&wiring->link, sockets_get(JAIL_ROUTE, AF_INET), "addresses", NULL) < 0)
        return -1;
    if (!wiring->missing)
        return sockets_prepare_transparent(wiring->ipv6);
    sockets_prepare_proxy_mode();
    return 0;
}
