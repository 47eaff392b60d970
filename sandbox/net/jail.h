/* The egress jail, as init sees it. Neither call is made when egress-jail is off. */
#pragma once

struct plan;

/* With every capability, in the new network namespace, while the host's files are still in view:
 * sets up loopback and the rules, and hands the broker its sockets over the channel. */
int jail_build(int channel);

/* Just before the command starts: fails unless the broker is confined and serving. */
int jail_confirm(const struct plan *plan, int channel);
