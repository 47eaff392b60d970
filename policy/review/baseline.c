#include "policy/review/baseline.h"

#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>

#include "policy/base/file.h"
#include "policy/base/hash.h"
#include "policy/base/path.h"
#include "policy/snapshot.h"

enum { LISTED_MAX = 2000, BULK_MAX = 20000 };

static const struct field scope_fields[] = {
    FIELD(scope, roots, FIELD_TEXTS),
    FIELD(scope, places, FIELD_TEXTS),
    FIELD(scope, git_dirs, FIELD_TEXTS),
    FIELD(scope, guarded, FIELD_TEXTS),
    FIELD(scope, trusted, FIELD_TEXTS),
    FIELD(scope, includes, FIELD_TEXTS),
    FIELD(scope, shadowed, FIELD_TEXTS),
    FIELD(scope, absent_hooks, FIELD_TEXTS),
    FIELD(scope, hooks_paths, FIELD_TEXTS),
    FIELD(scope, searched_trees, FIELD_TEXTS),
    FIELD(scope, searched_folders, FIELD_TEXTS),
    FIELD(scope, home, FIELD_PATH),
    {0},
};

/* "essence" is the name in the stored format. */
static const struct field watch_fields[] = {
    FIELD(watch, path, FIELD_PATH),
    FIELD(watch, what, FIELD_TEXT),
    FIELD(watch, reach, FIELD_NUMBER),
    FIELD_NAMED("essence", watch, content, FIELD_NUMBER),
    FIELD(watch, pattern, FIELD_TEXT),
    FIELD(watch, signature, FIELD_TEXT),
    {0},
};

static const struct field row_fields[] = {
    FIELD(watch, path, FIELD_TEXT),    FIELD(watch, what, FIELD_TEXT),
    FIELD(watch, reach, FIELD_NUMBER), FIELD_NAMED("essence", watch, content, FIELD_NUMBER),
    FIELD(watch, pattern, FIELD_TEXT), {0},
};

static const struct field project_fields[] = {
    FIELD(project, folder, FIELD_PATH),
    FIELD(project, present, FIELD_TEXTS),
    {0},
};

const struct field baseline_fields[] = {
    FIELD(baseline, workspace, FIELD_PATH),
    FIELD(baseline, folder, FIELD_PATH),
    FIELD(baseline, started, FIELD_NUMBER),
    FIELD_OF(baseline, scope, scope_fields),
    FIELD_LIST_OF(baseline, watches, watch_fields),
    FIELD_LIST_OF(baseline, files, file_info_fields),
    FIELD_LIST_OF(baseline, projects, project_fields),
    FIELD_LIST_OF(baseline, table, row_fields),
    FIELD(baseline, completed, FIELD_NUMBER),
    FIELD(baseline, snapshot, FIELD_TEXT),
    FIELD(baseline, lenders, FIELD_TEXTS),
    {0},
};

static bool gather(const char *path, size_t *budget, struct strings *paths)
{
    struct listing listing;
    int listed = inspect_folder(path, LISTED_MAX, &listing);
    if (listed < 0 && (errno == ELOOP || errno == ENOTDIR))
        vec_push(paths, path);
    if (listed < 0 && (errno == ELOOP || errno == ENOTDIR || errno == ENOENT))
        return true;
    bool whole = listed == 0;
    vec_each (entry, &listing) {
        if (paths->count >= TREE_FILES_MAX || !*budget)
            return false;
        --*budget;
        if (!entry->folder)
            vec_push(paths, entry->path);
        else if (!str_eq(path_name(entry->path), ".git"))
            whole = gather(entry->path, budget, paths) && whole;
    }
    return whole;
}

bool watch_files(const struct watch *watch, struct strings *paths)
{
    if (!watch->pattern)
        return gather(watch->path, &(size_t){LISTED_MAX}, paths);
    struct listing listing;
    (void)inspect_folder(watch->path, LISTED_MAX, &listing);
    vec_each (entry, &listing)
        if (!entry->folder && !fnmatch(watch->pattern, path_name(entry->path), FNM_EXTMATCH))
            vec_push(paths, entry->path);
    return true;
}

/* Adds up the stamps below a path, so the order of a listing does not matter. It does not enter
 * node_modules. */
static uint64_t sum_of_stamps(const char *path, bool folder, size_t *budget)
{
    ARENA_SCOPE;
    struct listing listing = {0};
    uint64_t sum = 0;
    if (!folder || str_eq(path_name(path), "node_modules") ||
        (inspect_folder(path, *budget, &listing) < 0 && errno != ENOENT)) {
        struct file_info info = inspect(path);
        sum = info.stamp ? hash_text(strf("%s %s", path, info.stamp)) : 0;
    }
    *budget -= listing.count;
    vec_each (entry, &listing)
        if (!str_eq(path_name(entry->path), ".git"))
            sum += sum_of_stamps(entry->path, entry->folder, budget);
    return sum;
}

