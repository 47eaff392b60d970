/* An item's key rules: the allow-list of what a sandbox may put into the host's settings. */
#pragma once

#include "sandbox/warden/state/document.h"
#include "sandbox/warden/state/item.h"

struct rule {
    enum key_class class;
    enum value_shape shape;
    struct strings names;
};

struct rules {
    const struct job *job;
    struct VEC(struct rule) all;
    struct strings members, accounts;
};

struct rules rules_of(const struct item *item);
/* A document_opens, whose context is the rules. */
bool rules_open(const struct strings *path, const void *rules);
/* Private for a null entry. */
enum key_class rules_class(const struct rules *rules, const struct entry *entry);
/* What tells this entry's account from another's; null for a null entry. It may hold a key. */
const char *rules_account(const struct rules *rules, const struct entry *entry);
