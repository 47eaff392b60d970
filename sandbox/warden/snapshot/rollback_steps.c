#include "sandbox/warden/snapshot/rollback_steps.h"

#include <inttypes.h>

#include "policy/base/file.h"

/* File times come from a clock that lags by up to one tick. */
enum { TICK_MICROSECONDS = 10000 };

bool changed_by_run(const struct path_changes *by_run, const struct path_change *change)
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
    AUTO_CLOSE int dir = open_folder_exact(AT_FDCWD, path_parent(path));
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
static const char *file_obstacle(const struct work *work, const struct path_change *change)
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

/* Whether it changed after the run. The index does not count: any `git status` rewrites that. */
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

void steps_choose(struct work *work)
{
    const struct rollback *rollback = work->rollback;
    const char *git_folder = NULL, *git_obstacle = NULL;
    vec_each (change, &work->by_run)
        if (change->old.mode && !S_ISDIR(change->old.mode))
            vec_push(&work->recorded, {oid_text(change->old.id), ""});
    pairs_sort(&work->recorded);
    vec_each (change, &work->wanted) {
        if (!changed_by_run(&work->by_run, change) ||
            (!path_selected(change->path, rollback->paths) &&
             !leads_to_selected(change, rollback->paths)) ||
            (rollback->dry_run && is_unreadable(&change->new)))
            continue;
        size_t length = git_folder_length(change->path);
        if (length && !(git_folder && path_within(change->path, git_folder))) {
            git_folder = str_slice(change->path, length);
            git_obstacle =
                git_folder_was_used(work, git_folder) ? "it was changed after the run" : NULL;
        }
        vec_push(&work->steps,
                 {change, .obstacle = !length        ? file_obstacle(work, change)
                                      : git_obstacle ? git_obstacle
                                                     : obstacle_in_git_folder(work, change)});
    }
}

/* Half of a git folder is of no use, so one obstacle in it stops all of its steps. */
static void keep_git_folders_whole(struct steps *steps)
{
    for (size_t start = 0, end; start < steps->count; start = end) {
        const char *path = steps->at[start].change->path, *obstacle = NULL;
        const char *folder = str_slice(path, git_folder_length(path));
        end = start + 1;
        while (*folder && end < steps->count && path_within(steps->at[end].change->path, folder))
            end++;
        for (size_t i = start; i < end && !obstacle; i++)
            obstacle = steps->at[i].obstacle;
        for (size_t i = start; i < end; i++)
            steps->at[i].obstacle = obstacle;
    }
}

/* A folder cannot be removed while something in it is left. A dry run must say that too. */
static void keep_folders_above_obstacle(struct steps *steps)
{
    const char *left = NULL;
    for (size_t i = steps->count; i--;) {
        struct step *step = &steps->at[i];
        const struct path_change *change = step->change;
        if (!step->obstacle && left && S_ISDIR(change->new.mode) && !S_ISDIR(change->old.mode) &&
            path_within(left, change->path)) {
            step->obstacle = "it is not empty";
            step->explained = !change->old.mode;
        }
        if (step->obstacle && version_exists(&change->new))
            left = change->path;
    }
}

void steps_spread_obstacle(struct steps *steps)
{
    keep_git_folders_whole(steps);
    keep_folders_above_obstacle(steps);
}
