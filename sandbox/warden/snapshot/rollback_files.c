/* Puts files back. No symlink is followed, and a file is replaced in one step. */
#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "sandbox/warden/snapshot/compare.h"
#include "sandbox/warden/snapshot/progress.h"
#include "sandbox/warden/snapshot/repository.h"
#include "sandbox/warden/snapshot/rollback.h"
#include "sandbox/warden/snapshot/tree.h"

/* One fixed name, so that repeating a rollback that was killed clears it away. */
#define DRAFT ".claude-sandbox-rollback"

/* File times come from a clock that lags by up to one tick. */
enum { TICK_MICROSECONDS = 10000, NAMED_MAX = 10 };

struct step {
    const struct path_change *change; /* old is what is wanted, new what is there */
    const char *trouble;              /* why it is left, or null */
    bool explained;                   /* by the trouble of a step below it */
};
struct steps VEC(struct step);

struct work {
    struct rollback *rollback;
    struct path_changes by_run, since, wanted;
    struct steps steps;
    struct pairs recorded; /* the ids of what the run removed or replaced */
    struct pairs unlocked; /* read-only folders that were made writable: their modes */
};

static const char *absolute(const struct rollback *rollback, const char *path)
{
    return path_join(rollback->store->workspace, path);
}

static bool is_unreadable(const struct version *version)
{
    return str_eq(version->skipped, SKIPPED_UNREADABLE);
}

/* The kernel follows no symlink in the warden's view of the workspace, not even a final one. */
static int set_mode(const struct rollback *rollback, const char *path, unsigned mode)
{
    AUTO_CLOSE int dir =
        open_exact(AT_FDCWD, path_parent(absolute(rollback, path)), O_PATH | O_DIRECTORY, 0);
    AUTO_CLOSE int itself = dir < 0 ? -1 : open_exact(dir, path_name(path), O_PATH, 0);
    if (itself < 0)
        return -1;
    return fchmodat(dir, path_name(path), mode & 07777, 0) < 0 ? fail_errno("cannot set its mode")
                                                               : 0;
}

/* Whether the run changed this path. Below a folder that the last snapshot skipped, that is taken
 * for granted only if the run closed the folder, or if nothing is there now to be lost. */
static bool is_runs_doing(const struct path_changes *by_run, const struct path_change *change)
{
    const char *path = change->path;
    if (change_at(by_run, path))
        return true;
    while (!str_eq(path = path_parent(path), ".")) {
        const struct path_change *above = change_at(by_run, path);
        if (above && above->new.skipped)
            return is_unreadable(&above->new) || !version_exists(&change->new);
    }
    return false;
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
            !path_selected(change->path, rollback->paths) || !is_runs_doing(&work.by_run, change))
            continue;
        unsigned mode = change->old.mode ? change->old.mode : 0700;
        if (rollback->dry_run || set_mode(rollback, change->path, mode) == 0) {
            rollback_report(rollback, 0, "restore", strf("the access to %s", change->path));
            count++;
        }
    }
    return count;
}

/* Whether the first snapshot skipped the file with this inode. */
static bool was_skipped_file(const struct snapshot *first, uint64_t inode)
{
    char stamp[24];
    snprintf(stamp, sizeof stamp, ":%" PRIx64 "-", inode);
    vec_each (skipped, &first->skipped)
        if (strstr(skipped->value, stamp))
            return true;
    return false;
}

/* A file that is older than the run, under a new name and with content that was not recorded, may
 * be the only copy of something that the first snapshot skipped. */
static bool may_be_moved_here(const struct work *work, const struct path_change *change)
{
    ARENA_SCOPE;
    const struct rollback *rollback = work->rollback;
    if (!rollback->first.skipped.count || !change->new.mode || S_ISDIR(change->new.mode) ||
        pairs_get(&work->recorded, oid_text(change->new.id)))
        return false;
    const char *path = absolute(rollback, change->path);
    AUTO_CLOSE int dir = open_exact(AT_FDCWD, path_parent(path), O_PATH | O_DIRECTORY, 0);
    struct statx status;
    if (statx(dir, path_name(path), AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS | STATX_BTIME, &status) <
            0 ||
        status.stx_nlink > 1)
        return false;
    struct statx_timestamp born =
        status.stx_mask & STATX_BTIME ? status.stx_btime : status.stx_mtime;
    return (double)born.tv_sec * 1e6 + born.tv_nsec / 1e3 <
               (double)(rollback->started - TICK_MICROSECONDS) &&
           (!change->old.mode || was_skipped_file(&rollback->first, status.stx_ino));
}

