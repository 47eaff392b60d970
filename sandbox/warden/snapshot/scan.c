#include "sandbox/warden/snapshot/scan.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "sandbox/warden/snapshot/repository.h"

enum { ENTRIES_MAX = 500000, IGNORED_FILE_MAX = 1 << 20, PATH_LONG = 3000, DEPTH_MAX = 200 };
#define BYTES_MAX (UINT64_C(2) << 30)

struct scan {
    struct store *store;
    const struct snapshot *first;
    struct snapshot *snapshot;
    struct pairs committed;  /* folder: its tree in the commit of its repository */
    struct pairs wanted;     /* staged files, work trees, and the folders above them */
    struct strings excluded; /* git folders and our own state */
    const char *top;         /* where the ignore rules begin: the workspace, or a folder above */
    const char *excludes;    /* that repository's info/exclude, or null */
    struct batch ignore;
    struct listings listings;
    uint64_t entries, bytes;
};

/* One folder of the scan. Its trees in the first snapshot and the commit are read on demand. */
struct visit {
    struct scanned_folder *folder;
    struct visit *parent;
    int fd, depth;
    bool no_rules; /* nothing counts as ignored here */
    bool late;     /* it may have been moved here after the run was killed */
    bool first_read, commit_read;
    struct pairs first, commit; /* as store_list gives them */
};

const char *scan_join(const char *folder, const char *name)
{
    return *folder ? strf("%s/%s", folder, name) : name;
}

void scan_skip(struct snapshot *snapshot, const char *path, const char *why,
               const struct scanned_entry *entry)
{
    vec_push(&snapshot->skipped,
             {path, S_ISDIR(entry->stamp.mode)
                        ? strf("%s:", why)
                        : strf("%s:%" PRIx64 "-%" PRIx64 ".%" PRIx64, why, entry->stamp.inode,
                               entry->stamp.seconds, entry->stamp.nanoseconds)});
}

/* Null if it lies outside the workspace. */
static const char *from_workspace(const struct scan *scan, const struct repository *repo,
                                  const char *path)
{
    return path_within(path_join(repo->work_tree, path), scan->store->workspace);
}

/* Notes the tree of each folder in HEAD's commit. If git cannot read it, the files get copied. */
static void note_committed(struct scan *scan, const struct repository *repo)
{
    struct buffer output;
    struct oid commit;
    if (!oid_parse(repo->commit, &commit) || store_read(scan->store, "commit", commit, &output) < 0)
        return;
    const char *root = str_after(output.at, "tree "), *path = from_workspace(scan, repo, "");
    if (!root || repository_folders(scan->store, repo, &output) < 0)
        return;
    if (path)
        vec_push(&scan->committed, {path, root});
    struct strings lines = buffer_fields(&output);
    vec_each (line, &lines) {
        const char *id = str_after(*line, "040000 tree ");
        if (id && (path = from_workspace(scan, repo, id + OID_DIGITS + 1)))
            vec_push(&scan->committed, {path, id});
    }
}

static void note_wanted(struct scan *scan, const char *path)
{
    for (; path && *path && !str_eq(path, "."); path = path_parent(path))
        vec_push(&scan->wanted, {path, ""});
}

static void note_repositories(struct scan *scan)
{
    const struct repositories *repos = &scan->snapshot->repositories;
    vec_each (repo, repos)
        if (repository_lends(repo))
            store_borrow(scan->store, repo->common_dir);
    vec_each (repo, repos) {
        note_committed(scan, repo);
        note_wanted(scan, from_workspace(scan, repo, ""));
        vec_each (entry, &repo->staged)
            note_wanted(scan, from_workspace(scan, repo, entry->key));
        const char *own = path_within(repo->common_dir, scan->store->workspace);
        if (own)
            strings_add_once(&scan->excluded, own);
        if (!scan->excludes && path_within(scan->store->workspace, repo->work_tree)) {
            scan->top = repo->work_tree;
            scan->excludes = path_join(repo->common_dir, "info/exclude");
        }
    }
    pairs_sort(&scan->committed);
    pairs_sort(&scan->wanted);
}

/* The pattern that ignores a path, or "". If git fails, nothing is ignored: more gets recorded. */
static const char *ignoring_pattern(struct scan *scan, const char *path)
{
    if (!scan->ignore.answers) {
        struct git_call call = {
            LIST("-c", strf("core.excludesFile=%s", scan->excludes ? scan->excludes : "/dev/null"),
                 "check-ignore", "--no-index", "--stdin", "-z", "--verbose", "--non-matching"),
            strings_from(LIST("GIT_LITERAL_PATHSPECS=0", "GIT_FLUSH=1")), .cwd = scan->top};
        if (store_prepare_call(scan->store, &call) < 0 || batch_start(&scan->ignore, call) < 0)
            return "";
    }
    const char *fields[4] = {0}; /* file, line, pattern, path */
    bool answered = batch_ask(&scan->ignore, path_join(scan->store->workspace, path), '\0') == 0;
    array_each (field, fields)
        answered = answered && (*field = batch_field(&scan->ignore, '\0'));
    if (!answered)
        batch_stop(&scan->ignore);
    return answered && *fields[2] != '!' ? fields[2] : "";
}

