/* Recognises an agent as its installers leave it, and says what to copy. Nothing is run, and all is
 * read with the rights of the user who controls it. */
#pragma once

#include <sys/types.h>

#include "policy/agents.h"

struct source {
    const char *path;    /* as it was given */
    const char *from;    /* the file or folder to copy, without symlinks */
    const char *to;      /* its place in the agent's folder; "." for all of that */
    const char *script;  /* below `to`, if the agent needs a Node to run it */
    const char *release; /* null if the files do not tell */
    uid_t owner;
};

enum recognition {
    SOURCE_USABLE,
    SOURCE_UNUSABLE, /* it is the agent, but cannot be copied */
    SOURCE_FOREIGN,  /* it is something else */
};

/* The path is a command, a package's folder or an agent's folder. Unless the administrator vouches
 * for it, a program outside a package must look like the vendor's. Anything but SOURCE_USABLE comes
 * with a failure. */
enum recognition source_inspect(struct source *source, const struct agent *agent, const char *path,
                                bool vouched);

/* The first word that looks like a release number, or null. */
const char *release_in(const char *text);
/* Whether it is fit for a folder's name and an npm request. */
bool release_is_plain(const char *release);

/* Whether it is an executable ELF file. */
bool is_native(const char *path);

/* The program that a definition without a package names, or where install has moved it. */
const char *source_defined_program(const struct agent *agent);
