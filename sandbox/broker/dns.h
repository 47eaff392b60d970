/* Parses and writes DNS messages. No input or output happens here. */
#pragma once

#include <arpa/nameser.h>

#include "policy/net/name.h"

enum { DNS_QUERY_ROOM = 512, DNS_ALIASES_MAX = 16, DNS_ADDRESSES_MAX = 256, DNS_TYPE_HTTPS = 65 };

struct dns_question {
    uint16_t id, flags, type;
    uint16_t udp_size; /* 0 without EDNS */
    bool dnssec;
    uint8_t wire[NS_MAXCDNAME]; /* the name as the client spelled it */
    size_t wire_size;
    char name[NAME_ROOM]; /* as the rules see it; "." for the root */
};

/* Takes only a plain query with one question, in the class IN. */
bool dns_read_question(const uint8_t *bytes, size_t size, struct dns_question *question);
/* The name must be valid (name_valid). */
void dns_make_question(struct dns_question *question, const char *name, uint16_t type);

/* These fill DNS_QUERY_ROOM bytes at most. The query holds the name, the type and three flags of
 * the client's, and nothing else that it sent. The reply has one A record, or none. */
size_t dns_write_query(uint8_t *out, const struct dns_question *question, uint16_t id);
size_t dns_write_reply(uint8_t *out, const struct dns_question *question, ns_rcode code,
                       const struct address *address);

struct dns_answer {
    ns_rcode code;
    bool truncated;
    char aliases[DNS_ALIASES_MAX][NAME_ROOM]; /* the CNAME chain after the question's name */
    size_t alias_count;
    struct address addresses[DNS_ADDRESSES_MAX]; /* only those at the end of that chain */
    size_t address_count;
    uint32_t ttl;
};

/* Returns false unless the bytes are the reply to this question and id. */
bool dns_read_answer(const uint8_t *bytes, size_t size, const struct dns_question *question,
                     uint16_t id, struct dns_answer *answer);

/* Puts the client's id and letter case back into a reply that dns_read_answer accepted. */
void dns_restore(uint8_t *bytes, const struct dns_question *question);
