#include "sandbox/broker/packet.h"

#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>
#include <netinet/tcp.h>

#include "sandbox/broker/cursor.h"

enum { IP4_HEADER = 20, IP6_HEADER = 40, TCP_HEADER = 20, UDP_HEADER = 8, ICMP_HEADER = 8 };
enum { TCP_CHECKSUM = 16, UDP_CHECKSUM = 6, ICMP_CHECKSUM = 2, IP4_CHECKSUM = 10, HOPS = 64 };

static const struct {
    uint8_t v4, v6;
} icmp_codes[] = {
    [REFUSE_PORT] = {ICMP_PORT_UNREACH, ICMP6_DST_UNREACH_NOPORT},
    [REFUSE_HOST] = {ICMP_HOST_UNREACH, ICMP6_DST_UNREACH_ADDR},
    [REFUSE_NETWORK] = {ICMP_NET_UNREACH, ICMP6_DST_UNREACH_NOROUTE},
    [REFUSE_PROHIBITED] = {ICMP_PKT_FILTERED, ICMP6_DST_UNREACH_ADMIN},
};

static bool read_address(struct cursor *cursor, int family, struct address *address)
{
    struct cursor bytes = cursor_take(cursor, family == AF_INET ? 4 : 16);
    if (bytes.overrun)
        return false;
    *address = address_from(family, bytes.at);
    return address_family(address) == family;
}

/* Refuses fragments and IPv6 extension headers, which no ordinary SYN has. */
static bool read_ip(struct cursor *cursor, struct tuple *tuple)
{
    unsigned first = cursor_number(cursor, 1), header = (first & 15) * 4;
    int family = first >> 4 == 4 ? AF_INET : AF_INET6;
    if (family == AF_INET ? header < IP4_HEADER : first >> 4 != 6)
        return false;
    cursor_take(cursor, 5);
    if (family == AF_INET && cursor_number(cursor, 3) >> 8 & (IP_MF | IP_OFFMASK))
        return false;
    if (cursor_number(cursor, 1) != IPPROTO_TCP)
        return false;
    cursor_take(cursor, family == AF_INET ? 2 : 1);
    return read_address(cursor, family, &tuple->source) &&
           read_address(cursor, family, &tuple->destination) &&
           !cursor_take(cursor, family == AF_INET ? header - IP4_HEADER : 0).overrun;
}

bool packet_read_syn(const uint8_t *bytes, size_t size, struct syn *syn)
{
    struct cursor cursor = {bytes, size, false};
    if (!read_ip(&cursor, &syn->tuple))
        return false;
    struct cursor tcp = cursor;
    syn->tuple.source_port = cursor_number(&tcp, 2);
    syn->tuple.port = cursor_number(&tcp, 2);
    cursor_take(&tcp, 8);
    syn->size = (cursor_number(&tcp, 1) >> 4) * 4;
    unsigned flags = cursor_number(&tcp, 1) & (TH_SYN | TH_ACK | TH_RST | TH_FIN);
    struct cursor header = cursor_take(&cursor, syn->size);
    if (header.left < TCP_HEADER || flags != TH_SYN)
        return false;
    memcpy(syn->header, header.at, syn->size);
    return true;
}

bool packet_read_reset(const uint8_t *bytes, size_t size, struct tuple *tuple)
{
    struct cursor cursor = {bytes, size, false};
    if (!read_ip(&cursor, tuple))
        return false;
    tuple->source_port = cursor_number(&cursor, 2);
    tuple->port = cursor_number(&cursor, 2);
    cursor_take(&cursor, 9);
    return cursor_number(&cursor, 1) & TH_RST;
}

static uint32_t sum(const uint8_t *bytes, size_t size)
{
    uint32_t total = size % 2 ? bytes[size - 1] << 8 : 0;
    for (size_t i = 0; i + 1 < size; i += 2)
        total += bytes[i] << 8 | bytes[i + 1];
    return total;
}

static void put_checksum(uint8_t *at, uint64_t total)
{
    while (total >> 16)
        total = (total & 0xffff) + (total >> 16);
    put_number(at, total == 0xffff ? total : ~total, 2); /* to UDP, 0 means "none" */
}

static bool is_v4(const struct tuple *tuple)
{
    return address_family(&tuple->source) == AF_INET;
}

static uint8_t *body_of(uint8_t *packet, const struct tuple *tuple)
{
    return packet + (is_v4(tuple) ? IP4_HEADER : IP6_HEADER);
}

static struct tuple reversed(const struct tuple *tuple)
{
    return (struct tuple){tuple->destination, tuple->source, tuple->port, tuple->source_port};
}

