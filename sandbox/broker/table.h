/* Flows by their addresses and ports. The entry is a member of the flow. */
#pragma once

#include "sandbox/broker/packet.h"

struct table_entry {
    struct tuple tuple;
    struct table_entry *next;
};

/* All zero is empty, so an unused table touches no memory. */
struct table {
    struct table_entry *buckets[4096];
};

struct table_entry *table_find(struct table *table, const struct tuple *tuple);
void table_add(struct table *table, struct table_entry *entry, const struct tuple *tuple);
/* Does nothing if the entry is not in the table. */
void table_remove(struct table *table, struct table_entry *entry);
