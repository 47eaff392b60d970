#include "sandbox/broker/dns.h"

#include <ctype.h>

#include "sandbox/broker/cursor.h"

enum {
    FLAG_REPLY = 0x8000,
    FLAG_OPCODE = 0x7800,
    FLAG_TRUNCATED = 0x200,
    FLAG_RECURSE = 0x100,
    FLAG_RECURSES = 0x80,
    FLAG_AUTHENTIC = 0x20,
    FLAG_UNCHECKED = 0x10,
    FLAG_CODE = 0xf,
};
enum { UDP_SIZE_MOST = 4096, POINTER_TO_QUESTION = 0xc000 | NS_HFIXEDSZ, OWN_TTL = 60 };

struct record {
    char owner[NAME_ROOM];
    uint16_t type, class;
    uint32_t ttl;
    struct cursor data;
};

/* A name without compression. A dot within a label becomes ?, so it cannot fake a boundary. */
static bool read_labels(struct cursor *cursor, char name[NAME_ROOM])
{
    size_t length = 0;
    for (struct cursor label; (label = cursor_counted(cursor, 1)).left;) {
        if (label.left > NS_MAXLABEL || length + label.left + 2 > NS_MAXCDNAME)
            return false;
        for (size_t i = 0; i < label.left; i++)
            name[length++] = name_byte(label.at[i]);
        name[length++] = '.';
    }
    if (length)
        name[length - 1] = '\0';
    else
        memcpy(name, ".", 2);
    return !cursor->overrun;
}

static bool read_name(const struct cursor *message, struct cursor *cursor, char name[NAME_ROOM])
{
    uint8_t wire[NS_MAXCDNAME];
    int used =
        ns_name_unpack(message->at, message->at + message->left, cursor->at, wire, sizeof wire);
    return used > 0 && !cursor_take(cursor, used).overrun &&
           read_labels(&(struct cursor){wire, sizeof wire, false}, name);
}

static bool read_record(const struct cursor *message, struct cursor *cursor, struct record *record)
{
    if (!read_name(message, cursor, record->owner))
        return false;
    record->type = cursor_number(cursor, 2);
    record->class = cursor_number(cursor, 2);
    record->ttl = cursor_number(cursor, 4);
    record->data = cursor_counted(cursor, 2);
    return !cursor->overrun;
}

/* Reads the header and the question, and leaves the cursor at the first record. */
static bool read_start(struct cursor *cursor, struct dns_question *question, unsigned *answers)
{
    *question = (struct dns_question){.id = cursor_number(cursor, 2)};
    question->flags = cursor_number(cursor, 2);
    unsigned questions = cursor_number(cursor, 2);
    *answers = cursor_number(cursor, 2);
    cursor_take(cursor, 4);
    const uint8_t *wire = cursor->at;
    if (questions != 1 || question->flags & FLAG_OPCODE || !read_labels(cursor, question->name))
        return false;
    question->wire_size = cursor->at - wire;
    memcpy(question->wire, wire, question->wire_size);
    question->type = cursor_number(cursor, 2);
    return cursor_number(cursor, 2) == ns_c_in;
}

bool dns_read_question(const uint8_t *bytes, size_t size, struct dns_question *question)
{
    struct cursor message = {bytes, size, false}, cursor = message;
    struct record record;
    unsigned answers;
    if (!read_start(&cursor, question, &answers) || question->flags & FLAG_REPLY)
        return false;
    if (read_record(&message, &cursor, &record) && record.type == ns_t_opt) {
        question->udp_size = record.class < NS_PACKETSZ     ? NS_PACKETSZ
                             : record.class > UDP_SIZE_MOST ? UDP_SIZE_MOST
                                                            : record.class;
        question->dnssec = record.ttl & NS_OPT_DNSSEC_OK;
    }
    return true;
}

void dns_make_question(struct dns_question *question, const char *name, uint16_t type)
{
    *question = (struct dns_question){.flags = FLAG_RECURSE, .type = type};
    ns_name_pton(name, question->wire, sizeof question->wire);
    question->wire_size = strlen(name) + 2;
    memcpy(question->name, name, strlen(name) + 1);
}

