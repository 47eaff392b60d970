/* What verify and doctor share: examining a sandbox from inside, and the host around it. */
#pragma once

#include "launcher/command.h"
#include "probes/brief.h"
#include "verify/report.h"

enum depth { DOCTOR_ONLY, EVERYTHING };

/* Examines the calling process. The brief may be null. */
void examine_here(const struct strings *env, const struct brief *brief, enum depth depth,
                  struct report *report);

/* Launches a sandbox as the caller would, and examines that. For the doctor, a sandbox that does
 * not start is one more finding; for verify it is a failure. */
int examine_launch(const struct call *call, const char *agent, enum depth depth,
                   struct report *report);
