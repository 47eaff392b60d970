/* Builds the file system that a plan describes, on an empty root. */
#pragma once

#include "policy/plan.h"

/* The descriptors that the supervisor keeps. */
struct root_handles {
    int scratch; /* holds the folder of each MOUNT_SCRATCH row, named by the row's index */
    int control; /* the listening INSIDE_CONTROL */
};

/* In a new mount namespace, with every capability. On success the host's files are out of reach. */
int root_build(const struct plan *plan, const char *plan_text, struct root_handles *handles);

/* The same for a plan whose rows all lie at or below its first, but the host's files stay in view.
 * Returns the first row's mount with the others in it, not yet attached. */
int root_assemble(const struct plan *plan);

/* Whether the row is mounted on one of the host's files. The kernel detaches such a mount when the
 * host replaces the file. */
bool root_row_overmounts(const struct plan *plan, const struct mount *row);
bool root_is_mount_point(int fd);

/* For a bind-mounted file that the host has replaced: the first call is made
 * with the host's files in view, the second in the sandbox's namespaces. Both set errno only. */
int root_clone_host(const struct mount *row);
int root_swap(const char *path, int tree);
