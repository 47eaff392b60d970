/* Puts files back. No symlink is followed, and a file is replaced in one step. */
#include <errno.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "sandbox/warden/snapshot/compare.h"
#include "sandbox/warden/snapshot/progress.h"
#include "sandbox/warden/snapshot/repository.h"
#include "sandbox/warden/snapshot/rollback_steps.h"
#include "sandbox/warden/snapshot/scan.h"

enum { NAMED_MAX = 10 };

/* fchmodat would follow a final symlink, but the warden mounts the workspace nosymfollow. */
static int set_mode(const struct rollback *rollback, const char *path, unsigned mode)
{
    AUTO_CLOSE int dir = open_folder_exact(AT_FDCWD, path_parent(absolute(rollback, path)));
    AUTO_CLOSE int itself = dir < 0 ? -1 : open_exact(dir, path_name(path), O_PATH, 0);
    if (itself < 0)
        return -1;
    return fchmodat(dir, path_name(path), mode & 07777, 0) < 0 ? fail_errno("cannot set its mode")
                                                               : 0;
}

static int compare_three(struct work *work)
{
    const struct rollback *it = work->rollback;
    return compare_files(it->store, &it->first, &it->last, &work->by_run) < 0 ||
                   compare_files(it->store, &it->last, &it->now, &work->since) < 0
               ? -1
               : compare_files(it->store, &it->first, &it->now, &work->wanted);
}

int rollback_reopen(struct rollback *rollback)
{
    struct work work = {.rollback = rollback};
    int count = 0;
    if (compare_three(&work) < 0)
        return -1;
    vec_each (change, &work.wanted) {
        if (!is_unreadable(&change->new) || change->old.skipped ||
            !path_selected(change->path, rollback->paths) || !changed_by_run(&work.by_run, change))
            continue;
        unsigned mode = change->old.mode ? change->old.mode : 0700;
        if (rollback->dry_run || set_mode(rollback, change->path, mode) == 0) {
            rollback_report(rollback, 0, "restore", strf("the access to %s", change->path));
            count++;
        }
    }
    return count;
}

static bool needs_content(const struct path_change *change)
{
    return change->old.mode && !S_ISDIR(change->old.mode);
}

static bool replaces_content(const struct path_change *change)
{
    return change->new.mode && !S_ISDIR(change->new.mode);
}

static int read_present(const struct rollback *rollback, const struct path_change *change,
                        struct buffer *bytes)
{
    const char *path = absolute(rollback, change->path);
    AUTO_CLOSE int dir = open_folder_exact(AT_FDCWD, path_parent(path));
    if (dir < 0 || tree_read_file(dir, path_name(path), S_ISLNK(change->new.mode), bytes) < 0)
        return -1;
    return oid_equal(object_id("blob", bytes->at, bytes->count), change->new.id)
               ? 0
               : fail("it was changed just now");
}

/* Both versions must be intact in the store before anything is touched. */
static int check_contents(struct rollback *rollback, const struct path_change *change)
{
    ARENA_SCOPE;
    struct store *store = rollback->store;
    struct buffer bytes;
    if (needs_content(change) && store_read(store, "blob", change->old.id, &bytes) < 0)
        return -1;
    if (!replaces_content(change) ||
        object_read(&store->objects, "blob", change->new.id, &bytes) == 0)
        return 0;
    /* The content is only in a commit that this rollback may drop, or its copy is damaged. */
    return read_present(rollback, change, &bytes) < 0
               ? -1
               : object_write(&store->objects, "blob", change->new.id, bytes.at, bytes.count);
}

/* Makes the folder around a path writable for now, if it exists and is not. */
static void unlock_parent(struct work *work, const char *path)
{
    const char *parent = path_parent(absolute(work->rollback, path));
    AUTO_CLOSE int dir = open_exact(AT_FDCWD, parent, O_RDONLY | O_DIRECTORY, 0);
    struct stat status;
    if (dir >= 0 && fstat(dir, &status) == 0 && !(status.st_mode & S_IWUSR) &&
        fchmod(dir, (status.st_mode & 07777) | S_IWUSR) == 0)
        vec_push(&work->unlocked, {parent, strf("%o", status.st_mode & 07777)});
}

static void lock_again(const struct work *work)
{
    vec_each (folder, &work->unlocked) {
        AUTO_CLOSE int dir = open_exact(AT_FDCWD, folder->key, O_RDONLY | O_DIRECTORY, 0);
        (void)fchmod(dir, (mode_t)strtoul(folder->value, NULL, 8));
    }
}

/* Removes what is there, unless the wanted version can take its place in one step. */
static int clear(struct rollback *rollback, const struct path_change *change)
{
    ARENA_SCOPE;
    bool folder = S_ISDIR(change->new.mode);
    struct buffer bytes;
    if (!change->new.mode || (change->old.mode && S_ISDIR(change->old.mode) == folder))
        return 0;
    const char *path = absolute(rollback, change->path);
    AUTO_CLOSE int dir = open_folder_exact(AT_FDCWD, path_parent(path));
    if (dir < 0 || (!folder && read_present(rollback, change, &bytes) < 0))
        return -1;
    if (unlinkat(dir, path_name(path), folder ? AT_REMOVEDIR : 0) == 0)
        return 0;
    return errno == ENOTEMPTY ? fail("it is not empty") : fail_errno("cannot remove it");
}

static int write_draft(int dir, unsigned mode, const struct buffer *bytes)
{
    unlinkat(dir, DRAFT, 0);
    if (S_ISLNK(mode))
        return symlinkat(bytes->at, dir, DRAFT);
    AUTO_CLOSE int fd = open_exact(dir, DRAFT, O_WRONLY | O_CREAT | O_EXCL, 0600);
    return fd < 0 || write_all(fd, bytes->at, bytes->count) < 0 ? -1 : fchmod(fd, mode & 07777);
}

