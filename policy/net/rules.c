#include "policy/net/rules.h"

#include "policy/base/hash.h"

/* A name's key is the name, and a suffix's starts with its dot. A prefix's is a NUL, its length and
 * its first address. */
enum { PREFIX_KEY_SIZE = 2 + sizeof(struct address) };

static const uint8_t *prefix_key(uint8_t *key, const struct address *address, unsigned bits)
{
    struct address start = address_masked(address, bits);
    key[0] = 0;
    key[1] = bits;
    memcpy(key + 2, &start, sizeof start);
    return key;
}

static struct rule **bucket(const struct rules *rules, const void *key, size_t size, int port)
{
    return &rules->buckets[(hash_bytes(key, size) + port) & (rules->room - 1)];
}

static const struct rule *find_exact(const struct rules *rules, const void *key, size_t size,
                                     int port)
{
    const struct rule *rule = rules->count ? *bucket(rules, key, size, port) : NULL;
    while (rule && (rule->port != port || rule->size != size || memcmp(rule->key, key, size) != 0))
        rule = rule->next;
    return rule;
}

static const struct rule *find(const struct rules *rules, const void *key, size_t size, int port)
{
    const struct rule *rule = find_exact(rules, key, size, port);
    return rule ? rule : find_exact(rules, key, size, 0);
}

static void link_rule(struct rules *rules, struct rule *rule)
{
    struct rule **head = bucket(rules, rule->key, rule->size, rule->port);
    rule->next = *head;
    *head = rule;
}

static void grow(struct rules *rules)
{
    struct rule **old = rules->buckets;
    size_t old_room = rules->room;
    rules->room = old_room ? old_room * 4 : 16;
    rules->buckets = arena_alloc(rules->room * sizeof *old);
    for (size_t i = 0; i < old_room; i++)
        for (struct rule *rule = old[i], *next; rule; rule = next) {
            next = rule->next;
            link_rule(rules, rule);
        }
}

static void add(struct rules *rules, const void *key, size_t size, int port, const char *why)
{
    if (find_exact(rules, key, size, port))
        return;
    if (rules->count == rules->room)
        grow(rules);
    struct rule *rule = arena_alloc(sizeof *rule + size);
    *rule = (struct rule){.why = why, .port = port, .size = size};
    memcpy(rule->key, key, size);
    link_rule(rules, rule);
    rules->count++;
}

void rules_add_name(struct rules *rules, const char *pattern, uint16_t port, const char *why)
{
    const char *key = pattern + (*pattern == '*');
    add(rules, key, strlen(key), port, why);
    if (port)
        add(rules, key, strlen(key), SOME_PORT, why);
}

void rules_add_prefix(struct rules *rules, const struct address *start, unsigned bits,
                      uint16_t port, const char *why)
{
    uint8_t key[PREFIX_KEY_SIZE];
    add(rules, prefix_key(key, start, bits), sizeof key, port, why);
    rules->has_prefix[bits] = true;
}

const struct rule *rules_find_name(const struct rules *rules, const char *name, int port)
{
    const struct rule *rule = NULL;
    for (const char *key = name; !rule && key && *key; key = strchr(key + 1, '.'))
        rule = find(rules, key, strlen(key), port);
    return rule;
}

const struct rule *rules_find_address(const struct rules *rules, const struct address *address,
                                      int port)
{
    /* ::/0 holds the mapped range, but nobody means IPv4 by it. */
    int least = address_family(address) == AF_INET ? MAPPED_BITS : 0;
    const struct rule *rule = NULL;
    for (int bits = ADDRESS_BITS; !rule && rules->count && bits >= least; bits--)
        if (rules->has_prefix[bits]) {
            uint8_t key[PREFIX_KEY_SIZE];
            rule = find(rules, prefix_key(key, address, bits), sizeof key, port);
        }
    return rule;
}
