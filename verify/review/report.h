/* Findings as text. Every name and content in it is inert. */
#pragma once

#include "verify/review/ledger.h"

/* Relative to the workspace if it lies there; not yet inert. */
const char *report_path(const char *path, const char *workspace);

const char *report_line(const struct finding *finding, const char *workspace);

/* The few lines at exit, on stderr, the gravest first. Nothing if there is nothing to say. */
void report_brief(const struct findings *findings, const char *workspace, const char *heading);

/* One finding with its diff, on stdout. */
void report_in_full(const struct finding *finding, const char *workspace, const char *folder);
