/* Adding rows to a plan. */
#include <stdarg.h>
#include <stdio.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/plan/locks.h"
#include "policy/plan/lookup.h"
#include "policy/plan/parts.h"

enum { COPIED_FILE_MAX = 16 << 20 };

void plan_add(struct plan *plan, struct mount row)
{
    if (row.content && !row.size)
        row.size = strlen(row.content);
    if (!row.source && mount_shows_host(&row))
        row.source = row.path;
    vec_push(&plan->mounts, row);
    plan_index_last(plan);
}

void plan_add_file(struct plan *plan, const char *path, const char *content, const char *why)
{
    plan_add(plan,
             (struct mount){.kind = MOUNT_FILE, .path = path, .content = content, .why = why});
}

void plan_notice(struct plan *plan, const char *format, ...)
{
    char text[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    strings_add_once(&plan->notices, strf("%s", text));
}

void plan_add_links(struct plan *plan, const struct resolved *resolved, const char *why)
{
    vec_each (link, &resolved->links) {
        const struct mount *base = plan_base_at(plan, link->path);
        if (base->kind != MOUNT_PROC && !str_eq(base->path, link->path) &&
            !(mount_shows_host(base) && str_eq(base->source, base->path)))
            plan_add(plan, (struct mount){MOUNT_LINK, link->path, link->target, .why = why});
    }
}

void plan_doubt(struct plan *plan, enum mount_kind kind, const char *link, const char *target)
{
    vec_each (known, &plan->doubts)
        if (str_eq(known->source, target))
            return;
    vec_push(&plan->doubts, (struct mount){.kind = kind, .path = link, .source = target});
}

const char *plan_expose(struct plan *plan, enum mount_kind kind, const char *path, const char *why)
{
    struct resolved real = links_resolve(plan->links, path);
    if (!real.exists)
        return NULL;
    if (real.suspect) {
        plan_doubt(plan, kind, real.suspect, real.path);
        return NULL;
    }
    if (str_eq(real.path, "/") || path_within(real.path, "/proc") ||
        folder_is_ours(plan, real.path)) {
        plan_notice(plan, "%s is never shown inside: %s", path, why);
        return NULL;
    }
    const char *lock = plan_lock_against(plan, real.path, false);
    if (lock) {
        plan_notice(plan, "%s is not shown for %s: %s", path, why, lock);
        return NULL;
    }

    plan_add_links(plan, &real, why);
    const struct mount *base = plan_base_at(plan, real.path);
    bool shown = mount_shows_host(base) && str_eq(base->source, base->path);
    if (!shown || (kind != MOUNT_READ && kind != base->kind))
        plan_add(plan, (struct mount){.kind = kind, .path = real.path, .why = why});
    return real.path;
}

const char *plan_read(const struct plan *plan, const char *path)
{
    struct resolved real = links_resolve(plan->links, path);
    return real.exists && !real.suspect && !plan_lock_against(plan, real.path, false)
               ? read_file_exact(AT_FDCWD, real.path, COPIED_FILE_MAX, NULL)
               : NULL;
}

void plan_guard(struct plan *plan, enum mount_kind kind, const char *path, const char *why)
{
    struct resolved real = links_resolve(plan->links, path);
    vec_each (link, &real.links)
        plan_add(plan, (struct mount){.kind = MOUNT_PIN, .path = link->path, .why = why});
    if (real.closed)
        vec_push(&plan->closed, (struct mount){.kind = kind, .path = real.closed, .why = why});
    /* A planted symlink into /etc must not make a guard hide the administrator's settings. */
    const struct mount *base = plan_base_at(plan, real.path);
    if (real.exists && !(real.suspect && mount_is_system(base)))
        plan_add(plan, (struct mount){.kind = kind, .path = real.path, .why = why});
}

const char *setting_why(enum key key, const struct setting *setting)
{
    return strf("%s (%s)", config_key_name(key), setting->origin);
}
