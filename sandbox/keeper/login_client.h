/* The keeper's side of policy/credentials/messages.h. Exchanges take turns: the first to ask has
 * the warden to itself until it calls logins_leave. */
#pragma once

#include <sys/queue.h>

#include "policy/base/json.h"
#include "sandbox/keeper/filter.h"

/* Starts as all zero but for the exchange. */
struct login_call {
    struct exchange *exchange;
    TAILQ_ENTRY(login_call) link;
    bool queued, asked;
    cJSON *reply;
};

/* With -1, every question gets an error. */
int logins_connect(int fd);

/* The reply, for the caller to free; its credentials are in the vault by then. Or null: return
 * STEP_WAIT, and ask the same again when the exchange is resumed. */
cJSON *logins_ask(struct login_call *call, const cJSON *question);

/* Also ends a refresh that the call began and did not finish. */
void logins_leave(struct login_call *call);
