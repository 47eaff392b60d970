/* Every file that a run wrote in the places where it could write. */
#pragma once

#include "verify/audit/secrets.h"
#include "verify/audit/snapshot.h"

struct writable_place {
    const char *path; /* as the run saw it */
    int dir;
    bool scratch;
    struct snapshot before;
};
struct writable_places VEC(struct writable_place);

/* Takes over the descriptor, and notes what the place holds now. */
void written_begin(struct writable_places *places, const char *path, int dir, bool scratch);

/* Adds "written" and "state_roots" to a run's record. What could not be looked at is a finding. */
void written_report(const struct writable_places *places, const char *home,
                    const struct secrets *private, cJSON *record, struct strings *findings);
