/* The readers survive any bytes, and a request that is rewritten for the proxy is still one
 * request, with the same body. */
#include <assert.h>

#include "sandbox/broker/http.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ARENA_SCOPE;
    struct http_response response;
    if (http_read_response(data, size, &response) == READ_DONE)
        assert(response.head_size <= size);
    uint64_t span;
    bool last;
    if (http_read_chunk(data, size, size % 2, &span, &last) == READ_DONE)
        assert(span > 0 && (!last || span <= size));

    struct http_request request, again;
    if (http_read_request(data, size, &request) != READ_DONE)
        return 0;
    assert(http_read_request(data, request.head_size - 1, &again) == READ_MORE);
    if (request.tunnel || !name_valid(request.host))
        return 0;
    struct buffer head = http_for_proxy(&request, request.host, "c2VjcmV0");
    assert(http_read_request((const uint8_t *)head.at, head.count, &again) == READ_DONE);
    assert(again.head_size == head.count && str_eq(again.host, request.host));
    assert(again.body_size == request.body_size && again.chunked == request.chunked);
    return 0;
}
