/* The values of allow-ip, allow-domain and deny-domain (policy.h has the functions that check). */
#pragma once

#include "policy/net/rules.h"

/* Adds the rules that one clean value stands for. Returns whether they name a host. */
bool rules_add_value(struct rules *rules, const char *value, const char *why);
