/* The files under /etc that an install writes: the agents' managed settings, and the AppArmor
 * profile where user namespaces need one. A file that is someone else's, does not parse or cannot
 * be written stays as it is, with a warning. */
#pragma once

#include "launcher/commands/install/record.h"

/* Fails only if the record cannot be saved. env is for subprocesses. */
int managed_install(struct record *record, const struct strings *env);

/* Fails if a file could not be put back, having tried them all. */
int managed_uninstall(const struct record *record, const struct strings *env);
