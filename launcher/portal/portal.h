/* The parts of the portal (protocol.h). */
#pragma once

#include "launcher/commands/companion/companion.h"
#include "launcher/portal/protocol.h"

struct portal {
    struct portal_setup setup;
    struct plan plan; /* only its rows */
};

/* The jobs. */
void portal_companion(const struct portal *portal);
void portal_open(const struct portal *portal);
void portal_paste(const struct portal *portal);

/* Sends the supervisor a message, with the descriptor unless that is -1. The text is cut to fit. */
int portal_tell(const struct portal *portal, enum portal_kind kind, const char *text, int fd);

/* Finds a program of the desktop's by name or path, and fills in all but the arguments after the
 * first. Neither the program nor a search path in its variables is one that a sandbox can write. */
int desktop_program(const struct portal *portal, const char *name, struct invocation *invocation);
