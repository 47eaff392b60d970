/* Finds the work in the fresh home: ordinary files, and the dot files that look like work. */
#include <fnmatch.h>
#include <sys/stat.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "sandbox/watcher/watcher.h"

static const struct plan *const plan = &watcher.plan;
static struct strings found;

/* Tools fill the home with histories and caches. These are what a person or an agent edits. */
static const char *const *const dot_work =
    LIST(".*rc", ".*profile", ".*env", ".*aliases", ".*config", ".*ignore*", ".*.conf", ".*.md",
         ".*.txt", ".*.sh", ".pgpass", ".ssh/config", ".ssh/id_*", ".ssh/authorized_keys",
         ".aws/config", ".aws/credentials", ".kube/config", ".cargo/config.toml",
         ".m2/settings.xml", ".local/bin/*", ".config/*/*.conf", ".config/git/*", ".config/nvim/*",
         ".config/autostart/*", ".config/systemd/*");

enum origin { MADE_INSIDE, MADE_BY_PLAN, LEADS_TO_PLAN };

static enum origin origin_of(const char *path)
{
    /* A parent comes before its children. */
    vec_each (row, &plan->mounts)
        if (path_within(row->path, path))
            return str_eq(row->path, path) ? MADE_BY_PLAN : LEADS_TO_PLAN;
    return MADE_INSIDE;
}

static bool leads_to_dot_work(const char *folder)
{
    for (const char *const *pattern = dot_work; *pattern; pattern++)
        for (const char *end = *pattern; (end = strchr(end + 1, '/'));)
            if (fnmatch(str_slice(*pattern, (size_t)(end - *pattern)), folder, FNM_PATHNAME) == 0)
                return true;
    return false;
}

static const char *content_of(const char *copy)
{
    const struct strings *copies = &watcher.setup.home_copies;
    const char *content = "";
    for (size_t i = 0; i < copies->count; i += 2)
        if (str_eq(copies->at[i], copy))
            content = copies->at[i + 1];
    return content;
}

/* Whether the run has written a file there, or changed the copy that it was given. */
static bool is_written(const char *path)
{
    const char *inside = path_join(plan->home, path);
    const struct mount *row = plan_mount_at(plan, inside);
    enum origin origin = origin_of(inside);
    AUTO_CLOSE int fd = open_exact(watcher.setup.home, path, O_PATH | O_NOFOLLOW, 0);
    struct stat status;
    /* Yarn notes in its file when it last looked for an update. */
    if (fd < 0 || fstat(fd, &status) < 0 || !status.st_size || str_eq(path, ".yarnrc"))
        return false;
    if (row->kind != MOUNT_COPY || !S_ISREG(status.st_mode))
        return origin == MADE_INSIDE && (!S_ISDIR(status.st_mode) || strchr(path, '/'));
    const char *given = content_of(inside);
    return !str_eq(read_file_exact(watcher.setup.home, path, strlen(given), NULL), given);
}

static bool is_worktree(const char *path)
{
    AUTO_CLOSE int fd =
        open_exact(watcher.setup.home, path_join(path, ".git"), O_PATH | O_NOFOLLOW, 0);
    struct stat status;
    return fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
}

static void find_work(const char *folder, struct strings *work)
{
    AUTO_CLOSE int fd = open_folder_exact(watcher.setup.home, folder);
    bool top = str_eq(folder, ".");
    struct strings names;
    if (fd < 0 || list_folder(fd, ".", &names) < 0)
        return;
    vec_each (name, &names) {
        const char *path = top ? *name : path_join(folder, *name);
        /* The rows of the grants count too: their mount points are no work. */
        enum origin origin = origin_of(path_join(plan->home, path));
        bool hidden = path[0] == '.';
        if ((origin == MADE_INSIDE && (!hidden || is_worktree(path))) ||
            (str_matches_any(path, dot_work, FNM_PATHNAME) && is_written(path)))
            vec_push(work, path);
        else if (origin != MADE_BY_PLAN && (!hidden || leads_to_dot_work(path) || top))
            find_work(path, work);
    }
}

int check_home(const struct watcher_request *request, struct strings *answer)
{
    (void)request;
    find_work(".", &found);
    *answer = found;
    return 0;
}

int check_home_worktree(const struct watcher_request *request, struct strings *answer)
{
    (void)request;
    vec_each (path, &found)
        if (!answer->count && is_worktree(*path))
            vec_push(answer, *path);
    return 0;
}
