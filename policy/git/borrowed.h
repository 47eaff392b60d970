/* The object stores that a clone made with --reference or --shared depends on. */
#pragma once

#include "policy/plan.h"

/* Appends those of one objects folder. */
void git_add_borrowed(const struct plan *plan, const char *objects, struct strings *borrowed);
