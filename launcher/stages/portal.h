/* The supervisor's side of the portal (launcher/portal/protocol.h). */
#pragma once

#include "launcher/launch.h"

/* For a URL that the network policy allows. */
control_handler serve_open_url;

/* Whether Ctrl-V is to look for an image on the host's clipboard. */
bool paste_is_offered(const struct run *run);
/* Looks for one. relay_pasted follows in every case. */
void paste_start(struct run *run);