#define MOVED_HERE "the run may have moved it here from a place that was not recorded"

/* Null if the change can be taken back. Putting back what the user deleted loses nothing. */
static const char *obstacle(const struct work *work, const struct path_change *change)
{
    const struct path_change *later = change_at(&work->since, change->path);
    if (change->old.skipped)
        return strf("it was never recorded (%s)", change->old.skipped);
    if (change->new.skipped)
        return strf("it is not recorded (%s), so move it away or delete it yourself",
                    change->new.skipped);
    if (later && !is_unreadable(&later->old) && version_exists(&change->new) &&
        !(S_ISDIR(change->old.mode) && S_ISDIR(change->new.mode) && !later->old.mode))
        return "it was changed after the run";
    return may_be_moved_here(work, change) ? MOVED_HERE : NULL;
}

static const char *obstacle_in_git_folder(const struct work *work, const struct path_change *change)
{
    const char *skipped = change->old.skipped ? change->old.skipped : change->new.skipped;
    return skipped                           ? strf("a part of it is not recorded (%s)", skipped)
           : may_be_moved_here(work, change) ? MOVED_HERE
                                             : NULL;
}

/* Half of a git folder is of no use. Any `git status` rewrites the index, so that does not count.
 */
static bool git_folder_was_used(const struct work *work, const char *folder)
{
    vec_each (later, &work->since)
        if (path_within(later->path, folder) && !str_eq(path_name(later->path), "index") &&
            !str_eq(path_name(later->path), DRAFT) && version_exists(&later->new) &&
            change_at(&work->wanted, later->path))
            return true;
    return false;
}

static bool leads_to_selected(const struct path_change *change, const struct strings *paths)
{
    vec_each (path, paths)
        if (S_ISDIR(change->old.mode) && !S_ISDIR(change->new.mode) &&
            path_within(*path, change->path))
            return true;
    return false;
}

static void choose_steps(struct work *work)
{
    const struct rollback *rollback = work->rollback;
    const char *git_folder = NULL, *git_trouble = NULL;
    vec_each (change, &work->by_run)
        if (change->old.mode && !S_ISDIR(change->old.mode))
            vec_push(&work->recorded, {oid_text(change->old.id), ""});
    pairs_sort(&work->recorded);
    vec_each (change, &work->wanted) {
        if (!is_runs_doing(&work->by_run, change) ||
            (!path_selected(change->path, rollback->paths) &&
             !leads_to_selected(change, rollback->paths)) ||
            (rollback->dry_run && is_unreadable(&change->new)))
            continue;
        size_t length = git_folder_length(change->path);
        if (length && !(git_folder && path_within(change->path, git_folder))) {
            git_folder = str_slice(change->path, length);
            git_trouble =
                git_folder_was_used(work, git_folder) ? "it was changed after the run" : NULL;
        }
        vec_push(&work->steps,
                 {change, .trouble = !length       ? obstacle(work, change)
                                     : git_trouble ? git_trouble
                                                   : obstacle_in_git_folder(work, change)});
    }
}

/* Gives the first trouble in each git folder to all of its steps. */
static void keep_git_folders_whole(struct steps *steps)
{
    for (size_t start = 0, end; start < steps->count; start = end) {
        const char *path = steps->at[start].change->path, *trouble = NULL;
        const char *folder = str_slice(path, git_folder_length(path));
        end = start + 1;
        while (*folder && end < steps->count && path_within(steps->at[end].change->path, folder))
            end++;
        for (size_t i = start; i < end && !trouble; i++)
            trouble = steps->at[i].trouble;
        for (size_t i = start; i < end; i++)
            steps->at[i].trouble = trouble;
    }
}

