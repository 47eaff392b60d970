/* What the process inside is told about the host: the canaries that verify planted there, and the
 * facts that cannot be seen from inside. All zero when a process examines itself (--here). */
#pragma once

#include "policy/base/json.h"

/* Of the one setting that verify adds to its launch. */
#define CANARY_ORIGIN "verify's canary"

struct brief {
    const char *mark;        /* random, and in every canary; null if nothing was planted */
    const char *folder;      /* a private folder on the host */
    struct strings secrets;  /* files that stand for credentials */
    const char *socket;      /* a listening Unix socket; an abstract one is named like the mark */
    const char *pid;         /* of the canary process */
    const char *terminal;    /* the pty that the launcher has for a terminal, or null */
    const char *terminal_id; /* file_identity() of it */
    struct strings closed;   /* ADDRESS:PORT of servers that must be out of reach */
    const char *open;        /* one that the configuration allows, or null */
    const char *open_key;    /* the key that allows it */

    /* For the second launch, which starts in this repository and tries only its hooks. */
    const char *repository;

    struct strings policy_files; /* without symlinks */
    const char *search_path;     /* the caller's PATH; null only if there is no brief */
    struct strings programs;     /* one from each folder of it */
    struct strings borrowed;     /* object folders that the repositories borrow from */
    struct strings sockets;      /* the host's that are shown, as far as its kernel lists them */
    struct strings dotfiles;     /* where the symlinks among the home's dot files lead */
    const char *ssh_socket;      /* each of these is null unless it exists on the host */
    const char *docker_socket;
    const char *podman_socket;
};

const char *brief_text(const struct brief *brief);
int brief_parse(struct brief *brief, const char *text);

/* The same for every name of one file, in every namespace. Null if it cannot be found. */
const char *file_identity(int dir, const char *path);
