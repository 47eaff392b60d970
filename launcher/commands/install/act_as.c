#include "launcher/commands/install/act_as.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"

enum { LINKS_MAX = 40 };

static int take_groups(uid_t uid)
{
    const struct passwd *account = getpwuid(uid);
    gid_t gid = account ? account->pw_gid : UID_NOBODY;
    if (setregid(gid, gid) < 0)
        return -1;
    int result = account ? initgroups(account->pw_name, gid) : setgroups(0, NULL);
    /* Some user namespaces forbid setgroups; root may keep what it has. */
    return uid == 0 ? 0 : result;
}

uid_t act_as(uid_t uid)
{
    uid_t before = geteuid();
    int cause = errno;
    if (uid != before && (seteuid(0) < 0 || take_groups(uid) < 0 || seteuid(uid) < 0)) {
        failure_set_errno("cannot take on the rights of user %u", uid);
        exit(complain(EXIT_COULD_NOT_RUN));
    }
    errno = cause;
    return before;
}

int become(uid_t uid)
{
    return seteuid(0) < 0 || take_groups(uid) < 0 ? -1 : setresuid(uid, uid, uid);
}

/* An archive that root unpacked below /root keeps its makers' user ids, which mean nothing. */
static bool owner_reaches(const char *path, uid_t owner)
{
    ACT_AS(owner);
    return file_exists(AT_FDCWD, path);
}

struct control {
    uid_t user;
    bool shared; /* a group or everyone can write a part of the path, or a part is missing */
};

static void follow(const char *path, int links, struct control *control)
{
    struct strings parts = str_split(path, "/");
    const char *at = "/";
    for (size_t i = 0; i < parts.count; i++) {
        const char *next = path_join(at, parts.at[i]);
        struct stat status;
        if (lstat(next, &status) < 0 || links > LINKS_MAX) {
            control->shared = true;
            return;
        }
        if (status.st_uid != 0 && owner_reaches(next, status.st_uid)) {
            control->user = status.st_uid;
            return;
        }
        const char *target = S_ISLNK(status.st_mode) ? read_link(AT_FDCWD, next) : NULL;
        if (target) {
            while (++i < parts.count)
                target = path_join(target, parts.at[i]);
            follow(path_join(at, target), links + 1, control);
            return;
        }
        control->shared |=
            (status.st_mode & S_IWOTH) || (status.st_mode & S_IWGRP && status.st_gid);
        at = next;
    }
}

static struct control control_of(const char *path)
{
    ACT_AS(0);
    struct control control = {0};
    follow(path, 0, &control);
    return control;
}

uid_t path_controller(const char *path)
{
    return control_of(path).user;
}

bool root_alone_controls(const char *path)
{
    struct control control = control_of(path);
    return path[0] == '/' && control.user == 0 && !control.shared;
}

const char *home_of(uid_t uid)
{
    const struct passwd *account = getpwuid(uid);
    return account && account->pw_dir[0] == '/' ? strf("%s", account->pw_dir) : "/nonexistent";
}

uid_t invoking_user(const struct strings *env)
{
    const char *name = env_get(env, "SUDO_USER");
    name = name ? name : env_get(env, "DOAS_USER");
    const struct passwd *account = name ? getpwnam(name) : NULL;
    return account ? account->pw_uid : 0;
}
