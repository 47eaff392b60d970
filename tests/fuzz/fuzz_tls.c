/* How a stream is cut into segments does not change what is read from it. */
#include <assert.h>

#include "sandbox/broker/tls.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char name[NAME_ROOM], early_name[NAME_ROOM];
    enum reading whole = tls_read_server_name(data, size, name);
    enum reading early =
        tls_read_server_name(data, size ? size - 1 - data[size - 1] % size : 0, early_name);
    assert(early == READ_MORE || early == whole);
    assert(early != READ_DONE || str_eq(name, early_name));
    return 0;
}
