/* The environments that tools install into. */
#pragma once

#include "policy/plan.h"

/* Names a virtualenv in the workspace whose interpreter is out of view. */
int plan_virtualenvs(struct plan *plan);

/* Puts on PATH, last, the folders in the workspace's cache that installers write programs to. */
int plan_installed_programs(struct plan *plan);
