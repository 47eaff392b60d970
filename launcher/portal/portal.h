/* The parts of the portal (protocol.h). */
#pragma once

#include "launcher/commands/companion/companion.h"
#include "launcher/portal/protocol.h"

/* The jobs. */
void portal_companion(const struct portal_setup *setup);
void portal_open(const struct portal_setup *setup);
void portal_paste(const struct portal_setup *setup);

/* Sends the supervisor a message. The text is cut to fit. */
int portal_tell(const struct portal_setup *setup, enum portal_kind kind, const char *text);

/* Finds a program of the desktop's by name or path, and fills in all but the arguments after the
 * first. Neither the program nor a search path in its variables is one that a sandbox can write. */
int desktop_program(const struct portal_setup *setup, const char *name,
                    struct invocation *invocation);
