/* What a process inside a sandbox can learn about it. */
#pragma once

#include "policy/base/json.h"

enum { CONTROL_MESSAGE_MAX = 65536 };

/* Asks the kernel, not the environment: our filter answers, and the plan is on a read-only root. */
bool inside_sandbox(void);

/* The plan, as plan_json gives it. Null with a failure. */
cJSON *inside_plan(void);
/* The same from outside, given the sandbox's root folder. */
cJSON *sandbox_plan(int root);

/* Sends {"request": NAME, ...} to the supervisor and returns the SOCK_SEQPACKET connection. */
int control_open(const cJSON *request);

/* The same, for a request with one JSON reply. A reply {"error": TEXT} is null with that failure.
 */
cJSON *control_ask(const cJSON *request);
/* The second half of control_ask. */
cJSON *control_receive(int fd);

/* The serving side: sends one JSON reply, or {"error": failure()} for null, and closes the
 * connection. Never waits. */
void control_reply(int connection, const cJSON *reply);
