#include "policy/git/search.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>

#include "policy/base/file.h"
#include "policy/base/path.h"

struct search {
    struct strings *found;
    struct strings next; /* the folders of the level below */
    long budget;
    bool last_level;
};

static void visit(struct search *search, int dir, const char *folder, const char *name)
{
    struct stat status;
    if (str_eq(name, ".") || str_eq(name, "..") || str_eq(name, ".git") ||
        fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT) < 0 ||
        !S_ISDIR(status.st_mode))
        return;
    /* Most file systems count a folder's subfolders, which spares reading one that has none. */
    bool leaf = status.st_nlink == 2;
    /* A closed folder is the caller's to judge. */
    if (file_exists(dir, path_join(name, ".git")) || errno == EACCES ||
        (!leaf && file_exists(dir, path_join(name, "HEAD"))))
        vec_push(search->found, path_join(folder, name));
    else if (!leaf && !search->last_level && *name != '.' && !str_eq(name, "node_modules"))
        vec_push(&search->next, path_join(folder, name));
}

static void list(struct search *search, const char *folder, bool limited)
{
    AUTO_CLOSE int fd = open_exact(AT_FDCWD, folder, O_RDONLY | O_DIRECTORY, 0);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing)
        return;
    take_fd(&fd);
    for (const struct dirent *entry;
         (entry = readdir(listing)) && (!limited || search->budget-- > 0);)
        if (entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN)
            visit(search, dirfd(listing), folder, entry->d_name);
    closedir(listing);
}

bool git_search(const char *folder, int levels, struct strings *found)
{
    struct search search = {found, strings_from(LIST(folder)), .budget = GIT_SEARCH_ENTRIES_MAX};
    for (int level = 1; level <= levels; level++) {
        struct strings folders = search.next;
        strings_sort(&folders);
        search.next = (struct strings){0};
        search.last_level = level == levels;
        vec_each (one, &folders)
            if (search.budget >= 0)
                list(&search, *one, level > 1);
    }
    strings_sort(found);
    return search.budget >= 0;
}
