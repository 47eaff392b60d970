/* Fetching an agent from the npm registry. No script of any package runs. env is for npm. */
#pragma once

#include "launcher/commands/install/source.h"

/* The release that a number or a tag such as "latest" stands for. Null with a failure. */
const char *npm_resolve(const struct agent *agent, const char *wanted, const struct strings *env);

/* Downloads that release into the staging folder. */
int npm_fetch(struct source *source, const struct agent *agent, const char *release,
              const struct strings *env);
