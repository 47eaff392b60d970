#include "launcher/stages/git/sync.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "launcher/stages/git/dropped.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/git/config.h"
#include "policy/git/layout.h"
#include "policy/git/merge.h"
#include "policy/links.h"

enum { LAST_LOCK_TRIES = 100, LOCK_PAUSE_MICROSECONDS = 10000 };

/* Git's own protocol: whoever creates NAME.lock may change NAME. */
struct lock {
    int folder, fd;
    const char *name;
};

static void unlock(struct lock *lock)
{
    if (lock->fd >= 0)
        unlinkat(lock->folder, lock->name, 0);
    close_fd(&lock->fd);
}
#define AUTO_UNLOCK CLEANUP(unlock)

static struct lock take_lock(int folder, const char *file, int tries)
{
    struct lock lock = {.folder = folder, .name = strf("%s.lock", file)};
    while ((lock.fd = open_exact(folder, lock.name, O_WRONLY | O_CREAT | O_EXCL, 0600)) < 0 &&
           errno == EEXIST && --tries > 0)
        usleep(LOCK_PAUSE_MICROSECONDS);
    return lock;
}

static bool is_guarded(const struct plan *plan, const char *path)
{
    vec_each (repo, &plan->git->repos)
        if (str_eq(repo->git_dir, path) || str_eq(repo->work_tree, path))
            return true;
    return false;
}

static bool trusts_path(const char *given, const void *context)
{
    const struct plan *plan = context;
    /* Git decodes %, and reads "/a@[b]/c" as the relative path "]/c". */
    if (*given != '/' || strpbrk(given, "%[") || strstr(given, ".."))
        return false;
    const char *path = path_clean(given);
    if (path_within(path, "/proc") || path_within(path, "/dev"))
        return false;
    /* A ledger of its own: resolving may add to it, and these strings are short-lived. */
    struct links links = {.workspaces = plan->links->workspaces,
                          .state = plan->links->state,
                          .activity = plan->links->activity};
    /* Git tries each of these endings. */
    static const char *const endings[] = {"", "/.git", ".git", ".git/.git"};
    /* Where there is no repository yet, a later sandbox could make one. */
    bool found = false;
    array_each (ending, endings) {
        struct resolved real = links_resolve(&links, strf("%s%s", path, *ending));
        if (real.suspect ||
            (links_writable_root(&links, real.path) && !is_guarded(plan, real.path)))
            return false;
        found = found || git_is_git_dir(real.path);
    }
    return found;
}

/* In place, where git would rename: a new file would take the cover off in every running sandbox,
 * and this one could bring that about at will. The lock holds the whole text in case of a crash. */
static int write_host(const struct lock *lock, const char *name, const struct git_merge *merge)
{
    struct git_text text = merge->new_host;
    AUTO_CLOSE int fd = open_exact(lock->folder, name, O_WRONLY | O_NONBLOCK | O_NOCTTY, 0);
    if (fd < 0)
        return -1;
    /* Until it is cut to size, a reader finds blank lines at the end. */
    struct buffer padded = {0};
    buffer_add(&padded, text.at, text.size);
    while (padded.count < merge->host.size)
        vec_push(&padded, '\n');
    if (write_all(lock->fd, text.at, text.size) < 0 || fsync(lock->fd) < 0)
        return fail_errno("cannot write %s", lock->name);
    /* Without growing it: a reader would meet NULs. */
    errno = text.size && fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, (off_t)text.size) < 0 ? errno : 0;
    if (errno == ENOSPC || errno == EDQUOT || write_all(fd, padded.at, padded.count) < 0 ||
        ftruncate(fd, (off_t)text.size) < 0 || fsync(fd) < 0)
        return fail_errno("cannot write %s", name);
    return 0;
}

static int write_copy(struct lock *lock, const char *name, struct git_text text)
{
    if (write_all(lock->fd, text.at, text.size) < 0 ||
        renameat(lock->folder, lock->name, lock->folder, name) < 0)
        return fail_errno("cannot write the sandbox's copy");
    close_fd(&lock->fd);
    return 0;
}