/* A folder cannot go while something in it is left. A dry run must know that too. */
static void keep_folders_above_trouble(struct steps *steps)
{
    const char *left = NULL;
    for (size_t i = steps->count; i--;) {
        struct step *step = &steps->at[i];
        const struct path_change *change = step->change;
        if (!step->trouble && left && S_ISDIR(change->new.mode) && !S_ISDIR(change->old.mode) &&
            path_within(left, change->path)) {
            step->trouble = "it is not empty";
            step->explained = !change->old.mode;
        }
        if (step->trouble && version_exists(&change->new))
            left = change->path;
    }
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
    AUTO_CLOSE int dir = open_exact(AT_FDCWD, path_parent(path), O_PATH | O_DIRECTORY, 0);
    if (dir < 0 || tree_read_file(dir, path_name(path), S_ISLNK(change->new.mode), bytes) < 0)
        return -1;
    return oid_equal(object_id("blob", bytes->at, bytes->count), change->new.id)
               ? 0
               : fail("it was changed just now");
}

/* Both versions must be whole in the store before anything is touched. */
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
    /* It is borrowed from a commit that this rollback may take away, or its copy was damaged. */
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
    AUTO_CLOSE int dir = open_exact(AT_FDCWD, path_parent(path), O_PATH | O_DIRECTORY, 0);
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

/* Does one thing to each step that has met no trouble. Backwards, a folder comes after its files.
 */
static void for_each_step(struct work *work, bool backwards,
                          int (*act)(struct rollback *, const struct path_change *))
{
    progress_begin(work->rollback->store->objects.dir, PROGRESS_RESTORING);
    for (size_t i = 0; i < work->steps.count; i++) {
        struct step *step = &work->steps.at[backwards ? work->steps.count - 1 - i : i];
        if (!step->trouble && act(work->rollback, step->change) < 0)
            step->trouble = strf("%s", failure());
        progress_count();
    }
}

static int carry_out(struct work *work)
{
    struct rollback *rollback = work->rollback;
    bool any = false;
    vec_each (step, &work->steps)
        any = any || !step->trouble;
    if (!any || rollback->dry_run)
        return 0;
    if (rollback_begin(rollback) < 0)
        return fail("nothing was rolled back: %s", failure());
    vec_each (step, &work->steps)
        if (!step->trouble)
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
    size_t count = 0;
    vec_each (step, &work->steps) {
        const struct path_change *change = step->change;
        size_t length = git_folder_length(change->path);
        if (!version_exists(&change->old) && str_eq(change->new.skipped, SKIPPED_IGNORED)) {
            if (count++ < NAMED_MAX)
                vec_push(&ignored, change->path);
            continue;
        }
        const char *path = length ? str_slice(change->path, length) : change->path;
        const char *line = strf("%s\n%s", path, step->trouble ? step->trouble : "");
        bool implied = !length && !step->trouble && (!change->old.mode || !change->new.mode) &&
                       step[1].change && path_within(step[1].change->path, path);
        if (implied || step->explained || str_eq(line, last))
            continue;
        last = line;
        const struct path_change *whole = change_at(&work->wanted, path);
        bool missing = step->trouble && whole && !version_exists(&whole->new);
        rollback_report(work->rollback, step->trouble ? fail("%s", step->trouble) : 0,
                        whole && !whole->old.mode ? "remove" : "restore",
                        missing ? strf("%s missing", path) : path);
    }
    if (count)
        rollback_report(work->rollback, fail("new ignored folders are not recorded"), "remove",
                        strf("%s%s", strings_join(&ignored, ", "),
                             count > NAMED_MAX ? strf(" and %zu more", count - NAMED_MAX) : ""));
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
    choose_steps(&work);
    for_each_step(&work, false, check_contents);
    keep_git_folders_whole(&work.steps);
    keep_folders_above_trouble(&work.steps);
    int result = carry_out(&work);
    if (result == 0)
        report(&work);
    return result;
}
