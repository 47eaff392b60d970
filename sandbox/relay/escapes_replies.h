/* Counts the terminal's outstanding replies, so that the user's shell never gets one as input.
 *
 * A terminal answers in order, may ignore any query, and always answers the fence (primary device
 * attributes). So every reply has come once a fence sent after the last query is answered. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "sandbox/relay/escapes_rules.h"

struct replies {
    uint64_t fences_sent, fences_answered;
    uint64_t fence_needed;    /* the one that follows the last query */
    int64_t unordered_until;  /* in milliseconds; tmux and screen answer ahead of the terminal */
    unsigned matched;         /* how much of a fence's answer the input ends with */
    unsigned reports;         /* a bit for each reporting mode that is on */
    unsigned keyboard_levels; /* pushed on kitty's keyboard stack */
};

/* Notes a sequence on its way to the terminal; a wrapped one goes past tmux or screen. */
void replies_expect(struct replies *replies, const char *sequence, enum escape_verdict verdict,
                    bool wrapped);
void replies_see(struct replies *replies, const char *input, size_t size);

/* Switches off the modes in which the terminal sends input by itself: mouse, focus and the like. */
void replies_stop_reports(struct replies *replies, int terminal);
/* Discards input until nothing is owed, or the terminal has been silent for too long. */
void replies_drain(struct replies *replies, int terminal);
