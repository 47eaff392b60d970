/* Prints the warden's text, which quotes a sandbox's. Every line is made inert here, outside the
 * warden; only tabs stay as they are. */
#pragma once

#include "policy/links.h"

/* Takes the digit off the end of an answer, and returns it as an exit status. */
int take_status(struct buffer *text);

void print_inert(const struct buffer *text);

/* On a terminal, also colours it as a patch and sends it through the user's pager. */
void print_paged(const struct buffer *text, const struct host *host, struct links *links);
