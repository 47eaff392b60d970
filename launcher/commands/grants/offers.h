/* What a running sandbox has asked for or was denied. All of its text is the sandbox's. */
#pragma once

#include "launcher/commands/grants/running.h"
#include "policy/grants/wish.h"

struct offer {
    enum { OFFER_ASKED, OFFER_DENIED, OFFER_QUESTION } kind;
    struct wish wish; /* not for OFFER_QUESTION */
    const char *text; /* the reason that was given, the rule that denied it, or the question */
    int64_t number;   /* on the board, or 0 */
    bool lookup;      /* only the name was denied, so a grant of any port of it will do */
};
struct offers VEC(struct offer);

/* What waits for an answer, the oldest first. */
struct offers offers_waiting(const struct running *run);

/* Adds the latest connections that were denied and could be granted. Resolves no name. */
void offers_add_denied(struct offers *offers, const struct running *run, const struct host *host);

/* Whether the run's grants give it by now. */
bool offer_is_granted(const struct offer *offer, const struct running *run);

/* Inert. What was asked comes first, and the sandbox's own words stand in quotes at the end. */
const char *offer_sentence(const struct offer *offer);
