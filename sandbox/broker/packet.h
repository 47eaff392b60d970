/* Parses and builds the IP packets of the jail. No input or output happens here. */
#pragma once

#include "policy/net/address.h"

/* A flow's addresses and ports, in the direction from the sandbox. */
struct tuple {
    struct address source, destination;
    uint16_t source_port, port;
};

enum { TCP_HEADER_MAX = 60, DATAGRAM_MAX = 65535, PACKET_ROOM = 48 + DATAGRAM_MAX };

struct syn {
    struct tuple tuple;
    uint8_t header[TCP_HEADER_MAX]; /* with its options; any data will be sent again */
    uint8_t size;
};

bool packet_read_syn(const uint8_t *bytes, size_t size, struct syn *syn);
/* Reads a RST. The tuple's source is the side that refused. */
bool packet_read_reset(const uint8_t *bytes, size_t size, struct tuple *tuple);

enum refusal { REFUSE_PORT, REFUSE_HOST, REFUSE_NETWORK, REFUSE_PROHIBITED };

/* Each fills PACKET_ROOM bytes at most, and returns the size. */
size_t packet_syn(uint8_t *packet, const struct syn *syn);
/* A RST for REFUSE_PORT, else an ICMP error. */
size_t packet_refuse_syn(uint8_t *packet, const struct syn *syn, enum refusal refusal);
size_t packet_refuse_datagram(uint8_t *packet, const struct tuple *tuple, enum refusal refusal);
/* An IPv4 packet of that protocol to 127.0.0.1. A checksum follows the data. */
size_t packet_order(uint8_t *packet, uint8_t protocol, const void *data, size_t size);
/* Builds a UDP packet from the destination back to the source. Returns 0 if it is too large. */
size_t packet_reply(uint8_t *packet, const struct tuple *tuple, const void *data, size_t size);
