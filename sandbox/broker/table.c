#include "sandbox/broker/table.h"

#include "policy/base/hash.h"

/* Returns the link that points to the tuple's entry, or the null link at the end of its chain. */
static struct table_entry **place_of(struct table *table, const struct tuple *tuple)
{
    struct table_entry **place =
        &table->buckets[hash_bytes(tuple, sizeof *tuple) % LENGTH(table->buckets)];
    while (*place && memcmp(&(*place)->tuple, tuple, sizeof *tuple) != 0)
        place = &(*place)->next;
    return place;
}

struct table_entry *table_find(struct table *table, const struct tuple *tuple)
{
    return *place_of(table, tuple);
}

void table_add(struct table *table, struct table_entry *entry, const struct tuple *tuple)
{
    *entry = (struct table_entry){*tuple, NULL};
    *place_of(table, tuple) = entry;
}

void table_remove(struct table *table, struct table_entry *entry)
{
    struct table_entry **place = place_of(table, &entry->tuple);
    if (*place == entry)
        *place = entry->next;
}
