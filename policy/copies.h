/* Copies of an agent that start without the wrapper. Looking for them runs nothing. */
#pragma once

#include "policy/agents.h"

enum copy_kind {
    COPY_ENTRY, /* a program of the agent's name, in a folder that is or tends to be on PATH */
    COPY_ASIDE, /* such an entry, after `install` has moved it aside */
    COPY_IDE,   /* bundled with an editor's extension */
};

struct agent_copy {
    enum copy_kind kind;
    const char *path;
};
struct agent_copies VEC(struct agent_copy);

/* Looks along the PATH (which may be null), and where installers put things in that home and on
 * the system. Only the name is judged: some other program may bear it. */
struct agent_copies agent_copies(const struct agent *agent, const char *home,
                                 const char *search_path);

/* Whether the path leads to our shim, of any release. */
bool is_wrapper(const char *path);

/* Where an entry is kept while it is out of the way: hidden in its own folder, so that a relative
 * symlink still works. packaging/place-wrappers.cmake follows the same rule. */
const char *entry_aside(const char *path);
