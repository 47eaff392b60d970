/* The query that goes to a resolver asks for the very name that was judged, and the reader of
 * answers survives any bytes. */
#include <assert.h>

#include "sandbox/broker/dns.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct dns_answer answer;
    struct dns_question question, again;
    uint8_t out[DNS_QUERY_ROOM];
    if (!dns_read_question(data, size, &question))
        return 0;
    assert(dns_read_question(out, dns_write_query(out, &question, 1), &again));
    assert(str_eq(question.name, again.name) && question.type == again.type);
    size_t length = dns_write_reply(out, &question, ns_r_noerror, &loopback4);
    assert(dns_read_answer(out, length, &question, question.id, &answer) &&
           answer.address_count == 1);

    AUTO_FREE uint8_t *reply = memcpy(xcalloc(size, 1), data, size);
    reply[2] |= 0x80;
    assert(dns_read_answer(reply, size, &question, question.id, &answer));
    dns_restore(reply, &question);
    return 0;
}
