#include "policy/entry.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/links.h"
#include "policy/places.h"

struct strings entry_folders_ahead(const struct host *host)
{
    struct strings folders = {0};
    for (const char *rest = host_path(host);; rest++) {
        /* An empty entry means the working folder. */
        size_t length = strcspn(rest, ":");
        const char *entry = str_slice(rest, length), *folder = path_join(host->cwd, entry);
        if (str_eq(path_clean(folder), WRAPPER_DIR))
            break;
        strings_add_once(&folders, path_join(host->cwd, host_path_entry(host, entry)));
        strings_add_once(&folders, folder);
        if (!*(rest += length))
            break;
    }
    return folders;
}

/* By place, not by content, which a planted program could imitate. A dot name is what install moved
 * aside. */
static bool is_ours(const char *path)
{
    char real[PATH_MAX];
    return realpath(path, real) && path_name(real)[0] != '.' &&
           (str_eq(path_parent(real), LIBEXEC_DIR) || str_eq(path_parent(real), WRAPPER_DIR) ||
            str_eq(real, "/usr/bin/claude-sandbox"));
}

struct strings entry_shadows(const struct host *host)
{
    struct strings folders = entry_folders_ahead(host), names = entry_names(), found = {0};
    vec_each (folder, &folders) {
        vec_each (name, &names) {
            const char *path = path_join(*folder, *name);
            if (is_program(path) && !is_ours(path))
                vec_push(&found, path);
        }
    }
    return found;
}

/* Keeps the name as it is: what exists stays, and a placeholder takes what does not. */
static void hold(struct plan *plan, const char *path, enum mount_kind placeholder)
{
    struct mount row = {.kind = MOUNT_PIN, .path = path, .why = ENTRY_GUARD_WHY};
    struct stat status;
    if (lstat(path, &status) < 0 || (status.st_mode & ~S_ISGID) == (S_IFDIR | PLACEHOLDER_MODE)) {
        row.kind = placeholder;
        row.create = CREATE_PLACEHOLDER;
    } else if (!S_ISDIR(status.st_mode) && !S_ISLNK(status.st_mode)) {
        row.kind = MOUNT_PROTECT;
    }
    plan_add(plan, row);
}

/* Whether nothing can be made in it, even after a chmod. */
static bool is_closed(const struct plan *plan, const char *folder)
{
    struct stat status;
    if (stat(folder, &status) < 0 || access(folder, W_OK) == 0)
        return false;
    return errno == EROFS || status.st_uid != plan->host->uid;
}

/* Holds every writable step of the way to a path. False if the way is blocked for good. */
static bool hold_way(struct plan *plan, const char *path, enum mount_kind last)
{
    if (str_eq(path, "/"))
        return true;
    const char *parent = path_parent(path);
    if (!hold_way(plan, parent, MOUNT_PIN))
        return false;
    if (!plan_writes(plan, parent))
        return true;
    if (!file_exists(AT_FDCWD, path) && is_closed(plan, parent))
        return false;
    hold(plan, path, last);
    return is_folder(path) || !file_exists(AT_FDCWD, path);
}

static void pin_links(struct plan *plan, const struct resolved *target)
{
    vec_each (link, &target->links)
        if (plan_writes(plan, path_parent(link->path)))
            hold(plan, link->path, MOUNT_PIN);
}

static void guard_name(struct plan *plan, const char *path)
{
    struct resolved target = links_resolve(plan->links, path);
    pin_links(plan, &target);
    if (plan_writes(plan, target.path))
        hold_way(plan, target.path, MOUNT_PROTECT);
}

/* By name, and not by content, which a sandbox could plant. */
static bool is_rebuildable(const struct host *host, const char *folder)
{
    const char *active = env_get(&host->env, "VIRTUAL_ENV");
    return str_ends(folder, "/node_modules/.bin") || str_ends(folder, "/.venv/bin") ||
           str_ends(folder, "/venv/bin") || (active && str_eq(folder, path_join(active, "bin")));
}

/* Pins what lies above a rebuildable folder's environment. False if the folder cannot be swept. */
static bool pin_above_environment(struct plan *plan, const char *folder,
                                  const struct resolved *real)
{
    const char *clean = path_clean(folder);
    if (!is_rebuildable(plan->host, clean) || strstr(folder, "/..") ||
        !plan_writes(plan, real->path))
        return false;
    struct resolved above = links_resolve(plan->links, path_parent(path_parent(clean)));
    if (above.links.count != real->links.count)
        return false;
    pin_links(plan, &above);
    return hold_way(plan, above.path, MOUNT_PIN);
}

int plan_entry_guard(struct plan *plan)
{
    struct strings folders = entry_folders_ahead(plan->host), names = entry_names();
    vec_push(&folders, WRAPPER_DIR);
    vec_each (folder, &folders) {
        struct resolved real = links_resolve(plan->links, *folder);
        bool reachable = real.links.count || plan_writes(plan, real.path);
        bool swept = reachable && pin_above_environment(plan, *folder, &real);
        vec_each (name, &names) {
            const char *path = path_join(*folder, *name);
            if (swept && !file_exists(AT_FDCWD, path))
                strings_add_once(&plan->swept, path_join(real.path, *name));
            else if (reachable ||
                     (*folder != folders.at[folders.count - 1] && file_exists(AT_FDCWD, path)))
                guard_name(plan, path);
        }
    }

    /* Unexplained, that folder invites an rm -r ~. */
    const char *tilde = path_join(plan->host->cwd, "~");
    vec_each (folder, &folders)
        if (path_within(*folder, tilde) && plan_writes(plan, tilde))
            plan_notice(plan, "PATH holds an unexpanded ~, so an empty folder guards ./~ during "
                              "the run; write $HOME in its place");

    struct strings shadows = entry_shadows(plan->host);
    vec_each (path, &shadows)
        plan_notice(plan,
                    "%s comes before the wrapper on PATH and runs without the sandbox; remove it, "
                    "run sudo claude-sandbox install to adopt it, or put " WRAPPER_DIR " first",
                    *path);
    return 0;
}
