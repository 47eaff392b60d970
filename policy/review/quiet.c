#include "policy/review/quiet.h"

#include <errno.h>
#include <inttypes.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/git/oid.h"
#include "policy/git/search.h"
#include "policy/review/finding.h"
#include "policy/review/known.h"

bool quiet_find_copies(struct baseline *baseline)
{
    bool all = true;
    vec_each (file, &baseline->files) {
        if (!S_ISREG(file->mode) || file->size > COPY_MAX)
            continue;
        const char *store = review_store(baseline->folder);
        const char *name = read_link(AT_FDCWD, path_join(store, copy_link(file)));
        struct oid id;
        if (!file->fresh && oid_parse(name, &id) && inspect(path_join(store, object_path(id))).size)
            file->copy = oid_text(id);
        all = all && file->copy;
    }
    return all;
}

static bool has_unguarded_repository(const struct scope *scope, const struct strings *pointers,
                                     const char *folder)
{
    struct stat status;
    const char *dot_git = path_join(folder, ".git");
    if (scope_guards(scope, folder) || !path_within_any(folder, &scope->roots))
        return false;
    if (lstat(dot_git, &status) < 0 ? errno == EACCES
        : S_ISDIR(status.st_mode)   ? !scope_guards(scope, dot_git)
                                    : !strings_has(pointers, dot_git))
        return true;
    return file_exists(AT_FDCWD, path_join(folder, "HEAD"));
}

bool quiet_has_unguarded_git(const struct scope *scope, const struct strings *pointers)
{
    vec_each (git_dir, &scope->git_dirs)
        if (!scope_guards(scope, *git_dir))
            return true;
    vec_each (place, &scope->places)
        if (has_unguarded_repository(scope, pointers, *place))
            return true;
    vec_each (root, &scope->roots)
        if (has_unguarded_repository(scope, pointers, *root))
            return true;
    return scope->includes.count > 0;
}

static void add_stamp(struct buffer *stamp, const char *path)
{
    struct file_info info = inspect(path);
    buffer_addf(stamp, "%s\n", info.stamp ? info.stamp : "");
}

const char *quiet_stamp(const struct baseline *baseline, const struct strings *pointers)
{
    const struct scope *scope = &baseline->scope;
    struct strings lines = {0};
    if (quiet_has_unguarded_git(scope, pointers))
        return NULL;
    vec_each (file, &baseline->files) {
        if (file->fresh)
            return NULL;
        vec_push(&lines, strf("%s %s", file->stamp, file->path));
    }
    vec_each (watch, &baseline->watches)
        if (watch->signature)
            vec_push(&lines,
                     strf("%" PRIu64 " %s %s", watch->reach, watch->signature, watch->path));
    strings_sort(&lines);
    struct buffer stamp = {0};
    buffer_addf(&stamp, "%s\n", strings_join(&lines, "\n"));
    /* Git replaces a file by renaming, which changes the stamp of the folder around it. */
    vec_each (git_dir, &scope->git_dirs) {
        add_stamp(&stamp, *git_dir);
        add_stamp(&stamp, path_join(*git_dir, "worktrees"));
        add_stamp(&stamp, path_join(*git_dir, "modules"));
    }
    vec_each (path, &scope->absent_hooks)
        add_stamp(&stamp, *path);
    add_stamp(&stamp, path_join(baseline->folder, LEDGER_FILE));
    return buffer_text(&stamp);
}

static bool finds_nothing_new(const struct seen *places, const char *folder, int levels)
{
    struct strings found = {0};
    (void)git_search(folder, levels, &found);
    vec_each (one, &found)
        if (!seen_has(places, *one))
            return false;
    return true;
}

static const char *stamp_now(struct baseline *baseline, const struct strings *pointers)
{
    struct baseline now = {.folder = baseline->folder, .scope = baseline->scope};
    known_add_appeared(baseline);
    vec_each (watch, &baseline->watches)
        baseline_watch(
            &now, "/",
            (struct watch){watch->path, watch->what, watch->reach, .pattern = watch->pattern});
    seen_free(&now.watched);
    return quiet_stamp(&now, pointers);
}

bool quiet_at_exit(struct baseline *baseline, const struct strings *pointers, const char *stamp)
{
    const struct scope *scope = &baseline->scope;
    if (!str_eq(stamp, stamp_now(baseline, pointers)))
        return false;
    AUTO_SEEN struct seen places = {0};
    vec_each (place, &scope->places)
        seen_add(&places, *place);
    vec_each (tree, &scope->searched_trees)
        if (!finds_nothing_new(&places, *tree, GIT_LEVELS_IN_TREE))
            return false;
    vec_each (folder, &scope->searched_folders)
        if (!finds_nothing_new(&places, *folder, GIT_LEVELS))
            return false;
    size_t files = 0, bytes = 0, size = 0;
    vec_each (file, &baseline->files) {
        ARENA_SCOPE;
        if (!file->copy || ++files > REREAD_FILES || (bytes += file->size) > REREAD_BYTES)
            continue;
        const char *text = read_file_exact(AT_FDCWD, file->path, REREAD_BYTES, &size);
        if (!text || !str_eq(oid_text(object_id("blob", text, size)), file->copy))
            return false;
    }
    return true;
}
