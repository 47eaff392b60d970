/* The keeper's filters, and what they share. */
#pragma once

#include "policy/credentials/plan.h"
#include "sandbox/keeper/filter.h"

extern const struct filter request_filter, push_filter, learning_filter, key_filter, token_filter;

/* Set before the first call of a filter. */
extern const struct filter_plan *filter_plan;

struct web_request request_of(const struct exchange *exchange);
