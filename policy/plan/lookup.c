/* What a plan's rows show at a path. */
#include "policy/base/path.h"
#include "policy/plan/parts.h"

static const struct mount empty_root = {.kind = MOUNT_SEALED, .path = "/", .why = "the empty root"};

/* Of the rows at or above a path, the deepest of each sort. */
struct above {
    const struct mount *base, *hide, *protect;
};

bool mount_is_guard(const struct mount *row)
{
    return row->kind == MOUNT_PROTECT || row->kind == MOUNT_HIDE || row->kind == MOUNT_PIN;
}

bool mount_shows_host(const struct mount *row)
{
    return row->kind == MOUNT_READ || row->kind == MOUNT_WRITE || row->kind == MOUNT_DEVICE ||
           row->kind == MOUNT_ETC;
}

static void consider(struct above *above, const struct mount *row)
{
    const struct mount **best = row->kind == MOUNT_HIDE      ? &above->hide
                                : row->kind == MOUNT_PROTECT ? &above->protect
                                                             : &above->base;
    if (row->kind != MOUNT_PIN && (!*best || path_within(row->path, (*best)->path)))
        *best = row;
}

static size_t first_from(const struct mount *rows, size_t count, const char *path)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (path_compare(rows[middle].path, path) < 0)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

/* Among the first count rows. A repository with many submodules brings thousands. */
static struct above rows_above(const struct plan *plan, const char *path, size_t count)
{
    const struct mount *rows = plan->mounts.at;
    struct above above = {.base = &empty_root};
    if (!plan->sorted) {
        for (size_t i = 0; i < count; i++)
            if (path_within(path, rows[i].path))
                consider(&above, &rows[i]);
        return above;
    }
    ARENA_SCOPE;
    char *ancestor = str_slice(path, strlen(path));
    for (char *slash; (slash = strrchr(ancestor, '/')); *slash = '\0')
        for (size_t i = first_from(rows, count, ancestor);
             i < count && str_eq(rows[i].path, ancestor); i++)
            consider(&above, &rows[i]);
    return above;
}

/* A guard holds unless a deeper row was mounted after it. */
static const struct mount *deciding(struct above above)
{
    if (!mount_shows_host(above.base))
        return above.base;
    if (above.hide && path_within(above.hide->path, above.base->path))
        return above.hide;
    if (above.protect && above.base->kind == MOUNT_WRITE &&
        path_within(above.protect->path, above.base->path))
        return above.protect;
    return above.base;
}

const struct mount *plan_base_at(const struct plan *plan, const char *path)
{
    return rows_above(plan, path, plan->mounts.count).base;
}

const struct mount *plan_mount_under(const struct plan *plan, const struct mount *row)
{
    return rows_above(plan, row->path, (size_t)(row - plan->mounts.at)).base;
}

const struct mount *plan_mount_at(const struct plan *plan, const char *path)
{
    return deciding(rows_above(plan, path, plan->mounts.count));
}

const char *plan_host_path(const struct plan *plan, const char *path)
{
    struct above above = rows_above(plan, path, plan->mounts.count);
    if (!mount_shows_host(above.base) || deciding(above)->kind == MOUNT_HIDE)
        return NULL;
    if (above.base->private_copy)
        return path;
    return path_join(above.base->source, path_within(path, above.base->path));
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
