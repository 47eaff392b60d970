/* IP addresses, and which of them are public. An IPv4 address is held in its IPv4-mapped form. */
#pragma once

#include <netinet/in.h>

#include "policy/base/text.h"

struct address {
    uint8_t bytes[16];
};

enum { ADDRESS_BITS = 128, MAPPED_BITS = 96 };
#define IPV4(a, b, c, d)                                                                           \
    {                                                                                              \
        .bytes = { [10] = 0xff, 0xff, a, b, c, d }                                                 \
    }

extern const struct address loopback4, loopback6;

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

struct address address_from(int family, const void *bytes);
int address_family(const struct address *address);
/* The 4 or 16 bytes that go in a packet. */
const uint8_t *address_bytes(const struct address *address);
size_t address_size(const struct address *address);
bool address_eq(const struct address *a, const struct address *b);
struct address address_masked(const struct address *address, unsigned bits);

/* Only the strict forms: "010.1" is no address. */
bool address_parse(const char *text, struct address *address);
const char *address_text(const struct address *address);

socklen_t address_to_socket(const struct address *address, uint16_t port, union socket_address *to);
struct address address_of_socket(const union socket_address *from, uint16_t *port);

/* The IPv4 address that a NAT64, 6to4 or ISATAP address leads to. */
bool address_embedded(const struct address *address, struct address *inner);

enum address_kind {
    ADDRESS_PUBLIC,
    ADDRESS_PRIVATE,
    ADDRESS_SYNTHETIC, /* some VPNs answer every name with one of these, and map it back */
    ADDRESS_LOOPBACK,
    ADDRESS_LINK_LOCAL,
    ADDRESS_METADATA,
    ADDRESS_MULTICAST,
    ADDRESS_RESERVED,
    /* Only the host's routes tell these (route.h). */
    ADDRESS_OWN,
    ADDRESS_NEIGHBOUR,
};
enum address_kind address_kind(const struct address *address);
