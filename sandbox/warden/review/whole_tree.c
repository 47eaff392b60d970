#include "sandbox/warden/review/whole_tree.h"

#include <unistd.h>

#include "policy/base/path.h"
#include "policy/review/known.h"
#include "sandbox/warden/review/file_copies.h"

/* For each kind of finding, so that a flood of one kind hides no other. */
enum { PER_KIND_MAX = 300, IGNORED_ENTRIES_MAX = 2000000, PATH_LONG = 3000 };

struct tally {
    const char *what;
    size_t count;
};

struct extension {
    struct baseline *baseline;
    struct store *store;
    struct findings *findings;
    struct VEC(struct tally) tallies;
    size_t listed;
    const struct path_changes *changes;
    struct pairs removed; /* the known files that are gone, by identity() */
};

void whole_tree_add_places(struct scope *scope, const struct snapshot *snapshot)
{
    vec_each (folder, &snapshot->nested)
        vec_push(&scope->places, *folder);
}

static void add_unchecked(struct extension *extension, const char *path, const char *what)
{
    vec_push(extension->findings, {path, what, .change = CHANGE_UNCHECKED});
}

static bool has_room(struct extension *extension, const char *what)
{
    vec_each (tally, &extension->tallies) {
        if (!str_eq(tally->what, what))
            continue;
        if (tally->count == PER_KIND_MAX)
            add_unchecked(extension, extension->baseline->workspace,
                          strf("%s: more changed than are listed; see claude-sandbox diff", what));
        return tally->count++ < PER_KIND_MAX;
    }
    vec_push(&extension->tallies, {what, 1});
    return true;
}

/* Gives the baseline the file as the first snapshot has it. */
static void add_earlier(struct extension *extension, const char *path, const struct version *old)
{
    struct file_info before = {path,      old->mode,           geteuid(),
                               getegid(), .stamp = "snapshot", .fresh = true};
    struct buffer bytes;
    if (baseline_file(extension->baseline, path) || !version_exists(old) || S_ISDIR(old->mode))
        return;
    if (old->skipped)
        before.mode = S_IFREG;
    else if (store_read(extension->store, "blob", old->id, &bytes) < 0 || bytes.count > COPY_MAX)
        before.copy = NULL;
    else if (S_ISLNK(old->mode))
        before.target = bytes.at;
    else
        copies_keep_bytes(&before, &bytes);
    vec_push(&extension->baseline->files, before);
}

static void watch(struct extension *extension, const char *path, const struct version *old,
                  struct watch watch)
{
    if (!has_room(extension, watch.what))
        return;
    watch.path = path;
    watch.reach = REACH_FILE;
    vec_push(&extension->baseline->watches, watch);
    add_earlier(extension, path, old);
}

/* A new worktree or clone has copies of the project's own files, which are not reported. */
static bool equals_projects_own(const struct baseline *baseline, const char *rest,
                                const struct version *new)
{
    const struct file_info *own = baseline_file(baseline, path_join(baseline->workspace, rest));
    return own && S_ISREG(new->mode) && str_eq(own->copy, oid_text(new->id));
}

static const char *identity(const char *rest, const struct version *version)
{
    return strf("%o %s %s", version->mode, oid_text(version->id), rest);
}

/* Whether this is the user's own file, in a folder that was renamed. A file that moved to an
 * existing folder is still a finding: it would start to act where the user works. */
static bool moved_with_its_folder(const struct extension *extension, const char *rest,
                                  const struct path_change *change)
{
    size_t whole = strlen(change->path), tail = strlen(rest);
    if (!S_ISREG(change->new.mode) || tail >= whole)
        return false;
    const struct path_change *folder =
        change_at(extension->changes, str_slice(change->path, whole - tail - 1));
    return folder && !version_exists(&folder->old) &&
           pairs_get(&extension->removed, identity(rest, &change->new));
}

/* Such as a virtual environment's bin/python. */
static bool links_to_system_program(const char *path, const char *end)
{
    if (!end || !path_within(end, "/usr") || !str_eq(path_name(path_parent(path)), "bin"))
        return false;
    struct file_info program = inspect(end);
    return S_ISREG(program.mode) && program.mode & S_IXOTH;
}

static const char *risk_of_link(const struct baseline *baseline, const char *path)
{
    const char *end = resolve_from(path_parent(path), path_name(path)).path;
    const char *below = end ? path_within(end, baseline->workspace) : NULL;
    if (!below && links_to_system_program(path, end))
        return NULL;
    return !below                     ? "a symlink that leaves the workspace"
           : git_folder_length(below) ? "a symlink into a git folder"
                                      : NULL;
}

/* A folder that the run made and git ignores is in no snapshot. Packages are full of editor
 * settings and links, so only what acts on entering a folder counts there. */
static void search_ignored(struct extension *extension, const char *folder)
{
    struct listing listing;
    if (strlen(folder) > PATH_LONG || extension->listed >= IGNORED_ENTRIES_MAX ||
        inspect_folder(folder, IGNORED_ENTRIES_MAX - extension->listed, &listing) < 0) {
        if (has_room(extension, "unchecked"))
            add_unchecked(extension, folder, "may hide a git repository");
        return;
    }
    extension->listed += listing.count;
    vec_each (entry, &listing) {
        const char *name = path_name(entry->path);
        if (str_eq(name, ".git") || str_eq(name, "HEAD"))
            vec_push(&extension->baseline->scope.places, folder);
        else if (entry->folder)
            search_ignored(extension, entry->path);
        else if (str_eq(name, ".envrc"))
            watch(extension, entry->path, &(struct version){0},
                  known_match(name, false, &(const char *){0}));
    }
}

static void examine(struct extension *extension, const struct path_change *change)
{
    const struct baseline *baseline = extension->baseline;
    const char *path = path_join(baseline->workspace, change->path), *rest = NULL;
    if (git_folder_length(change->path) || !version_exists(&change->new) ||
        S_ISDIR(change->new.mode))
        return;
    struct file_info now =
        change->new.skipped ? inspect(path) : (struct file_info){.mode = change->new.mode};
    if (S_ISDIR(now.mode)) {
        if (!change->old.skipped)
            search_ignored(extension, path);
        return;
    }
    struct watch known = known_match(change->path, S_ISLNK(now.mode), &rest);
    if (known.what && (equals_projects_own(baseline, rest, &change->new) ||
                       moved_with_its_folder(extension, rest, change)))
        return;
    if (!known.what && S_ISLNK(now.mode))
        known.what = risk_of_link(baseline, path);
    if (known.what)
        watch(extension, path, &change->old, known);
}

void whole_tree_extend(struct baseline *baseline, struct store *store,
                       const struct path_changes *changes, struct findings *findings)
{
    struct extension extension = {baseline, store, .findings = findings, .changes = changes};
    vec_each (change, changes) {
        const char *rest = NULL;
        if (S_ISREG(change->old.mode) && !version_exists(&change->new) &&
            known_match(change->path, false, &rest).what)
            vec_push(&extension.removed, {identity(rest, &change->old), ""});
    }
    pairs_sort(&extension.removed);
    vec_each (change, changes)
        examine(&extension, change);
}
