/* Prints the warden's text, which quotes a sandbox's. Every line is made inert here, outside the
 * warden; only tabs stay as they are. */
#pragma once

#include "policy/links.h"

void print_inert(const struct buffer *text);

/* On a terminal, also colours it as a patch and sends it through the user's pager. */
void print_paged(const struct buffer *text, const struct host *host, struct links *links);
