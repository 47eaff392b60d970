/* Node: the one that an agent carries with it, and the one that runs npm. */
#pragma once

#include "launcher/commands/install/source.h"
#include "policy/places.h"

/* Where a Node is fetched to if the machine has none that will do. */
#define NODE_DIR LIBEXEC_DIR "/node"

struct node {
    const char *program;
    struct strings libraries; /* its own, which it finds in ../lib */
    uid_t owner;
};

/* One that is new enough and still runs when copied: the one beside the source, or in one of the
 * folders, or else a fetched one. A user's Node is tried as that user. env is for subprocesses. */
int node_choose(struct node *node, const struct source *source, const struct strings *folders,
                const struct strings *env);

/* An npm that root can trust, with its Node first on the PATH of env. Null with a failure. */
const char *node_npm(struct strings *env);
