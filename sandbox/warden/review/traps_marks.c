/* Tells a new trap from one that was there before the run. */
#include "policy/base/digest.h"
#include "policy/base/path.h"
#include "sandbox/warden/review/traps.h"

bool trap_is_guarded(const struct scan *scan, const char *path)
{
    return scope_guards(scan->scope, path);
}

bool trap_is_new(struct scan *scan, const char *path, const char *mark)
{
    if (!path_within_any(path, &scan->scope->roots) || trap_is_guarded(scan, path))
        return false;
    const char *digest = digest_text(strf("%s\n%s", path, mark));
    vec_push(&scan->marks, digest);
    vec_push(&scan->marked, path);
    return !scan->trusting && !strings_has(&scan->scope->trusted, digest);
}

bool trap_add(struct scan *scan, const char *path, const char *what, const char *mark)
{
    if (!trap_is_new(scan, path, mark))
        return false;
    vec_push(&scan->traps, (struct trap){path, .what = what});
    return true;
}

void trap_add_unchecked(struct scan *scan, const char *folder)
{
    if (trap_is_new(scan, folder, "unchecked"))
        vec_push(&scan->unchecked, folder);
}

const char *trap_past_links(struct scan *scan, const char *folder, const char *name,
                            const char *what)
{
    struct resolved route = resolve_from(folder, name);
    vec_each (link, &route.links)
        if (trap_add(scan, link->path, what, strf("link %s", route.path ? route.path : "")))
            return NULL;
    return route.path;
}
