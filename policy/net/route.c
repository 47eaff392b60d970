#include "policy/net/route.h"

#include <errno.h>
#include <libmnl/libmnl.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <stdalign.h>

/* A wider route without a gateway is a tunnel's way to the internet, not a link's own subnet. */
enum { WIDEST_LINK4 = 8, WIDEST_LINK6 = 16, REQUEST_ROOM = 128, REPLY_ROOM = 8192 };

struct route {
    unsigned type, bits, link;
    bool has_gateway;
    struct address gateway;
};

int routes_open(void)
{
    int routes = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_ROUTE);
    return routes < 0 ? fail_errno("cannot read the host's routes") : routes;
}

/* The kernel answers within send() and recv(), so nothing here waits. */
static int ask(int routes, struct nlmsghdr *request, mnl_cb_t read_reply, void *result)
{
    static alignas(struct nlmsghdr) char reply[REPLY_ROOM];
    request->nlmsg_flags |= NLM_F_REQUEST;
    if (send(routes, request, request->nlmsg_len, 0) < 0)
        return errno;
    int state = MNL_CB_OK;
    while (state == MNL_CB_OK) {
        ssize_t size = recv(routes, reply, sizeof reply, 0);
        state = size < 0 ? MNL_CB_ERROR : mnl_cb_run(reply, size, 0, 0, read_reply, result);
    }
    return state == MNL_CB_ERROR ? errno : 0;
}

static int read_route_attribute(const struct nlattr *attribute, void *result)
{
    struct route *route = result;
    unsigned type = mnl_attr_get_type(attribute), size = mnl_attr_get_payload_len(attribute);
    route->has_gateway |= type == RTA_GATEWAY || type == RTA_VIA;
    if (type == RTA_OIF && size == 4)
        route->link = mnl_attr_get_u32(attribute);
    if (type == RTA_GATEWAY && (size == 4 || size == 16))
        route->gateway =
            address_from(size == 4 ? AF_INET : AF_INET6, mnl_attr_get_payload(attribute));
    return MNL_CB_OK;
}

static int read_route(const struct nlmsghdr *message, void *result)
{
    const struct rtmsg *header = mnl_nlmsg_get_payload(message);
    *(struct route *)result = (struct route){.type = header->rtm_type, .bits = header->rtm_dst_len};
    mnl_attr_parse(message, sizeof *header, read_route_attribute, result);
    return MNL_CB_STOP;
}

static int get_route(int routes, const struct address *address, unsigned flags, struct route *route)
{
    alignas(struct nlmsghdr) char bytes[REQUEST_ROOM] = {0};
    struct nlmsghdr *request = mnl_nlmsg_put_header(bytes);
    request->nlmsg_type = RTM_GETROUTE;
    *(struct rtmsg *)mnl_nlmsg_put_extra_header(request, sizeof(struct rtmsg)) =
        (struct rtmsg){.rtm_family = address_family(address),
                       .rtm_dst_len = address_size(address) * 8,
                       .rtm_flags = flags};
    mnl_attr_put(request, RTA_DST, address_size(address), address_bytes(address));
    return ask(routes, request, read_route, route);
}

static int read_link_flags(const struct nlmsghdr *message, void *flags)
{
    *(unsigned *)flags = ((const struct ifinfomsg *)mnl_nlmsg_get_payload(message))->ifi_flags;
    return MNL_CB_STOP;
}

/* Tun, WireGuard and PPP links have one far end and no neighbours to ask for. */
static bool is_tunnel(int routes, unsigned link)
{
    struct {
        struct nlmsghdr header;
        struct ifinfomsg body;
    } request = {{.nlmsg_len = sizeof request, .nlmsg_type = RTM_GETLINK},
                 {.ifi_index = (int)link}};
    unsigned flags = 0;
    return ask(routes, &request.header, read_link_flags, &flags) == 0 && flags & IFF_POINTOPOINT;
}

static int list_addresses(int routes, int family, mnl_cb_t read_one, void *result)
{
    struct {
        struct nlmsghdr header;
        struct ifaddrmsg body;
    } request = {
        {.nlmsg_len = sizeof request, .nlmsg_type = RTM_GETADDR, .nlmsg_flags = NLM_F_DUMP},
        {.ifa_family = family},
    };
    int error = ask(routes, &request.header, read_one, result);
    char rest;
    while (error && recv(routes, &rest, 1, 0) > 0) /* a broken dump must not answer the next */
        ;
    return error;
}

