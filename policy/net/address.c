#include "policy/net/address.h"

#include <arpa/inet.h>

const struct address loopback4 = IPV4(127, 0, 0, 1), loopback6 = {{[15] = 1}};
static const struct address mapped = IPV4(0, 0, 0, 0);

/* The first match decides. Documentation ranges count as public. */
static const struct range {
    struct address start;
    unsigned bits;
    enum address_kind kind;
} ranges[] = {
    {IPV4(0, 0, 0, 0), MAPPED_BITS + 8, ADDRESS_RESERVED},
    {IPV4(10, 0, 0, 0), MAPPED_BITS + 8, ADDRESS_PRIVATE},
    {IPV4(100, 100, 100, 200), ADDRESS_BITS, ADDRESS_METADATA}, /* Alibaba */
    {IPV4(100, 64, 0, 0), MAPPED_BITS + 10, ADDRESS_PRIVATE},   /* CGNAT, Tailscale */
    {IPV4(127, 0, 0, 0), MAPPED_BITS + 8, ADDRESS_LOOPBACK},
    {IPV4(168, 63, 129, 16), ADDRESS_BITS, ADDRESS_METADATA}, /* Azure */
    {IPV4(169, 254, 0, 0), MAPPED_BITS + 16, ADDRESS_LINK_LOCAL},
    {IPV4(172, 16, 0, 0), MAPPED_BITS + 12, ADDRESS_PRIVATE},
    {IPV4(192, 0, 0, 0), MAPPED_BITS + 24, ADDRESS_RESERVED},
    {IPV4(192, 88, 99, 0), MAPPED_BITS + 24, ADDRESS_RESERVED},
    {IPV4(192, 168, 0, 0), MAPPED_BITS + 16, ADDRESS_PRIVATE},
    {IPV4(198, 18, 0, 0), MAPPED_BITS + 15, ADDRESS_SYNTHETIC},
    {IPV4(224, 0, 0, 0), MAPPED_BITS + 4, ADDRESS_MULTICAST},
    {IPV4(240, 0, 0, 0), MAPPED_BITS + 4, ADDRESS_RESERVED},
    {IPV4(0, 0, 0, 0), MAPPED_BITS, ADDRESS_PUBLIC},
    {{{[15] = 1}}, ADDRESS_BITS, ADDRESS_LOOPBACK},
    {{{0x00, 0x64, 0xff, 0x9b}}, 96, ADDRESS_PUBLIC},   /* NAT64 */
    {{{0x20, 0x01}}, 23, ADDRESS_RESERVED},             /* Teredo and other protocols */
    {{{0x20}}, 3, ADDRESS_PUBLIC},                      /* global unicast */
    {{{0xfd, 0x00, 0x0e, 0xc2}}, 32, ADDRESS_METADATA}, /* AWS */
    {{{0xfc}}, 7, ADDRESS_PRIVATE},
    {{{0xfe, 0x80}}, 10, ADDRESS_LINK_LOCAL},
    {{{0xfe, 0xc0}}, 10, ADDRESS_PRIVATE},
    {{{0xff}}, 8, ADDRESS_MULTICAST},
};

struct address address_from(int family, const void *bytes)
{
    struct address address = mapped;
    size_t size = family == AF_INET ? 4 : 16;
    memcpy(address.bytes + sizeof address - size, bytes, size);
    return address;
}

int address_family(const struct address *address)
{
    return memcmp(address, &mapped, MAPPED_BITS / 8) == 0 ? AF_INET : AF_INET6;
}

size_t address_size(const struct address *address)
{
    return address_family(address) == AF_INET ? 4 : 16;
}

const uint8_t *address_bytes(const struct address *address)
{
    return address->bytes + sizeof *address - address_size(address);
}

bool address_eq(const struct address *a, const struct address *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

struct address address_masked(const struct address *address, unsigned bits)
{
    struct address masked = {{0}};
    memcpy(masked.bytes, address->bytes, bits / 8);
    if (bits % 8)
        masked.bytes[bits / 8] = address->bytes[bits / 8] & (0xff00 >> bits % 8);
    return masked;
}

bool address_parse(const char *text, struct address *address)
{
    uint8_t bytes[16];
    int family = strchr(text, ':') ? AF_INET6 : AF_INET;
    if (inet_pton(family, text, bytes) != 1)
        return false;
    *address = address_from(family, bytes);
    return true;
}

const char *address_text(const struct address *address)
{
    return inet_ntop(address_family(address), address_bytes(address), arena_alloc(INET6_ADDRSTRLEN),
                     INET6_ADDRSTRLEN);
}

socklen_t address_to_socket(const struct address *address, uint16_t port, union socket_address *to)
{
    if (address_family(address) == AF_INET) {
        to->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port)};
        memcpy(&to->v4.sin_addr, address_bytes(address), 4);
        return sizeof to->v4;
    }
    to->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(port)};
    memcpy(&to->v6.sin6_addr, address, 16);
    return sizeof to->v6;
}

struct address address_of_socket(const union socket_address *from, uint16_t *port)
{
    bool v4 = from->any.sa_family == AF_INET;
    if (port)
        *port = ntohs(v4 ? from->v4.sin_port : from->v6.sin6_port);
    return v4 ? address_from(AF_INET, &from->v4.sin_addr)
              : address_from(AF_INET6, &from->v6.sin6_addr);
}

bool address_embedded(const struct address *address, struct address *inner)
{
    static const uint8_t nat64[12] = {0x00, 0x64, 0xff, 0x9b}, isatap[3] = {0x00, 0x5e, 0xfe};
    const uint8_t *bytes = address->bytes;
    if (bytes[0] == 0x20 && bytes[1] == 0x02)
        *inner = address_from(AF_INET, bytes + 2);
    else if (memcmp(bytes, nat64, sizeof nat64) == 0 ||
             ((bytes[8] & ~2) == 0 && memcmp(bytes + 9, isatap, sizeof isatap) == 0))
        *inner = address_from(AF_INET, bytes + 12);
    else
        return false;
    return true;
}

enum address_kind address_kind(const struct address *address)
{
    struct address inner;
    if (address_embedded(address, &inner) && address_kind(&inner) != ADDRESS_PUBLIC)
        return ADDRESS_RESERVED;
    array_each (range, ranges) {
        struct address masked = address_masked(address, range->bits);
        if (address_eq(&masked, &range->start))
            return range->kind;
    }
    return ADDRESS_RESERVED;
}