/* What the run's first snapshot has under this name in the folder, or null. */
static const char *in_first(struct scan *scan, struct visit *visit, const char *name)
{
    if (scan->first && !visit->first_read)
        (void)store_list(scan->store,
                         visit->parent
                             ? in_first(scan, visit->parent, path_name(visit->folder->path))
                             : tree_item_text(scan->first->tree),
                         &visit->first);
    visit->first_read = true;
    return pairs_get(&visit->first, name);
}

static bool in_commit(struct scan *scan, struct visit *visit, const char *name)
{
    if (visit->folder->committed && !visit->commit_read)
        (void)store_list(scan->store, tree_item_text(visit->folder->commit_tree), &visit->commit);
    visit->commit_read = true;
    return pairs_get(&visit->commit, name) != NULL;
}

/* Git would wait for ever on a FIFO, and hold a huge file in memory. */
static bool has_unusable_rules(int dir, const char *path)
{
    struct stat status;
    return fstatat(dir, path, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           (!S_ISREG(status.st_mode) || status.st_size > IGNORED_FILE_MAX);
}

static bool is_ignored_folder(struct scan *scan, struct visit *visit, const char *path)
{
    const char *name = path_name(path);
    const char *before = scan->first ? pairs_get(&scan->first->skipped, path) : NULL;
    if (before && str_after(before, SKIPPED_IGNORED))
        return true;
    if (visit->no_rules || str_eq(name, ".git") || pairs_get(&scan->committed, path) ||
        pairs_get(&scan->wanted, path) || in_first(scan, visit, name))
        return false;
    /* Virtual environments and tools' caches ignore themselves from within. */
    const char *rules = strf("%s/.gitignore", name);
    return *ignoring_pattern(scan, path) ||
           (file_exists(visit->fd, rules) && !has_unusable_rules(visit->fd, rules) &&
            str_eq(ignoring_pattern(scan, strf("%s/.gitignore", path)), "*"));
}

static bool is_large_and_ignored(struct scan *scan, struct visit *visit,
                                 const struct scanned_entry *file)
{
    if (file->stamp.size <= IGNORED_FILE_MAX || visit->no_rules)
        return false;
    const char *path = scan_join(visit->folder->path, file->name);
    return !in_commit(scan, visit, file->name) && !pairs_get(&scan->wanted, path) &&
           !in_first(scan, visit, file->name) && *ignoring_pattern(scan, path);
}

/* After a run the limits are twice as high, and past them only what was there before is recorded:
 * a run that fills the workspace must not take its own rollback away. */
static bool is_past_limits(const struct scan *scan)
{
    return scan->entries > 2 * ENTRIES_MAX || scan->bytes > 2 * BYTES_MAX;
}

static bool is_late(const struct scan *scan, const struct scanned_entry *entry)
{
    return scan->snapshot->until && (int64_t)entry->stamp.seconds > scan->snapshot->until;
}

/* Null if the entry is to be recorded. */
static const char *reason_to_skip(struct scan *scan, struct visit *visit,
                                  const struct scanned_entry *entry)
{
    uint64_t mode = entry->stamp.mode;
    if (!S_ISREG(mode) && !S_ISDIR(mode) && !S_ISLNK(mode))
        return "socket, FIFO or device";
    if (S_ISREG(mode) && entry->stamp.size > OBJECT_MAX)
        return "over 100 MiB";
    if (S_ISREG(mode) && is_large_and_ignored(scan, visit, entry))
        return "ignored and over 1 MiB";
    if (!S_ISDIR(mode) && (visit->late || is_late(scan, entry)))
        return SKIPPED_LATE;
    if (S_ISDIR(mode)) {
        const char *path = scan_join(visit->folder->path, entry->name);
        if (visit->depth >= DEPTH_MAX || strlen(path) > PATH_LONG)
            return "too deep";
        if (is_ignored_folder(scan, visit, path))
            return SKIPPED_IGNORED;
    }
    return is_past_limits(scan) && !in_first(scan, visit, entry->name) ? "past the size limit"
                                                                       : NULL;
}

static int fail_too_large(const char *limit)
{
    errno = E2BIG;
    return fail("the workspace has more than %s outside its ignored folders", limit);
}

static int list_entries(struct scan *scan, struct visit *visit)
{
    struct scanned_folder *folder = visit->folder;
    if (listings_take(&scan->listings, folder->path, visit->fd, &folder->entries) < 0)
        return errno == E2BIG ? fail_too_large("500,000 files")
                              : fail_errno("cannot list %s", scan->store->workspace);
    scan->entries += folder->entries.count;
    return 0;
}

static int visit_folder(struct scan *scan, struct visit *visit);

/* Leaves entry->folder null if the folder cannot be listed. */
static int descend(struct scan *scan, struct visit *parent, struct scanned_entry *entry)
{
    AUTO_CLOSE int fd = open_exact(parent->fd, entry->name, O_RDONLY | O_DIRECTORY, 0);
    struct visit visit = {arena_alloc(sizeof *visit.folder), parent, fd, parent->depth + 1,
                          .no_rules = parent->no_rules || str_eq(entry->name, ".git")};
    visit.folder->path = scan_join(parent->folder->path, entry->name);
    /* Moving a folder sets the change time of nothing in it. */
    visit.late = parent->late || (is_late(scan, entry) && !in_first(scan, parent, entry->name));
    if (fd < 0 || list_entries(scan, &visit) < 0)
        return errno == EMFILE || errno == E2BIG ? -1 : 0;
    entry->folder = visit.folder;
    return visit_folder(scan, &visit);
}

static bool is_excluded(const struct scan *scan, const struct visit *visit,
                        const struct scanned_entry *entry)
{
    return S_ISDIR(entry->stamp.mode) &&
           strings_has(&scan->excluded, scan_join(visit->folder->path, entry->name));
}

/* Drops the entries that are not recorded from a listed folder, and enters its subfolders. */
static int visit_folder(struct scan *scan, struct visit *visit)
{
    struct scanned_folder *folder = visit->folder;
    struct snapshot *snapshot = scan->snapshot;
    folder->committed = oid_parse(pairs_get(&scan->committed, folder->path), &folder->commit_tree);
    bool git_like = false;
    vec_each (entry, &folder->entries) {
        git_like = git_like || str_eq(entry->name, ".git") || str_eq(entry->name, "HEAD");
        if (str_eq(entry->name, ".gitignore") && has_unusable_rules(visit->fd, entry->name))
            visit->no_rules = true;
    }
    if (git_like && !strstr(strf("/%s/", folder->path), "/.git/"))
        vec_push(&snapshot->nested, path_join(scan->store->workspace, folder->path));

    size_t kept = 0;
    vec_each (entry, &folder->entries) {
        if (is_excluded(scan, visit, entry))
            continue;
        unsigned mode = (unsigned)entry->stamp.mode;
        const char *why = reason_to_skip(scan, visit, entry);
        scan->bytes += !why && S_ISREG(mode) ? entry->stamp.size : 0;
        if (!scan->first && scan->bytes > BYTES_MAX)
            return fail_too_large("2 GiB");
        if (!why && S_ISDIR(mode) && descend(scan, visit, entry) < 0)
            return -1;
        if (why || (S_ISDIR(mode) && !entry->folder)) {
            scan_skip(snapshot, scan_join(folder->path, entry->name),
                      why ? why : SKIPPED_UNREADABLE, entry);
            continue;
        }
        if ((mode & 07777) != snapshot_usual_mode(snapshot, mode))
            vec_push(&snapshot->modes,
                     {scan_join(folder->path, entry->name), strf("%o", mode & 07777)});
        folder->entries.at[kept++] = *entry;
    }
    folder->entries.count = kept;
    return 0;
}

struct scanned_folder *scan_workspace(struct store *store, const struct snapshot *first,
                                      struct snapshot *snapshot)
{
    struct scan scan = {store, first, snapshot, .top = store->workspace};
    const char *state = path_within(store->state_dir, store->workspace);
    if (state)
        vec_push(&scan.excluded, state);
    note_repositories(&scan);
    AUTO_CLOSE int fd = open_exact(AT_FDCWD, store->workspace, O_RDONLY | O_DIRECTORY, 0);
    struct visit visit = {arena_alloc(sizeof *visit.folder), .fd = fd};
    visit.folder->path = "";
    if (fd < 0)
        return NULL;
    scan.listings.folders = scan.committed;
    scan.listings.limit = (first ? 4 : 1) * (size_t)ENTRIES_MAX;
    scan.listings.workspace = fd;
    listings_prepare(&scan.listings);
    int result = list_entries(&scan, &visit) < 0 ? -1 : visit_folder(&scan, &visit);
    batch_stop(&scan.ignore);
    return result < 0 ? NULL : visit.folder;
}
