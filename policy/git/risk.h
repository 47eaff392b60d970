/* What a setting in a repository's config can make git do. An allow-list: a key that it does not
 * know, or a value of the wrong shape, counts as unsafe. */
#pragma once

#include <stdbool.h>

enum git_risk {
    GIT_HARMLESS, /* may be carried from the sandbox to the host */
    /* An ordinary clone or submodule has it, and it runs nothing of the sandbox's, but it changes
     * where git looks: core.worktree, core.bare, extensions.*, a local remote, LFS's filter. */
    GIT_LAYOUT,
    GIT_UNSAFE, /* may make git execute something */
};

/* Here and below, the value is null for a bare key. */
enum git_risk git_setting_risk(const char *key, const char *value);

/* Whether it can change where a push or pull goes. That is judged within a repository's config, so
 * a file that git reads on top of that one must not gain such a key. */
bool git_key_concerns_remote(const char *key);

/* Whether git reaches it by http, https, git or ssh: not by a helper or on this file system. */
bool git_url_is_network(const char *url);

/* Whether it leads by ssh to this machine, under one of its usual names. */
bool git_url_is_own_ssh(const char *url);