static uint8_t *put_start(uint8_t *at, const struct dns_question *question, uint16_t id,
                          uint16_t flags, unsigned answers)
{
    at = put_number(put_number(put_number(at, id, 2), flags, 2), 1, 2);
    at = put_number(put_number(at, answers, 2), question->udp_size > 0, 4);
    at = mempcpy(at, question->wire, question->wire_size);
    return put_number(put_number(at, question->type, 2), ns_c_in, 2);
}

static uint8_t *put_edns(uint8_t *at, const struct dns_question *question)
{
    if (!question->udp_size)
        return at;
    at = put_number(put_number(at, ns_t_opt, 3), question->udp_size, 2);
    return put_number(put_number(at, question->dnssec ? NS_OPT_DNSSEC_OK : 0, 4), 0, 2);
}

size_t dns_write_query(uint8_t *out, const struct dns_question *question, uint16_t id)
{
    uint16_t flags = question->flags & (FLAG_RECURSE | FLAG_AUTHENTIC | FLAG_UNCHECKED);
    uint8_t *end = put_edns(put_start(out, question, id, flags, 0), question);
    /* Lower-casing the whole name is safe, because a label's length is below 'A'. */
    for (uint8_t *at = out + NS_HFIXEDSZ; at < out + NS_HFIXEDSZ + question->wire_size; at++)
        *at = tolower(*at);
    return end - out;
}

size_t dns_write_reply(uint8_t *out, const struct dns_question *question, ns_rcode code,
                       const struct address *address)
{
    uint16_t flags = FLAG_REPLY | FLAG_RECURSES | (question->flags & FLAG_RECURSE) | code;
    uint8_t *at = put_start(out, question, question->id, flags, address != NULL);
    if (address) {
        at = put_number(put_number(put_number(at, POINTER_TO_QUESTION, 2), ns_t_a, 2), ns_c_in, 2);
        at = mempcpy(put_number(put_number(at, OWN_TTL, 4), 4, 2), address_bytes(address), 4);
    }
    return put_edns(at, question) - out;
}

/* Follows one link of a CNAME chain: collects the name's addresses, and returns whether it has an
 * alias. */
static bool read_step(const struct cursor *message, struct cursor cursor, unsigned count,
                      const char *name, struct dns_answer *answer)
{
    struct record record;
    while (count-- && read_record(message, &cursor, &record)) {
        if (record.class != ns_c_in || !str_eq(record.owner, name))
            continue;
        if (record.type == ns_t_cname)
            return answer->alias_count < DNS_ALIASES_MAX &&
                   read_name(message, &record.data, answer->aliases[answer->alias_count]);
        size_t size = record.type == ns_t_a ? 4 : record.type == ns_t_aaaa ? 16 : 0;
        if (size && record.data.left == size && answer->address_count < DNS_ADDRESSES_MAX) {
            answer->addresses[answer->address_count++] =
                address_from(size == 4 ? AF_INET : AF_INET6, record.data.at);
            answer->ttl = record.ttl;
        }
    }
    return false;
}

bool dns_read_answer(const uint8_t *bytes, size_t size, const struct dns_question *question,
                     uint16_t id, struct dns_answer *answer)
{
    struct cursor message = {bytes, size, false}, cursor = message;
    struct dns_question echo;
    unsigned count;
    if (!read_start(&cursor, &echo, &count) || !(echo.flags & FLAG_REPLY) || echo.id != id ||
        echo.type != question->type || echo.wire_size != question->wire_size ||
        !str_eq(echo.name, question->name))
        return false;
    answer->code = echo.flags & FLAG_CODE;
    answer->truncated = echo.flags & FLAG_TRUNCATED;
    answer->alias_count = answer->address_count = answer->ttl = 0;
    for (const char *name = question->name; read_step(&message, cursor, count, name, answer);)
        name = answer->aliases[answer->alias_count++];
    return true;
}

void dns_restore(uint8_t *bytes, const struct dns_question *question)
{
    put_number(bytes, question->id, 2);
    memcpy(bytes + NS_HFIXEDSZ, question->wire, question->wire_size);
}
