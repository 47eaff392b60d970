/* What has changed at the known paths since a baseline. */
#pragma once

#include "policy/review/baseline.h"
#include "sandbox/warden/review/ledger.h"

/* Appends to findings, but skips a path that already has one. */
void compare(const struct baseline *baseline, struct findings *findings);
