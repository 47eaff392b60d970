#include "policy/net/listeners.h"

#include <libmnl/libmnl.h>
#include <netinet/tcp.h>
#include <stdalign.h>

#include <linux/inet_diag.h>
#include <linux/sock_diag.h>

#include "policy/net/address.h"

enum { REPLY_ROOM = 8192 };

static int note_listener(const struct nlmsghdr *message, void *ports)
{
    static const struct address any4 = IPV4(0, 0, 0, 0), any6;
    const struct inet_diag_msg *listener = mnl_nlmsg_get_payload(message);
    if (mnl_nlmsg_get_payload_len(message) < sizeof *listener)
        return MNL_CB_OK;
    struct address at = address_from(listener->idiag_family, listener->id.idiag_src);
    if (address_eq(&at, &loopback4) || address_eq(&at, &loopback6) || address_eq(&at, &any4) ||
        address_eq(&at, &any6))
        port_set_add(ports, ntohs(listener->id.idiag_sport));
    return MNL_CB_OK;
}

static int dump_family(int fd, int family, struct port_set *ports)
{
    static alignas(struct nlmsghdr) char reply[REPLY_ROOM];
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } request = {
        {sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP, 0, 0},
        {.sdiag_family = family, .sdiag_protocol = IPPROTO_TCP, .idiag_states = 1 << TCP_LISTEN},
    };
    int state = send(fd, &request, sizeof request, MSG_DONTWAIT) < 0 ? MNL_CB_ERROR : MNL_CB_OK;
    while (state == MNL_CB_OK) {
        ssize_t size = recv(fd, reply, sizeof reply, MSG_DONTWAIT);
        state = size < 0 ? MNL_CB_ERROR : mnl_cb_run(reply, size, 0, 0, note_listener, ports);
    }
    return state == MNL_CB_ERROR ? -1 : 0;
}

int listeners_find(int sock_diag, struct port_set *ports)
{
    *ports = (struct port_set){0};
    (void)dump_family(sock_diag, AF_INET6, ports); /* the kernel may have no IPv6 */
    return dump_family(sock_diag, AF_INET, ports);
}
