/* A workspace's stored findings: those of the latest run that had any and of the runs that
 * overlapped it, and every file that is still disarmed. */
#pragma once

#include "policy/review/finding.h"

/* Waits for the workspace's lock, and holds it until ledger_close. A missing ledger is empty. */
int ledger_open(struct ledger *ledger, const char *folder);
int ledger_save(struct ledger *ledger);
void ledger_close(struct ledger *ledger);
#define AUTO_LEDGER CLEANUP(ledger_close)

/* Adds the findings of a run. They replace those of runs that had ended when it began. If all are
 * CHANGE_NOT_CARRIED, they replace only findings of that kind. */
void ledger_add(struct ledger *ledger, const struct findings *findings, uint64_t started);

/* A digest of the finding's file as it is now, to detect a later change. Null if it is missing. */
const char *finding_fingerprint(const struct finding *finding);