static bool fits_a_link(const struct address *address, unsigned bits)
{
    return bits >= (address_family(address) == AF_INET ? WIDEST_LINK4 : WIDEST_LINK6);
}

struct subnet_search {
    const struct address *address;
    unsigned link, bits;
    bool found;
};

/* IFA_ADDRESS is the peer's address if the link has one, and otherwise the host's. */
static int read_subnet_attribute(const struct nlattr *attribute, void *result)
{
    struct subnet_search *search = result;
    size_t size = address_size(search->address);
    if (mnl_attr_get_type(attribute) != IFA_ADDRESS || mnl_attr_get_payload_len(attribute) != size)
        return MNL_CB_OK;
    unsigned bits = ADDRESS_BITS - size * 8 + search->bits;
    struct address own =
        address_from(address_family(search->address), mnl_attr_get_payload(attribute));
    struct address subnet = address_masked(&own, bits);
    struct address wanted = address_masked(search->address, bits);
    search->found |= address_eq(&subnet, &wanted);
    return MNL_CB_OK;
}

static int read_subnet(const struct nlmsghdr *message, void *result)
{
    const struct ifaddrmsg *header = mnl_nlmsg_get_payload(message);
    struct subnet_search *search = result;
    search->bits = header->ifa_prefixlen;
    if (header->ifa_index == search->link && fits_a_link(search->address, search->bits))
        mnl_attr_parse(message, sizeof *header, read_subnet_attribute, search);
    return MNL_CB_OK;
}

/* For an address that is reached without a gateway. A tunnel's routes say what it carries, not who
 * is next door, so its addresses decide. A VPN that hands out synthetic addresses may take its own
 * from the same range. */
static int find_neighbour(int routes, const struct address *address, unsigned link, bool *found)
{
    if (!is_tunnel(routes, link)) {
        struct route entry = {0};
        int error = get_route(routes, address, RTM_F_FIB_MATCH, &entry);
        *found = fits_a_link(address, entry.bits);
        return error;
    }
    struct subnet_search search = {.address = address, .link = link};
    int error = address_kind(address) == ADDRESS_SYNTHETIC
                    ? 0
                    : list_addresses(routes, address_family(address), read_subnet, &search);
    *found = search.found;
    return error;
}

int routes_classify(int routes, const struct address *address, enum address_kind *kind)
{
    *kind = address_kind(address);
    if (*kind != ADDRESS_PUBLIC && *kind != ADDRESS_SYNTHETIC && *kind != ADDRESS_PRIVATE)
        return 0;
    struct address inner;
    if (*kind == ADDRESS_PUBLIC && address_embedded(address, &inner))
        (void)routes_classify(routes, &inner, kind); /* an IPv6-only host has no such route */

    struct route route = {0};
    int error = get_route(routes, address, 0, &route);
    if (error || (*kind != ADDRESS_PUBLIC && *kind != ADDRESS_SYNTHETIC))
        return error;
    if (route.type != RTN_UNICAST) {
        *kind = route.type == RTN_BROADCAST ? ADDRESS_MULTICAST : ADDRESS_OWN;
    } else if (route.has_gateway) {
        if (address_eq(&route.gateway, address))
            *kind = ADDRESS_NEIGHBOUR;
    } else {
        bool neighbour;
        error = find_neighbour(routes, address, route.link, &neighbour);
        if (neighbour)
            *kind = ADDRESS_NEIGHBOUR;
    }
    return error;
}

static int read_address(const struct nlmsghdr *message, void *found)
{
    const struct ifaddrmsg *header = mnl_nlmsg_get_payload(message);
    enum ipv6 reach = header->ifa_scope < RT_SCOPE_LINK ? IPV6_ROUTED : IPV6_LOCAL;
    if (header->ifa_family == AF_INET6 && reach > *(enum ipv6 *)found)
        *(enum ipv6 *)found = reach;
    return MNL_CB_OK;
}

enum ipv6 routes_ipv6(int routes)
{
    enum ipv6 found = IPV6_ABSENT;
    (void)list_addresses(routes, AF_INET6, read_address, &found);
    return found;
}
