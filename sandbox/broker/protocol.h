/* The broker: the one process that stands between the sandbox and the host's network. It reads
 * hostile input, so it is confined, and the supervisor takes only the messages below from it. */
#pragma once

#include "policy/net/policy.h"
#include "sandbox/control/protocol.h"
#include "sandbox/keeper/protocol.h"

enum { BROKER_TEXT_MAX = 1024, PROBLEMS_MAX = 24 };

/* Lines for the user at exit. Unused ones are empty. */
struct broker_summary {
    char problems[PROBLEMS_MAX][BROKER_TEXT_MAX / 3]; /* limits that were hit, and what to fix */
    char denials[BROKER_TEXT_MAX * 2];
};

struct broker_message {
    enum {
        /* To the broker, which finishes when the supervisor shuts down its side. */
        BROKER_POLICY,  /* a memfd and a socket for the reply (update.h); first in every version */
        BROKER_REQUEST, /* request (a verdict or a URL), and the connection that takes the reply */
        BROKER_RESOLV_CONF, /* that file, unless it cannot be opened */
        /* From the broker. */
        BROKER_WANTS_RESOLV_CONF,
        BROKER_URL_ALLOWED, /* a BROKER_REQUEST, sent back because the policy allows its URL */
        BROKER_NOTICE,      /* text, for the user */
        BROKER_SUMMARY,     /* summary; the last message */
    } kind;
    union {
        char text[BROKER_TEXT_MAX];
        struct control_request request;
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
    struct strings request_hosts;       /* those with an allow-request line */
    struct divert_setup divert;
};
serial_layout broker_layout;
/* The members of the policy that can be replaced during a run. */
void broker_pass_policy(struct serial *serial, struct net_policy *net);
