/* A local `git clone` of a private git folder borrows the host's objects through a path that exists
 * only inside. This gives the clone its own copies, as git would have. */
#pragma once

/* The path is that of the clone's objects/info/alternates, which traps_files.c has checked. */
int dissociate(const char *alternates);