static int read_text(int folder, const char *name, struct git_text *text)
{
    text->at = read_file_exact(folder, name, GIT_CONFIG_MAX, &text->size);
    return text->at ? 0 : -1;
}

static char *store(char *old, const char *bytes, size_t size)
{
    free(old);
    return memcpy(xcalloc(1, size + 1), bytes, size);
}

/* The latest change of each key, so that one remote's cannot hide another's. An address that was
 * removed and then added again is followed too. */
static void note_redirection(struct git_sync *sync, const struct git_change *change)
{
    const char *text = git_change_text(change);
    bool redirects = git_change_redirects(change);
    array_each (noted, sync->redirections) {
        if (noted->key ? !str_eq(noted->key, change->key) : !redirects)
            continue;
        noted->key = store(noted->key, change->key, strlen(change->key));
        noted->text = store(noted->text, text, strlen(text));
        return;
    }
    sync->more_redirections |= redirects;
}

static void note_changes(struct git_sync *sync, const struct git_merge *merge, bool last,
                         const char *obstacle)
{
    vec_each (change, &merge->changes) {
        const char *reason = change->refusal ? change->refusal : obstacle;
        if (reason && (last || change->overruled))
            git_drop(sync->shadow->path, git_change_text(change), reason);
        else if (!reason)
            note_redirection(sync, change);
    }
}

/* Merges again under the lock, since the host may have written meanwhile. */
static int carry(int folder, const char *name, struct git_merge *merge, bool last)
{
    AUTO_UNLOCK struct lock lock = take_lock(folder, name, last ? LAST_LOCK_TRIES : 1);
    if (lock.fd < 0)
        return errno == EEXIST ? fail("%s.lock is in the way", name) : -1;
    if (read_text(folder, name, &merge->host) < 0 || git_merge(merge) < 0)
        return -1;
    return git_text_eq(merge->new_host, merge->host) ? 0 : write_host(&lock, name, merge);
}

bool git_sync(const struct plan *plan, struct git_sync *sync, int copies, bool last)
{
    ARENA_SCOPE;
    const struct git_shadow *shadow = sync->shadow;
    const char *name = path_name(shadow->path);
    struct git_merge merge = {.per_worktree = str_eq(name, "config.worktree"),
                              .trusts_path = trusts_path,
                              .context = plan};
    merge.base = sync->base ? (struct git_text){sync->base, sync->base_size}
                            : (struct git_text){shadow->text, shadow->size};
    int result = read_text(copies, shadow->name, &merge.copy);
    if (result == 0 && last && git_text_eq(merge.copy, merge.base))
        return true;
    AUTO_CLOSE int folder =
        result < 0 ? -1 : open_exact(AT_FDCWD, path_parent(shadow->path), O_PATH | O_DIRECTORY, 0);
    result = folder < 0 ? -1 : read_text(folder, name, &merge.host);

    /* The sandbox's git gives up at a lock, so the copy's is taken only to bring it news. */
    bool refresh = result == 0 && !last && !git_text_eq(merge.host, merge.base);
    AUTO_UNLOCK struct lock lock =
        refresh ? take_lock(copies, shadow->name, 1) : (struct lock){.fd = -1};
    if (refresh && (lock.fd < 0 || read_text(copies, shadow->name, &merge.copy) < 0))
        return false;
    if (result < 0 || git_merge(&merge) < 0) {
        if (last)
            git_drop(shadow->path, "any change", failure());
        return true;
    }
    if (!git_text_eq(merge.new_host, merge.host) && carry(folder, name, &merge, last) < 0) {
        if (last)
            note_changes(sync, &merge, true, strf("%s", failure()));
        return false;
    }
    note_changes(sync, &merge, last, NULL);
    if (last)
        return true;
    if (refresh ? write_copy(&lock, shadow->name, merge.new_copy) < 0
                : !git_text_eq(merge.host, merge.base))
        return false;
    sync->base = store(sync->base, merge.new_host.at, merge.new_host.size);
    sync->base_size = merge.new_host.size;
    return true;
}