/* Puts the IP header before a body that is in place, and the checksum into the body. */
static size_t finish(uint8_t *packet, const struct tuple *tuple, int protocol, size_t size,
                     size_t checksum_at)
{
    uint8_t *body = body_of(packet, tuple);
    size_t length = address_size(&tuple->source);
    uint8_t *addresses = body - 2 * length;
    memcpy(addresses, address_bytes(&tuple->source), length);
    memcpy(addresses + length, address_bytes(&tuple->destination), length);
    if (is_v4(tuple)) {
        uint8_t *at = put_number(put_number(packet, 0x4500, 2), IP4_HEADER + size, 2);
        put_number(put_number(at, 0, 4), HOPS << 24 | protocol << 16, 4);
        put_checksum(packet + IP4_CHECKSUM, sum(packet, IP4_HEADER));
    } else {
        put_number(put_number(put_number(packet, 6 << 28, 4), size, 2), protocol << 8 | HOPS, 2);
    }
    uint64_t pseudo = protocol == IPPROTO_ICMP ? 0 : sum(addresses, 2 * length) + protocol + size;
    put_number(body + checksum_at, 0, 2);
    put_checksum(body + checksum_at, pseudo + sum(body, size));
    return body + size - packet;
}

static uint8_t *put_ports(uint8_t *packet, const struct tuple *tuple)
{
    return put_number(put_number(body_of(packet, tuple), tuple->source_port, 2), tuple->port, 2);
}

size_t packet_syn(uint8_t *packet, const struct syn *syn)
{
    memcpy(body_of(packet, &syn->tuple), syn->header, syn->size);
    return finish(packet, &syn->tuple, IPPROTO_TCP, syn->size, TCP_CHECKSUM);
}

static size_t datagram(uint8_t *packet, const struct tuple *tuple, const void *data, size_t size)
{
    if (size > DATAGRAM_MAX - UDP_HEADER - (is_v4(tuple) ? IP4_HEADER : 0))
        return 0;
    put_number(put_ports(packet, tuple), UDP_HEADER + size, 2);
    memcpy(body_of(packet, tuple) + UDP_HEADER, data, size);
    return finish(packet, tuple, IPPROTO_UDP, UDP_HEADER + size, UDP_CHECKSUM);
}

size_t packet_reply(uint8_t *packet, const struct tuple *tuple, const void *data, size_t size)
{
    struct tuple back = reversed(tuple);
    return datagram(packet, &back, data, size);
}

size_t packet_order(uint8_t *packet, uint8_t protocol, const void *data, size_t size)
{
    struct tuple tuple = {.source = loopback4, .destination = loopback4};
    memcpy(body_of(packet, &tuple), data, size);
    return finish(packet, &tuple, protocol, size + 2, size);
}

/* Builds an ICMP error around the quoted packet, which the caller has written already. */
static size_t icmp_error(uint8_t *packet, const struct tuple *tuple, enum refusal refusal,
                         size_t quoted)
{
    struct tuple back = reversed(tuple);
    uint8_t *body = body_of(packet, tuple);
    memset(body, 0, ICMP_HEADER);
    body[0] = is_v4(tuple) ? ICMP_DEST_UNREACH : ICMP6_DST_UNREACH;
    body[1] = is_v4(tuple) ? icmp_codes[refusal].v4 : icmp_codes[refusal].v6;
    return finish(packet, &back, is_v4(tuple) ? IPPROTO_ICMP : IPPROTO_ICMPV6, ICMP_HEADER + quoted,
                  ICMP_CHECKSUM);
}

size_t packet_refuse_syn(uint8_t *packet, const struct syn *syn, enum refusal refusal)
{
    if (refusal != REFUSE_PORT)
        return icmp_error(packet, &syn->tuple, refusal,
                          packet_syn(body_of(packet, &syn->tuple) + ICMP_HEADER, syn));
    struct tuple back = reversed(&syn->tuple);
    uint32_t sequence = cursor_number(&(struct cursor){syn->header + 4, 4, false}, 4);
    uint8_t *at = put_number(put_number(put_ports(packet, &back), 0, 4), sequence + 1, 4);
    put_number(put_number(at, TCP_HEADER / 4 << 28 | (TH_RST | TH_ACK) << 16, 4), 0, 4);
    return finish(packet, &back, IPPROTO_TCP, TCP_HEADER, TCP_CHECKSUM);
}

size_t packet_refuse_datagram(uint8_t *packet, const struct tuple *tuple, enum refusal refusal)
{
    return icmp_error(packet, tuple, refusal,
                      datagram(body_of(packet, tuple) + ICMP_HEADER, tuple, "", 0));
}