const char *watch_signature(const struct watch *watch)
{
    if (watch->reach == REACH_INODE) {
        const char *stamp = inspect(watch->path).stamp;
        return stamp ? str_slice(stamp, strcspn(stamp, "-")) : NULL;
    }
    uint64_t sum = sum_of_stamps(watch->path, true, &(size_t){BULK_MAX});
    return sum ? strf("%" PRIx64, sum) : NULL;
}

const struct file_info *baseline_file(const struct baseline *baseline, const char *path)
{
    vec_each (file, &baseline->files)
        if (str_eq(file->path, path))
            return file;
    return NULL;
}

void baseline_add_file(struct baseline *baseline, struct file_info info)
{
    if (info.mode && !S_ISDIR(info.mode) && seen_add(&baseline->watched, info.path))
        vec_push(&baseline->files, info);
}

/* True the first time that it is asked of a watch. */
static bool is_new_watch(struct baseline *baseline, const struct watch *watch)
{
    return seen_add(&baseline->watched, strf("%" PRIu64 " %s %s", watch->reach,
                                             watch->pattern ? watch->pattern : "", watch->path));
}

static void add_tree(struct baseline *baseline, const struct watch *watch,
                     const struct strings *paths)
{
    vec_each (path, paths) {
        struct file_info info = inspect(*path);
        baseline_add_file(baseline, info);
        const char *end = info.target ? resolve_from(path_parent(*path), info.target).path : NULL;
        if (end && !path_within(*path, end))
            baseline_watch(baseline, path_parent(*path),
                           (struct watch){info.target, watch->what, .reach = REACH_TREE});
    }
}

/* Adds a watch for each symlink in the watch's path. Returns the resolved path, or null. */
static const char *watch_links(struct baseline *baseline, const char *folder,
                               const struct watch *watch)
{
    struct resolved route = resolve_from(folder, watch->path);
    vec_each (each, &route.links) {
        struct watch link = {each->path, watch->what, .reach = REACH_FILE};
        if (path_within_any(each->path, &baseline->scope.roots) && is_new_watch(baseline, &link)) {
            vec_push(&baseline->watches, link);
            baseline_add_file(baseline, inspect(each->path));
        }
    }
    return route.path;
}

void baseline_watch(struct baseline *baseline, const char *folder, struct watch watch)
{
    const char *path = path_join(folder, watch.path);
    struct file_info info = inspect(path);
    if (watch.reach != REACH_INODE && (info.target || strstr(watch.path, ".."))) {
        if (!(path = watch_links(baseline, folder, &watch)))
            return;
        info = inspect(path);
    }
    watch.path = info.path = path_clean(path);
    if (!path_within_any(watch.path, &baseline->scope.roots) || !is_new_watch(baseline, &watch))
        return;

    struct strings paths = {0};
    if (watch.reach == REACH_TREE && S_ISDIR(info.mode) && !watch_files(&watch, &paths)) {
        watch.reach = REACH_BULK;
        if (!is_new_watch(baseline, &watch))
            return;
    }
    if (info.mode && (watch.reach == REACH_BULK || watch.reach == REACH_INODE))
        watch.signature = watch_signature(&watch);
    vec_push(&baseline->watches, watch);
    if (watch.reach != REACH_INODE)
        baseline_add_file(baseline, info);
    if (watch.reach == REACH_TREE)
        add_tree(baseline, &watch, &paths);
}

static bool is_whole(const struct watch *watch)
{
    return watch->path && watch->what && watch->reach < REACH_COUNT &&
           watch->content < CONTENT_COUNT;
}

int baseline_read(struct baseline *baseline, const char *path)
{
    *baseline = (struct baseline){0};
    AUTO_CLOSE int fd = open_exact(AT_FDCWD, path, O_RDONLY, 0);
    if (fd < 0 || fields_read(baseline_fields, baseline, fd, path) < 0)
        return -1;
    vec_each (config, &baseline->scope.shadowed)
        vec_push(&baseline->scope.guarded, *config);
    paths_sort(&baseline->scope.guarded);
    bool whole = baseline->workspace && baseline->folder;
    vec_each (watch, &baseline->watches)
        whole = whole && is_whole(watch);
    vec_each (row, &baseline->table)
        whole = whole && is_whole(row) && *row->path;
    vec_each (project, &baseline->projects)
        whole = whole && project->folder;
    vec_each (file, &baseline->files)
        whole = whole && file->path;
    errno = EINVAL;
    return whole ? 0 : fail("%s is damaged", path);
}

const char *baseline_completed_path(const char *folder, const char *pending)
{
    return strf("%s/baselines/%s", folder, path_name(pending));
}

const char *review_store(const char *folder)
{
    return path_join(path_parent(folder), SNAPSHOT_STORE);
}

const char *copy_link(const struct file_info *file)
{
    return strf(COPY_LINKS "/%016" PRIx64 "-%s", hash_text(file->path), file->stamp);
}

bool scope_guards(const struct scope *scope, const char *path)
{
    /* None lies in another, so only the last one up to the path can hold it. */
    const struct strings *guarded = &scope->guarded;
    size_t low = 0;
    for (size_t high = guarded->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (path_compare(guarded->at[middle], path) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low && path_within(path, guarded->at[low - 1]);
}