static int put(struct rollback *rollback, const struct path_change *change)
{
    ARENA_SCOPE;
    if (!change->old.mode)
        return 0;
    const char *path = absolute(rollback, change->path), *name = path_name(path);
    mode_t usual = snapshot_usual_mode(&rollback->first, S_IFDIR);
    AUTO_CLOSE int dir = make_folders(AT_FDCWD, path_parent(path), usual);
    if (dir < 0)
        return -1;
    if (S_ISDIR(change->old.mode))
        return S_ISDIR(change->new.mode) ||
                       mkdirat(dir, name, 0700 | (change->old.mode & 0777)) == 0
                   ? 0
                   : fail_errno("cannot create it");
    struct buffer wanted, present;
    if (store_read(rollback->store, "blob", change->old.id, &wanted) < 0)
        return -1;
    int result = write_draft(dir, change->old.mode, &wanted) < 0 ? fail_errno("cannot write it")
                 : replaces_content(change) ? read_present(rollback, change, &present)
                 : file_exists(dir, name)   ? fail("it was changed just now")
                                            : 0;
    if (result == 0 && renameat(dir, DRAFT, dir, name) < 0)
        result = fail_errno("cannot replace it");
    if (result < 0)
        unlinkat(dir, DRAFT, 0);
    return result;
}

static int set_folder_mode(struct rollback *rollback, const struct path_change *change)
{
    return S_ISDIR(change->old.mode) ? set_mode(rollback, change->path, change->old.mode) : 0;
}

/* Acts on each step that has not failed. Backwards, a folder comes after its files. */
static void for_each_step(struct work *work, bool backwards,
                          int (*act)(struct rollback *, const struct path_change *))
{
    progress_begin(work->rollback->store->objects.dir, PROGRESS_RESTORING);
    for (size_t i = 0; i < work->steps.count; i++) {
        struct step *step = &work->steps.at[backwards ? work->steps.count - 1 - i : i];
        if (!step->obstacle && act(work->rollback, step->change) < 0)
            step->obstacle = strf("%s", failure());
        progress_count();
    }
}

static int carry_out(struct work *work)
{
    struct rollback *rollback = work->rollback;
    bool any = false;
    vec_each (step, &work->steps)
        any = any || !step->obstacle;
    if (!any || rollback->dry_run)
        return 0;
    if (rollback_begin(rollback) < 0)
        return fail("nothing was rolled back: %s", failure());
    vec_each (step, &work->steps)
        if (!step->obstacle)
            unlock_parent(work, step->change->path);
    for_each_step(work, true, clear);
    for_each_step(work, false, put);
    lock_again(work);
    for_each_step(work, true, set_folder_mode);
    AUTO_CLOSE int disk = open_exact(AT_FDCWD, rollback->store->workspace, O_RDONLY, 0);
    return disk < 0 || syncfs(disk) < 0 ? fail_errno("cannot write the files to the disk") : 0;
}

/* One line stands for a git folder's many files, and none for a folder whose files have one. */
static void report(struct work *work)
{
    const char *last = NULL;
    struct strings ignored = {0};
    vec_each (step, &work->steps) {
        const struct path_change *change = step->change;
        size_t length = git_folder_length(change->path);
        if (!version_exists(&change->old) && str_eq(change->new.skipped, SKIPPED_IGNORED)) {
            vec_push(&ignored, change->path);
            continue;
        }
        const char *path = length ? str_slice(change->path, length) : change->path;
        const char *line = strf("%s\n%s", path, step->obstacle ? step->obstacle : "");
        bool implied = !length && !step->obstacle && (!change->old.mode || !change->new.mode) &&
                       step + 1 < work->steps.at + work->steps.count &&
                       path_within(step[1].change->path, path);
        if (implied || step->explained || str_eq(line, last))
            continue;
        last = line;
        const struct path_change *whole = change_at(&work->wanted, path);
        bool missing = step->obstacle && whole && !version_exists(&whole->new);
        rollback_report(work->rollback, step->obstacle ? fail("%s", step->obstacle) : 0,
                        whole && !whole->old.mode ? "remove" : "restore",
                        missing ? strf("%s missing", path) : path);
    }
    if (ignored.count)
        rollback_report(work->rollback, fail("new ignored folders are not recorded"), "remove",
                        strings_summary(ignored, NAMED_MAX));
}

/* Whether one of the three snapshots may know the path, in its files or in an index. */
static bool is_known(const struct work *work, const char *path)
{
    const struct rollback *it = work->rollback;
    const char *whole = absolute(it, path);
    if (file_exists(AT_FDCWD, whole) || change_at(&work->by_run, path) ||
        change_at(&work->since, path))
        return true;
    const struct snapshot *const moments[] = {&it->first, &it->last, &it->now};
    array_each (moment, moments) {
        vec_each (skipped, &(*moment)->skipped)
            if (path_within(path, skipped->key))
                return true;
        vec_each (repo, &(*moment)->repositories) {
            struct pairs index;
            if (repository_index(repo, &index) < 0)
                return true;
            vec_each (entry, &index)
                if (path_within(path_join(repo->work_tree, entry->key), whole))
                    return true;
        }
    }
    return false;
}

int rollback_files(struct rollback *rollback)
{
    struct work work = {.rollback = rollback};
    if (compare_three(&work) < 0)
        return -1;
    vec_each (path, rollback->paths)
        if (!is_known(&work, *path))
            return fail("there is no %s, now or before the run, so nothing was rolled back", *path);
    steps_choose(&work);
    for_each_step(&work, false, check_contents);
    steps_spread_obstacle(&work.steps);
    int result = carry_out(&work);
    if (result == 0)
        report(&work);
    return result;
}
