/* What the machine already has of an agent, for root and for the user behind sudo. */
#pragma once

#include "launcher/commands/install/source.h"

struct survey {
    struct source best;      /* the newest copy that can be adopted; its path is null for none */
    struct strings refused;  /* why each other copy of the agent cannot be */
    struct strings entries;  /* the agent's unwrapped entries that may come before the wrapper */
    struct strings doubtful; /* programs of its name in such places that we do not recognise */
};

/* env is the caller's. */
struct survey survey_agent(const struct agent *agent, const struct strings *env);

/* The folders on the caller's PATH, and the user's usual ones, that hold a `node`. */
struct strings survey_nodes(const struct strings *env);

/* Fails if a sandbox of the caller's or of the owner's has been able to write the source. */
int survey_check_not_planted(const struct source *source, const struct strings *env);

/* Fails if a defined agent has the name of a system program that is neither that agent nor the
 * given path, which may be null. */
int survey_check_name(const struct agent *agent, const char *given);
