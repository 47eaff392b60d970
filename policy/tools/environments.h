/* The environments that tools install into. */
#pragma once

#include "policy/plan.h"

/* Reports a virtualenv in the workspace whose interpreter is hidden in the sandbox. */
int plan_virtualenvs(struct plan *plan);

/* Puts on PATH, last, the folders in the workspace's cache that installers write programs to. */
int plan_installed_programs(struct plan *plan);
