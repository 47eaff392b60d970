/* Who is launching, and from where. */
#pragma once

#include <sys/types.h>

#include "policy/base/text.h"

struct host {
    uid_t uid;
    gid_t gid;
    const char *user;
    const char *passwd_line; /* null for a user whom the system does not know */
    const char *home;        /* without symlinks */
    const char *home_given;  /* as $HOME spells it */
    const char *cwd;         /* without symlinks */
    const char *config_dir;
    const char *state_dir;
    /* The caller's variables. The process's own environment is empty: never use getenv. */
    struct strings env;
};

int host_gather(struct host *host, const struct strings *env);

/* The caller's PATH, or the system's default. */
const char *host_path(const struct host *host);
/* An entry of it as bash reads it. After PATH="~/bin:$PATH" the ~ is still there: bash expands it
 * when it searches, and to other programs it is a folder in the working one. */
const char *host_path_entry(const struct host *host, const char *entry);

/* Where the launcher keeps what belongs to one workspace; "cache" and "share" are seen inside. */
const char *host_workspace_dir(const struct host *host, const char *workspace);
