/* A message that is read can be written again, and no part of it reads as a whole one. */
#include <assert.h>

#include "sandbox/broker/socks.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct socks_message message, again;
    size_t length, length_again;
    bool anonymous;
    if (socks_read_greeting((struct cursor){data, size, false}, &anonymous, &length) == READ_DONE)
        assert(length <= size);
    if (socks_read((struct cursor){data, size, false}, &message, &length) != READ_DONE)
        return 0;
    assert(length <= size);
    assert(socks_read((struct cursor){data, length - 1, false}, &again, &length_again) ==
           READ_MORE);

    uint8_t written[SOCKS_ROOM];
    length = socks_write(written, &message);
    assert(socks_read((struct cursor){written, length, false}, &again, &length_again) == READ_DONE);
    assert(length_again == length && again.code == message.code && again.port == message.port &&
           str_eq(again.name, message.name) && address_eq(&again.address, &message.address));
    return 0;
}
