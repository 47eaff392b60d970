/* Programs that a run put in a writable folder on PATH under the name of one of the host's own,
 * such as .venv/bin/git. The host's shell would run them in its place. */
#pragma once

#include "policy/plan.h"
#include "policy/review/finding.h"

struct shadow {
    struct file_info info; /* of the entry on PATH */
    const char *stamp;     /* of the program that it leads to */
    const char *shadowed;  /* the program further down PATH */
};
struct shadows VEC(struct shadow);

/* The shadowing programs that exist now; none without a writable folder on PATH. */
struct shadows shadows_find(const struct plan *plan);

/* Adds a finding for each shadowing program that is new or changed. */
void shadows_compare(const struct plan *plan, const struct shadows *before,
                     struct findings *findings);
