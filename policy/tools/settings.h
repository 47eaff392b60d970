/* The user's settings for package managers and other tools, as filtered copies (tools.c). */
#pragma once

#include "policy/plan.h"
#include "policy/tools/tools.h"

/* Runs once the caches are planned: a tool's folder may lie in one. */
int plan_tool_settings(struct plan *plan);

/* Puts filtered copies in place of the settings in a toolchain's folder. */
void plan_prefix_settings(struct plan *plan, const char *prefix);

/* Where the file is for a process with these variables; null if nowhere. */
const char *tool_file_path(const struct plan *plan, const struct tool_file *file,
                           const struct strings *env);
