/* The SYN that is sent again is the one that was judged. */
#include <assert.h>

#include "sandbox/broker/packet.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static uint8_t packet[PACKET_ROOM];
    struct syn syn, again;
    if (!packet_read_syn(data, size, &syn))
        return 0;
    assert(packet_read_syn(packet, packet_syn(packet, &syn), &again));
    assert(memcmp(&syn.tuple, &again.tuple, sizeof syn.tuple) == 0 && syn.size == again.size);
    for (enum refusal refusal = REFUSE_PORT; refusal <= REFUSE_PROHIBITED; refusal++) {
        assert(!packet_read_syn(packet, packet_refuse_syn(packet, &syn, refusal), &again));
        assert(packet_refuse_datagram(packet, &syn.tuple, refusal) > 0);
    }
    assert(packet_reply(packet, &syn.tuple, data, size) <= sizeof packet);
    return 0;
}
