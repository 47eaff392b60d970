/* Writes the run's log, within bounds. Allowed and denied lines have a budget each, and no line is
 * ever overwritten, so a flood cannot push a denial out; what is left out is counted. */
#pragma once

#include "policy/net/verdict.h"
#include "sandbox/broker/protocol.h"

/* The log's record of one connection or look-up. It points into itself: do not copy it. */
struct visit {
    const char *protocol;
    struct target target;
    char name[NAME_ROOM];
    struct verdict verdict;
    struct timespec began;
    const char *error;
    const char *allow; /* in place of the verdict's remedy, or null */
    uint64_t sent, received;
    uint64_t id;
    bool routine;
    bool at_limit; /* the first to hit one of the limits, so its line is always written */
};

void visit_begin(struct visit *visit, const char *protocol);
void visit_set_name(struct visit *visit, const char *name);

/* With fd -1, nothing is written, but denials are still counted. */
void journal_open(int fd);
/* A visit that is written while open is written again at its end. A look-up is written once for
 * each name. */
void journal_write(struct visit *visit, bool open);
/* Whether a look-up of the name was denied before. */
bool journal_has_denied(const char *name);
/* Records a problem for the supervisor to print at exit. Only the first of each format is kept. */
void journal_problem(const char *format, ...) PRINTF_LIKE(1);

enum limit {
    LIMIT_CONNECTIONS,
    LIMIT_DIVERSIONS,
    LIMIT_DESCRIPTORS,
    LIMIT_SYN_QUEUE,
    LIMIT_FLOWS,
    LIMIT_DATAGRAM_QUEUE,
    LIMIT_LOOKUPS,
    LIMIT_LOOKUP_STREAMS,
    LIMIT_ANSWER_ALIASES,
    LIMIT_ANSWER_ADDRESSES,
    LIMIT_ADDRESSES,
    LIMIT_NAMES_PER_ADDRESS,
    LIMIT_HEAD,
    LIMIT_UNSENT,
    LIMITS
};
/* Names a limit that was hit: at exit, and as the error of the visit, which the caller still
 * writes. Without a visit, the limit gets a line of its own. value fills in the limit's text. */
void journal_limit(struct visit *visit, enum limit limit, size_t value);
/* Names the limit if the kernel has dropped what did not fit in the socket's queue. */
void journal_queue_limit(int socket, enum limit limit);
const struct broker_summary *journal_close(void);
