/* Sets of rules about names and addresses. A look-up costs the same however many there are. */
#pragma once

#include "policy/net/name.h"

/* As the port of a look-up: a rule for any one port will do. */
enum { SOME_PORT = -1 };

struct rule {
    const char *why;
    int port; /* 0 for every port */
    struct rule *next;
    size_t size;
    uint8_t key[];
};

/* All zero is empty. */
struct rules {
    struct rule **buckets;
    size_t count, room;
    bool has_prefix[ADDRESS_BITS + 1]; /* by length */
};

/* The pattern is a clean name, or "*." and one. Of two equal rules the first stays. */
void rules_add_name(struct rules *rules, const char *pattern, uint16_t port, const char *why);
void rules_add_prefix(struct rules *rules, const struct address *start, unsigned bits,
                      uint16_t port, const char *why);

/* A rule that covers it, or null. */
const struct rule *rules_find_name(const struct rules *rules, const char *name, int port);
const struct rule *rules_find_address(const struct rules *rules, const struct address *address,
                                      int port);
