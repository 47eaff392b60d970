/* Findings as text. Every name and content in it is inert. */
#pragma once

#include "sandbox/warden/review/ledger.h"

/* Relative to the workspace if it lies there; not yet inert. */
const char *report_path(const char *path, const char *workspace);

const char *report_line(const struct finding *finding, const char *workspace);

/* A summary on stdout, the gravest findings first. False if there is nothing to print. */
bool report_lines(const struct findings *findings, const char *workspace, const char *heading);

/* The same, with a last line that points to `claude-sandbox review`. */
void report_brief(const struct findings *findings, const char *workspace, const char *heading);

/* One finding with its diff, on stdout. */
void report_in_full(const struct finding *finding, const char *workspace);
