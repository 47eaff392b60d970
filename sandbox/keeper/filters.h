/* The keeper's filters, and what they share. */
#pragma once

#include "policy/credentials/plan.h"
#include "sandbox/keeper/filter.h"

extern const struct filter request_filter, push_filter, learning_filter, key_filter, token_filter,
    lfs_filter;

/* Set before the first call of a filter. */
extern const struct filter_plan *filter_plan;

struct web_request request_of(const struct exchange *exchange);

/* A header with which web frameworks replace the method or the path that a rule has judged, or
 * null. */
const char *overriding_header(const struct exchange *exchange);

/* Whether the header is there, and has the word in any case. */
bool header_mentions(const struct exchange *exchange, const char *name, const char *word);

void set_body(struct exchange *exchange, const char *text);
