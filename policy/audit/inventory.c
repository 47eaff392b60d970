#include "policy/audit/inventory.h"

#include <errno.h>
#include <time.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"

enum { DEPTH_MAX = 256, TICK_WAITS_MAX = 20 };

static void walk(struct inventory *inventory, int dir, const char *name, const char *path,
                 int depth, folder_opener *open_up)
{
    struct stat status;
    if (fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0) {
        if (errno != ENOENT && errno != ENOTDIR)
            vec_push(&inventory->unreadable, path);
        return;
    }
    vec_push(&inventory->entries, (struct tree_entry){path, status.st_mode, status.st_ino,
                                                      status.st_size, status.st_ctim});
    if (!S_ISDIR(status.st_mode))
        return;
    if (open_up)
        open_up(dir, name, status.st_mode);
    AUTO_CLOSE int folder = openat(dir, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct strings names = {0};
    if (depth >= DEPTH_MAX || folder < 0 || list_folder(folder, ".", &names) < 0)
        vec_push(&inventory->unreadable, path);
    vec_each (child, &names)
        walk(inventory, folder, *child, *path ? strf("%s/%s", path, *child) : *child, depth + 1,
             open_up);
}

static bool is_before(struct timespec a, struct timespec b)
{
    return a.tv_sec < b.tv_sec || (a.tv_sec == b.tv_sec && a.tv_nsec < b.tv_nsec);
}

/* File times move in ticks, and a second write within one tick would not show. */
static void outlast_tick(const struct inventory *inventory)
{
    struct timespec newest = {0}, now;
    vec_each (entry, &inventory->entries)
        if (!S_ISDIR(entry->mode) && is_before(newest, entry->changed))
            newest = entry->changed;
    for (int waits = 0; waits < TICK_WAITS_MAX; waits++) {
        clock_gettime(CLOCK_REALTIME_COARSE, &now);
        if (is_before(newest, now))
            return;
        usleep(1000);
    }
}

struct inventory inventory_take(int dir, const char *root, folder_opener *open_up)
{
    struct inventory inventory = {0};
    walk(&inventory, dir, root, "", 0, open_up);
    outlast_tick(&inventory);
    return inventory;
}

size_t inventory_count(const struct inventory *inventory)
{
    return inventory->entries.count -
           (inventory->entries.count && S_ISDIR(inventory->entries.at->mode));
}

/* A folder's times follow its entries, which speak for themselves. */
static bool has_changed(const struct tree_entry *a, const struct tree_entry *b)
{
    return a->mode != b->mode || a->inode != b->inode ||
           (!S_ISDIR(a->mode) && (a->size != b->size || is_before(a->changed, b->changed) ||
                                  is_before(b->changed, a->changed)));
}

/* The walk leaves both in path_compare's order. */
struct differences inventory_compare(const struct inventory *before, const struct inventory *after)
{
    struct differences differences = {0};
    const struct tree_entry *old = before->entries.at, *new = after->entries.at;
    for (size_t i = 0, j = 0; i < before->entries.count || j < after->entries.count;) {
        int order = i == before->entries.count  ? 1
                    : j == after->entries.count ? -1
                                                : path_compare(old[i].path, new[j].path);
        if (order < 0)
            vec_push(&differences, (struct difference){CHANGE_REMOVED, &old[i]});
        else if (order > 0)
            vec_push(&differences, (struct difference){CHANGE_CREATED, &new[j]});
        else if (has_changed(&old[i], &new[j]))
            vec_push(&differences, (struct difference){CHANGE_CHANGED, &new[j]});
        i += order <= 0;
        j += order >= 0;
    }
    return differences;
}

const char *change_name(enum change change)
{
    static const char *const names[] = {"created", "changed", "removed"};
    return names[change];
}

const char *entry_kind(const struct tree_entry *entry)
{
    return S_ISREG(entry->mode)   ? "file"
           : S_ISDIR(entry->mode) ? "folder"
           : S_ISLNK(entry->mode) ? "link"
                                  : "special";
}
