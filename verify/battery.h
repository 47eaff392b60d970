/* The first 18 checks and the jail's six. Each compares what the kernel shows the calling process
 * with what the plan promised, and fails where there is no plan to compare with. */
#pragma once

#include "probes/finding.h"
#include "probes/subject.h"

struct findings battery_run(const struct subject *subject);
struct findings jail_run(const struct subject *subject);

/* ---- Rows of the battery, by file ---- */

/* Notes whether the namespace of that kind differs from the launcher's. */
void check_namespace(const struct subject *subject, struct notes *notes, const char *kind);

void check_home(const struct subject *subject, struct notes *notes);
void check_devices(const struct subject *subject, struct notes *notes);
void check_tmp(const struct subject *subject, struct notes *notes);
void check_run_user(const struct subject *subject, struct notes *notes);
void check_run_secrets(const struct subject *subject, struct notes *notes);
void check_netrc(const struct subject *subject, struct notes *notes);
void check_xauthority(const struct subject *subject, struct notes *notes);
void check_writable(const struct subject *subject, struct notes *notes);
void check_policy(const struct subject *subject, struct notes *notes);

/* The variables that lead to the desktop, the editor or the terminal multiplexer. */
extern const char *const display_variables[];
