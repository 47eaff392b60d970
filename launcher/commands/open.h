#pragma once

#include "launcher/command.h"

/* What typing xdg-open does inside: prints the URL, and has the host open it if the policy says so.
 */
int open_url(const struct call *call);
