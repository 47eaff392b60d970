/* The values of allow-ip, allow-domain and deny-domain (policy.h has the functions that check). */
#pragma once

#include "policy/net/resolv.h"
#include "policy/net/rules.h"

/* Adds the rules that one clean value stands for. Returns whether they name a host. */
bool rules_add_value(struct rules *rules, const struct resolv_conf *resolv, const char *value,
                     const char *why);
/* The same for a clean name or pattern. A short name, such as nas, brings its full forms. */
void rules_add_host(struct rules *rules, const struct resolv_conf *resolv, const char *name,
                    uint16_t port, const char *why);
