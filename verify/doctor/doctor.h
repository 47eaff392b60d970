/* Is legitimate work blocked? Each topic gives one line or more, whatever fails, and has the entry
 * of the same number in the troubleshooting page. Nothing here changes the machine. */
#pragma once

#include "policy/net/log.h"
#include "probes/finding.h"
#include "probes/subject.h"

/* The numbers are published: add to the end. */
enum topic {
    TOPIC_SSH_AGENT = 1,
    TOPIC_LOOPBACK_BIND,
    TOPIC_LOOPBACK_FETCH,
    TOPIC_DOCKER,
    TOPIC_PODMAN,
    TOPIC_KERNEL,
    TOPIC_USER_NAMESPACES,
    TOPIC_LAUNCH,
    TOPIC_CONTAINER,
    TOPIC_INSTALL,
    TOPIC_PATH_ORDER,
    TOPIC_UNWRAPPED,
    TOPIC_CONFIGURATION,
    TOPIC_DNS,
    TOPIC_PATH_ENTRIES,
    TOPIC_GIT_HOOKS,
    TOPIC_MCP,
    TOPIC_DENIALS,
    TOPIC_PROXY,
    TOPIC_AGENT_SANDBOX,
    TOPIC_AGENT_APPROVAL,
    TOPIC_GIT_OBJECTS,
    TOPIC_TOOL_SETTINGS,
    TOPIC_GIT_PROGRAMS,
    TOPIC_AGENT_FILES,
    TOPIC_ENVIRONMENTS,
    TOPIC_SERVERS,
    TOPIC_NIX,
    TOPIC_END
};

/* What is known on the host. */
struct patient {
    const struct host *host;
    const struct agent *agent; /* the one that was asked about, or null */
    const struct plan *plan;   /* null if there is a plan_error */
    const char *plan_error;
    int launch_status; /* of the trial launch, if there is a plan */
    const char *launch_error;
    struct log_records denials; /* the latest in the network logs */
    const char *denials_error;
};

/* Adds the facts that the probes inside need. */
void doctor_brief(const struct plan *plan, struct brief *brief);

void doctor_inside(const struct subject *subject, struct findings *lines);
/* After doctor_inside: it also withdraws each line's fixes that a lock would make idle. */
void doctor_outside(const struct patient *patient, struct findings *lines);

/* Orders the lines, and gives each topic that has none one that says why. */
void doctor_finish(struct findings *lines, const char *why_missing);

/* Where the page is installed. */
const char *troubleshooting_page(void);

/* ---- For the topics ---- */

/* The line that is returned is valid until the next one is added. */
struct finding *doctor_say(struct findings *lines, enum topic topic, enum status status,
                           const char *format, ...) PRINTF_LIKE(4);

void doctor_secrets(const struct plan *plan, struct findings *lines);
void doctor_mcp(const struct patient *patient, struct findings *lines);
void doctor_tools(const struct patient *patient, struct findings *lines);
void doctor_agent(const struct subject *subject, struct findings *lines);

/* The agent whose own sandbox the calling process is in, or null. */
const char *agent_sandbox_around(const struct subject *subject);
