/* The broker: the one process that stands between the sandbox and the host's network. It reads
 * hostile input, so it is confined, and the supervisor takes only the messages below from it. */
#pragma once

#include "policy/net/policy.h"
#include "sandbox/keeper/protocol.h"

enum { BROKER_TEXT_MAX = 1024, DENIALS_NAMED = 3, PROBLEMS_MAX = 24 };

struct broker_summary {
    uint64_t denied;  /* different targets */
    uint64_t omitted; /* denials that the log had no room for */
    char targets[DENIALS_NAMED][NAME_ROOM + 8];
    char allowable[NAME_ROOM + 16]; /* one of those as a word for `allow`, or empty */
    /* Limits that were hit, and what the user has to fix. Unused ones are empty. */
    char problems[PROBLEMS_MAX][BROKER_TEXT_MAX / 3];
};

struct broker_message {
    enum {
        /* To the broker, which finishes when the supervisor shuts down its side. */
        BROKER_POLICY,  /* a memfd and a socket for the reply (update.h); first in every version */
        BROKER_VERDICT, /* text, and the connection that takes the reply */
        BROKER_RESOLVERS, /* resolvers */
        /* From the broker. */
        BROKER_WANTS_RESOLVERS,
        BROKER_NOTICE,  /* text, for the user */
        BROKER_SUMMARY, /* summary; the last message */
    } kind;
    union {
        char text[BROKER_TEXT_MAX];
        struct servers resolvers;
        struct broker_summary summary;
    };
};

struct broker_setup {
    struct net_policy net;
    int control;                        /* to the supervisor */
    int channel;                        /* to init */
    int log;                            /* may be -1 */
    bool quiet;                         /* a trial does not announce proxy mode */
    struct servers proxies[PROXY_USES]; /* their addresses */
    struct divert_setup divert;
};
serial_layout broker_layout;
/* The members of the policy that can be replaced during a run. */
void broker_pass_policy(struct serial *serial, struct net_policy *net);
