/* Adding rows to a plan, and asking what they show. */
#include <stdarg.h>
#include <stdio.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/plan/parts.h"

enum { COPIED_FILE_MAX = 16 << 20 };

bool mount_is_guard(const struct mount *row)
{
    return row->kind == MOUNT_PROTECT || row->kind == MOUNT_HIDE || row->kind == MOUNT_PIN;
}

bool mount_shows_host(const struct mount *row)
{
    return row->kind == MOUNT_READ || row->kind == MOUNT_WRITE || row->kind == MOUNT_DEVICE ||
           row->kind == MOUNT_ETC;
}

static const struct mount *deepest(const struct plan *plan, const char *path,
                                   const struct mount *end)
{
    static const struct mount root = {.kind = MOUNT_SEALED, .path = "/", .why = "the empty root"};
    const struct mount *best = &root;
    for (const struct mount *row = plan->mounts.at; row != end; row++)
        if (!mount_is_guard(row) && row->kind != MOUNT_FOLDER && path_within(path, row->path) &&
            path_within(row->path, best->path))
            best = row;
    return best;
}

static const struct mount *base_at(const struct plan *plan, const char *path)
{
    return deepest(plan, path, plan->mounts.at ? plan->mounts.at + plan->mounts.count : NULL);
}

const struct mount *plan_mount_under(const struct plan *plan, const struct mount *row)
{
    return deepest(plan, row->path, row);
}

const struct mount *plan_mount_at(const struct plan *plan, const char *path)
{
    const struct mount *base = base_at(plan, path), *best = base;
    if (!mount_shows_host(base))
        return base;
    vec_each (row, &plan->mounts) {
        bool stronger = (row->kind == MOUNT_HIDE && best->kind != MOUNT_HIDE) ||
                        (row->kind == MOUNT_PROTECT && best->kind == MOUNT_WRITE);
        if (stronger && path_within(path, row->path) && path_within(row->path, base->path))
            best = row;
    }
    return best;
}

const char *plan_host_path(const struct plan *plan, const char *path)
{
    const struct mount *base = base_at(plan, path);
    if (!mount_shows_host(base) || plan_mount_at(plan, path)->kind == MOUNT_HIDE)
        return NULL;
    return path_join(base->source, path_within(path, base->path));
}

bool plan_writes(const struct plan *plan, const char *host_path)
{
    vec_each (row, &plan->mounts) {
        const char *rest = row->kind == MOUNT_WRITE ? path_within(host_path, row->source) : NULL;
        if (rest && plan_mount_at(plan, path_join(row->path, rest)) == row)
            return true;
    }
    return false;
}

void plan_add(struct plan *plan, struct mount row)
{
    if (row.content && !row.size)
        row.size = strlen(row.content);
    if (!row.source && mount_shows_host(&row))
        row.source = row.path;
    vec_push(&plan->mounts, row);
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
        const struct mount *base = base_at(plan, link->path);
        if (base->kind != MOUNT_PROC && !str_eq(base->path, link->path) &&
            !(mount_shows_host(base) && str_eq(base->source, base->path)))
            plan_add(plan, (struct mount){MOUNT_LINK, link->path, link->target, .why = why});
    }
}

static bool is_own(const struct plan *plan, const char *path)
{
    const char *const own[] = {plan->host->config_dir, plan->host->state_dir};
    array_each (folder, own)
        if (strstr(path, "/claude-sandbox") &&
            path_within(path, links_resolve(plan->links, *folder).path))
            return true;
    return false;
}

const char *plan_expose(struct plan *plan, enum mount_kind kind, const char *path, const char *why)
{
    struct resolved real = links_resolve(plan->links, path);
    if (!real.exists)
        return NULL;
    if (real.suspect) {
        plan_notice(plan,
                    "%s is not followed, because a sandbox may have made that symlink; if it is "
                    "yours, add: allow-%s = %s",
                    real.suspect, kind == MOUNT_WRITE ? "write" : "read", real.path);
        return NULL;
    }
    if (str_eq(real.path, "/") || path_within(real.path, "/proc") || is_own(plan, real.path)) {
        plan_notice(plan, "%s is never shown inside: %s", path, why);
        return NULL;
    }

    plan_add_links(plan, &real, why);
    const struct mount *base = base_at(plan, real.path);
    bool shown = mount_shows_host(base) && str_eq(base->source, base->path);
    if (!shown || (kind != MOUNT_READ && kind != base->kind))
        plan_add(plan, (struct mount){.kind = kind, .path = real.path, .why = why});
    return real.path;
}

const char *plan_read(const struct plan *plan, const char *path)
{
    struct resolved real = links_resolve(plan->links, path);
    return real.exists && !real.suspect
               ? read_file_exact(AT_FDCWD, real.path, COPIED_FILE_MAX, NULL)
               : NULL;
}

void plan_guard(struct plan *plan, enum mount_kind kind, const char *path, const char *why)
{
    struct resolved real = links_resolve(plan->links, path);
    vec_each (link, &real.links)
        plan_add(plan, (struct mount){.kind = MOUNT_PIN, .path = link->path, .why = why});
    /* Else a planted link could take the administrator's settings out of the next run's view. */
    const struct mount *base = base_at(plan, real.path);
    if (real.exists && !(real.suspect && str_eq(base->why, "system")))
        plan_add(plan, (struct mount){.kind = kind, .path = real.path, .why = why});
}

const char *setting_why(enum key key, const struct setting *setting)
{
    return strf("%s (%s)", config_key_name(key), setting->origin);
}
