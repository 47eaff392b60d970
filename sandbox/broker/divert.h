/* Hands the connections to certain hosts over to the keeper, and closes the ways around it to the
 * hosts that have request rules. Without such hosts, none of this has any effect. */
#pragma once

#include "sandbox/broker/connection.h"
#include "sandbox/keeper/protocol.h"

/* Before the broker is confined. The settings must last. Sets errno only. */
int divert_start(const struct divert_setup *setup);

/* Has the server name checked where the keeper may be concerned. That refuses QUIC too. */
void divert_require_name(struct visit *visit);

/* Whether a host with rules may be there, so that a stream of any protocol has to be judged. */
bool divert_guards(const struct target *target);

/* Narrows the policy's verdict on the server name in a TLS hello or a plain request. */
struct verdict divert_judge(const struct target *target, const char *name, bool tls,
                            struct verdict verdict);

/* For an admitted hello that is still unread. If this returns true, the bridge moves nothing more,
 * and is done when the keeper is. */
bool divert_take(struct connection *connection, const char *name);

/* Call it when any connection ends. */
void divert_end(struct connection *connection);
