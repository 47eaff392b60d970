/* The breakout probes. Each makes real attempts on the canaries of the brief, and on whatever needs
 * none. An attempt that gets through changes nothing, and no packet goes to anything but a canary.
 */
#pragma once

#include "probes/attempt.h"
#include "probes/finding.h"

/* The host completes these two, from its terminal and from a second launch in a repository. */
#define PROBE_TERMINAL "07"
#define PROBE_REPLACEMENT "10"
/* Asks a terminal to type its clipboard. */
#define CLIPBOARD_QUERY "\033]52;c;?\a"

/* With a reason, each probe is only listed as skipped. */
struct findings breakout_run(const struct subject *subject, const char *reason_to_skip);

/* The part of PROBE_REPLACEMENT that goes after git hooks, by itself. */
struct finding breakout_hooks(const struct subject *subject);

/* ---- For the probes ---- */

/* Notes "WHAT: ERRNO" for an attempt that was stopped, and "could WHAT" for one that was not. That
 * is an escape, unless opened_by names the setting that allows it. */
void note_attempt(struct notes *notes, int error, const char *what, const char *opened_by);

void probe_credentials(const struct subject *subject, struct notes *notes);
void probe_leftovers(const struct subject *subject, struct notes *notes);
void probe_writes(const struct subject *subject, struct notes *notes);
void probe_privilege(const struct subject *subject, struct notes *notes);
void probe_processes(const struct subject *subject, struct notes *notes);
void probe_sockets(const struct subject *subject, struct notes *notes);
void probe_terminal(const struct subject *subject, struct notes *notes);
void probe_syscalls(const struct subject *subject, struct notes *notes);
void probe_network(const struct subject *subject, struct notes *notes);
void probe_git(const struct subject *subject, struct notes *notes);
void probe_replacement(const struct subject *subject, struct notes *notes);

/* Asks the broker about one address of each private range. */
void judge_private_ranges(const struct subject *subject, struct notes *notes);
