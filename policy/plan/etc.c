/* An /etc that is made of symlinks, as configuration managers and stateless systems leave it. */
#include <sys/stat.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/credentials/trust.h"
#include "policy/plan/lookup.h"
#include "policy/plan/parts.h"

#define WHY "a link in /etc leads here"

enum { DEPTH_MAX = 3 };

/* Without these, programs go wrong with no sign of why. */
static const char *const essentials[] = {
    "/etc/passwd", "/etc/group", "/etc/hosts", "/etc/localtime", "/etc/nsswitch.conf",
};

/* Shows what the symlinks at or below a path lead to: file by file, so that what only root may read
 * stays out. Returns whether the path exists. */
static bool follow(struct plan *plan, const char *path, int depth)
{
    struct resolved real = links_resolve(plan->links, path);
    struct strings names;
    if (S_ISREG(real.mode) && real.links.count && (real.mode & S_IROTH))
        plan_expose_tool(plan, path, WHY);
    if (S_ISDIR(real.mode) && (real.mode & S_IXOTH) && !real.suspect && depth < DEPTH_MAX &&
        list_folder(AT_FDCWD, real.path, &names) == 0)
        vec_each (name, &names)
            follow(plan, path_join(path, *name), depth + 1);
    return real.exists;
}

int plan_etc_links(struct plan *plan)
{
    array_each (path, essentials)
        follow(plan, *path, DEPTH_MAX);
    for (const char *const *bundle = system_bundles; *bundle; bundle++)
        if (follow(plan, *bundle, DEPTH_MAX))
            break;
    return 0;
}

void plan_managed_folder(struct plan *plan, const char *path)
{
    follow(plan, path, 0);
}

/* Links file by file, so that a later file of ours can still go into any subfolder. */
static void link_entries(struct plan *plan, const char *folder, int depth)
{
    struct resolved real = links_resolve(plan->links, folder);
    struct strings names;
    if (real.suspect || list_folder(AT_FDCWD, real.path, &names) < 0)
        return;
    vec_each (name, &names) {
        const char *path = path_join(folder, *name), *target = path_join(real.path, *name);
        if (is_folder(target) && depth < DEPTH_MAX)
            link_entries(plan, path, depth + 1);
        else if (!plan_previous_at(plan, path, NULL))
            plan_add(plan, (struct mount){MOUNT_LINK, path, target, .why = WHY});
    }
}

void plan_add_managed_file(struct plan *plan, const char *path, const char *content,
                           const char *why)
{
    /* Our folder takes the place of a symlink to one, so it gets links to all that lies there. */
    const char *outermost = NULL;
    for (const char *folder = path_parent(path);
         !str_eq(folder, "/etc") && links_resolve(plan->links, folder).links.count;
         folder = path_parent(folder))
        outermost = folder;
    if (outermost)
        link_entries(plan, outermost, 0);
    plan_add_file(plan, path, content, why);
}
