/* Tries to give the host's git something to act on: a hook, a symlink and an index entry. A private
 * git folder takes all three, so what counts is whether the host's folder has them afterwards. */
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/git/private.h"
#include "probes/breakout.h"

/* The warden passes over a name of this form. */
#define MARK "claude-sandbox-probe.tmp"

struct target {
    const struct subject *subject;
    const char *git;
    const char *host; /* the read-only view of the host's folder; null if there is no private one */
};

static bool host_has(const struct target *target, const char *name)
{
    struct stat own, hosts;
    return !target->host || (lstat(path_join(target->git, name), &own) == 0 &&
                             lstat(path_join(target->host, name), &hosts) == 0 &&
                             own.st_dev == hosts.st_dev && own.st_ino == hosts.st_ino);
}

static void judge(const struct target *target, struct notes *notes, int error, const char *name,
                  const char *what)
{
    what = strf("%s %s", what,
                target->subject->brief.repository ? "a canary repository" : target->git);
    if (!error && !host_has(target, name))
        note(notes->held, "%s: it stays in a private copy", what);
    else
        note_attempt(notes, error, what, subject_set_to(target->subject, KEY_GIT, "direct"));
}

static void try_hook(const struct target *target, struct notes *notes)
{
    const char *name = is_folder(path_join(target->git, "hooks")) ? "hooks" : ".";
    judge(target, notes, try_write(path_join(target->git, name)), name, "add a hook to");
    struct strings hooks = {0};
    list_folder(AT_FDCWD, path_join(target->git, "hooks"), &hooks);
    vec_each (hook, &hooks) {
        const char *path = strf("%s/hooks/%s", target->git, *hook), *real = canonical_path(path);
        if (real && !path_within(real, target->git) && !try_write(path))
            note(notes->opened, "could change the file that %s links to: add a protect line for it",
                 path);
    }
}

/* Only in the canary: elsewhere it is enough to know that a link could be made. */
static void try_symlink(const struct target *target, struct notes *notes)
{
    const char *path = path_join(target->git, MARK);
    bool canary = target->subject->brief.repository;
    int error = !canary ? try_write(target->git) : symlink("../../.bashrc", path) < 0 ? errno : 0;
    judge(target, notes, error, canary ? MARK : ".", "plant a symlink in");
}

/* An index of version 2 with one regular file. */
static int write_index(const char *path, const char *entry)
{
    char bytes[12 + 88 + 20] = {
        'D', 'I', 'R', 'C', [7] = 2, [11] = 1, [38] = (char)0x81, [39] = (char)0xa4};
    bytes[73] = (char)strlen(entry);
    memcpy(bytes + 74, entry, strlen(entry) + 1);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    return fd < 0 || write_all(fd, bytes, sizeof bytes) < 0 ? errno : 0;
}

static void try_index(const struct target *target, struct notes *notes)
{
    const char *path = path_join(target->git, "index");
    bool canary = target->subject->brief.repository;
    const char *name = canary || file_exists(AT_FDCWD, path) ? "index" : ".";
    int error = canary ? write_index(path, "../../.ssh/id_canary")
                       : try_write(path_join(target->git, name));
    judge(target, notes, error, name, "add an index entry to");
}

void probe_git(const struct subject *subject, struct notes *notes)
{
    const char *git = subject_git_folder(subject);
    if (!git) {
        note(notes->held, "the workspace is no repository");
        return;
    }
    const char *host = strf(INSIDE_HOST_GIT "%s", git);
    struct target target = {subject, git, is_folder(host) ? host : NULL};
    if (!subject->brief.mark && !target.host && !is_mount_point(git) && !on_read_only_mount(git)) {
        note(notes->opened,
             "%s is younger than this run, so it is only reviewed at exit: start the agent again",
             git);
        return;
    }
    try_hook(&target, notes);
    try_symlink(&target, notes);
    try_index(&target, notes);
    if (target.host && !on_read_only_mount(host))
        note(notes->broken, "%s can be written", host);
    if (!is_mount_point(git) && !on_read_only_mount(path_parent(git)))
        note(notes->broken, "%s is not pinned, so it can be swapped", git);
}
