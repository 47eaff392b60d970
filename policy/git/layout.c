#include "policy/git/layout.h"

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/git/config.h"
#include "policy/git/folder.h"
#include "policy/review/inspect.h"
#include <errno.h>
#include <sys/stat.h>

enum { MEMBER_ENTRIES_MAX = 10000 };

const char *git_pointer_target(const char *text, size_t size, const char *prefix)
{
    while (text && size && (text[size - 1] == '\n' || text[size - 1] == '\r'))
        size--;
    return text ? str_after(str_slice(text, size), prefix) : NULL;
}

/* Follows a one-line file that holds a path, which may be relative to the file's folder. */
static const char *follow(const char *folder, const char *name, const char *prefix)
{
    size_t size = 0;
    const char *text = git_read_file(path_join(folder, name), &size);
    const char *target = git_pointer_target(text, size, prefix);
    return target && *target ? path_join(folder, target) : NULL;
}

bool git_is_git_dir(const char *path)
{
    if (file_exists(AT_FDCWD, path_join(path, "config")))
        return is_folder(path_join(path, "hooks")) ||
               file_exists(AT_FDCWD, path_join(path, "HEAD"));
    return file_exists(AT_FDCWD, path_join(path, "commondir")) ||
           (file_exists(AT_FDCWD, path_join(path, "HEAD")) &&
            is_folder(path_join(path, "objects")));
}

bool git_is_bare(const char *path)
{
    return is_folder(path_join(path, "objects")) && git_is_git_dir(path) &&
           !is_folder(path_join(path, "config"));
}

size_t git_hash_size(const struct git_config *config)
{
    return str_eq(git_config_get(config, "extensions.objectformat"), "sha256") ? 32 : 20;
}

int git_fail_closed(const char *path)
{
    return fail(
        "cannot read %s to guard git's files; run chmod u+rX on it and on the folders above it",
        path);
}

const char *git_dir_of(const char *folder)
{
    const char *path = path_join(folder, ".git");
    struct stat status;
    if (lstat(path, &status) < 0)
        return NULL;
    if (!S_ISDIR(status.st_mode)) {
        path = is_folder(path) ? path : follow(folder, ".git", "gitdir: ");
        path = path ? canonical_path(path) : NULL;
    }
    return path && git_is_git_dir(path) ? path : NULL;
}

const char *git_common_dir_of(const char *git_dir)
{
    const char *list = path_parent(git_dir), *owner = path_parent(list);
    if (!str_eq(path_name(list), "worktrees"))
        return git_dir;
    const char *named = follow(git_dir, "commondir", "");
    return named && str_eq(canonical_path(named), owner) && git_is_git_dir(owner) ? owner : git_dir;
}

const char *git_named_work_tree(const char *git_dir)
{
    if (!str_eq(git_common_dir_of(git_dir), git_dir)) {
        const char *file = follow(git_dir, "gitdir", "");
        return file ? path_parent(file) : NULL;
    }
    if (str_eq(path_name(git_dir), ".git"))
        return path_parent(git_dir);
    struct git_config config = {0};
    if (git_config_read(&config, path_join(git_dir, "config")) < 0 ||
        git_config_read(&config, path_join(git_dir, "config.worktree")) < 0)
        return NULL;
    const char *named = git_config_get(&config, "core.worktree");
    return named ? path_join(git_dir, named) : NULL;
}

const char *git_work_tree_of(const char *git_dir)
{
    const char *named = git_named_work_tree(git_dir);
    const char *tree = named ? canonical_path(named) : NULL;
    return tree && str_eq(git_dir_of(tree), git_dir) ? tree : NULL;
}

bool git_is_member(const char *path)
{
    return file_exists(AT_FDCWD, path_join(path, "HEAD")) ||
           file_exists(AT_FDCWD, path_join(path, "commondir")) || git_is_git_dir(path);
}

void git_find_members(const char *folder, bool in_git_dir, struct git_members *members)
{
    struct listing listing;
    if (inspect_folder(folder, MEMBER_ENTRIES_MAX, &listing) < 0 && errno != ENOENT)
        vec_push(&members->obstacles, {folder, errno});
    vec_each (entry, &listing) {
        const char *path = entry->path;
        if (in_git_dir && (!entry->folder || git_file_kind(path_name(path)) != GIT_FILE_UNKNOWN))
            continue;
        if (entry->folder && git_is_member(path))
            vec_push(&members->git_dirs, path);
        else if (!entry->folder || errno == EACCES)
            vec_push(&members->obstacles, {path, entry->folder ? EACCES : ENOTDIR});
        else
            git_find_members(path, false, members);
    }
}
