/* Writing to either side without following a symlink, and without losing what was there. */
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/hash.h"
#include "policy/base/path.h"
#include "policy/base/tree.h"
#include "policy/state/stamp.h"
#include "sandbox/warden/state/item.h"

bool matches_any(const struct strings *patterns, const char *name)
{
    vec_each (pattern, patterns)
        if (fnmatch(*pattern, name, FNM_PERIOD) == 0)
            return true;
    return false;
}

bool in_workspace(const struct job *job, const char *path)
{
    return path[0] == '/' && path_within(path_clean(path), job->workspace);
}

const char *inside_path(const struct job *job, const char *name)
{
    return path_join(strf("%s/" STATE_FILES, job->store ? job->store : ""), name);
}

const char *record_path(const struct job *job, const char *item, const char *suffix)
{
    return stamp_record(job->store ? job->store : "", item, suffix);
}

void reopen(const struct job *job, const char *name)
{
    for (const char *end = name; *end;) {
        end = strchrnul(end + 1, '/');
        const char *path = str_slice(name, (size_t)(end - name));
        struct stat status;
        if (fstatat(job->inside, path, &status, AT_SYMLINK_NOFOLLOW) < 0 || S_ISLNK(status.st_mode))
            return;
        mode_t wanted = S_ISDIR(status.st_mode) ? S_IRWXU : S_IRUSR;
        if ((status.st_mode & wanted) != wanted &&
            fchmodat(job->inside, path, (status.st_mode & 0777) | wanted, 0) < 0)
            return;
    }
}

/* Gives the new folder that holds the copy, or null. */
static const char *copy_aside(const struct job *job, int dir, const char *parent, const char *name)
{
    AUTO_CLOSE int from = open_exact(dir, parent, O_PATH, 0);
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    const char *folder = strf("%s/aside/%jd.%09ld", job->store, (intmax_t)now.tv_sec, now.tv_nsec);
    AUTO_CLOSE int to = make_folders(AT_FDCWD, folder, 0700);
    return from < 0 || to < 0 || copy_tree(from, name, to, name) < 0 ? NULL : folder;
}

int keep_hosts_version(const struct job *job, const char *path)
{
    return copy_aside(job, AT_FDCWD, path_parent(path), path_name(path)) ? 0 : -1;
}

int set_aside(struct item *item, const char *name, const char *shown)
{
    const struct job *job = item->job;
    const char *folder =
        copy_aside(job, job->inside, path_parent(strf("./%s", name)), path_name(name));
    if (!folder)
        return -1;
    note(job, "this workspace's version of %s gave way to the host's; it is kept in %s", shown,
         folder);
    return 0;
}

int take_lock(const char *path)
{
    AUTO_CLOSE int fd = open_exact(AT_FDCWD, path, O_RDWR | O_CREAT, 0600);
    if (fd < 0 || TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) < 0)
        return fail_errno("cannot lock %s", path);
    return take_fd(&fd);
}

void draft_drop(struct draft *draft)
{
    if (draft->fd >= 0 && draft->temporary)
        unlinkat(draft->dir, draft->temporary, 0);
    close_fd(&draft->fd);
    close_fd(&draft->dir);
}

/* Whether a folder is one of those that the warden made up, on the way to what it is shown. */
static bool is_made_up(int dir)
{
    struct stat root, status;
    return stat("/", &root) < 0 || fstat(dir, &status) < 0 || root.st_dev == status.st_dev;
}

int draft_open(struct draft *draft, int dir, const char *path, off_t size)
{
    const char *parent = path_parent(dir == AT_FDCWD ? path : strf("./%s", path));
    *draft = (struct draft){make_folders(dir, parent, 0700), -1, .name = path_name(path)};
    if (draft->dir < 0)
        return -1;
    /* A file in the home or among dotfiles is shown by itself, so it is written in place. */
    if (is_made_up(draft->dir)) {
        draft->fd = open_exact(draft->dir, draft->name, O_WRONLY | O_NONBLOCK, 0);
        /* A full disk must stop such a write before it has begun. */
        if (draft->fd >= 0 && size && fallocate(draft->fd, FALLOC_FL_KEEP_SIZE, 0, size) < 0 &&
            errno != EOPNOTSUPP)
            return fail_errno("cannot write %s", path);
        return draft->fd < 0 ? -1 : 0;
    }
    /* A fixed name for each file, so that drafts which a crash left behind do not pile up. */
    draft->temporary = strf(".claude-sandbox-%jx", (uintmax_t)hash_text(draft->name));
    remove_tree(draft->dir, draft->temporary);
    draft->fd = open_exact(draft->dir, draft->temporary, O_RDWR | O_CREAT | O_EXCL, 0600);
    return draft->fd < 0 ? -1 : 0;
}

int draft_commit(struct draft *draft, mode_t mode)
{
    struct stat status;
    if (!draft->temporary) {
        if (ftruncate(draft->fd, lseek(draft->fd, 0, SEEK_CUR)) < 0 ||
            fstat(draft->fd, &status) < 0)
            return fail_errno("cannot write %s", draft->name);
        return status.st_nlink ? 0 : fail("%s was replaced while it was written", draft->name);
    }
    if (fchmod(draft->fd, mode) < 0 ||
        renameat(draft->dir, draft->temporary, draft->dir, draft->name) < 0)
        return fail_errno("cannot write %s", draft->name);
    draft->temporary = NULL;
    return 0;
}

int put_file(int dir, const char *path, const char *bytes, size_t size)
{
    AUTO_DRAFT struct draft draft = {.dir = -1, .fd = -1};
    struct stat status;
    if (draft_open(&draft, dir, path, (off_t)size) < 0)
        return -1;
    bool there = fstatat(draft.dir, draft.name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
                 S_ISREG(status.st_mode);
    /* In place, spaces cover the old end, so that the file parses before it is cut to length. */
    size_t spaces = !draft.temporary && there && (size_t)status.st_size > size
                        ? (size_t)status.st_size - size
                        : 0;
    if (spaces)
        bytes = strf("%.*s%*s", (int)size, bytes, (int)spaces, "");
    if (write_all(draft.fd, bytes, size + spaces) < 0 || lseek(draft.fd, (off_t)size, SEEK_SET) < 0)
        return fail_errno("cannot write %s", path);
    return draft_commit(&draft, there ? status.st_mode & 0777 : 0600);
}
