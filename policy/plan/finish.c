/* Turns the rows that the parts added into the table that is applied. */
#include <sys/stat.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/grants/wish.h"
#include "policy/plan/parts.h"

struct numbered {
    struct mount row;
    size_t number;
};

/* Orders the rows of one path: mounts in the order given, then guards, the weakest first. */
static int strength(const struct mount *row)
{
    return row->kind == MOUNT_HIDE ? 3 : row->kind == MOUNT_PROTECT ? 2 : row->kind == MOUNT_PIN;
}

static int compare_rows(const void *left, const void *right)
{
    const struct numbered *a = left, *b = right;
    int order = path_compare(a->row.path, b->row.path);
    if (!order)
        order = strength(&a->row) - strength(&b->row);
    return order ? order : (a->number > b->number) - (a->number < b->number);
}

/* Leaves at most one row and one guard for a path. */
static void sort_rows(struct mounts *mounts)
{
    struct numbered *sorted = arena_alloc(mounts->count * sizeof *sorted);
    for (size_t i = 0; i < mounts->count; i++)
        sorted[i] = (struct numbered){mounts->at[i], i};
    qsort(sorted, mounts->count, sizeof *sorted, compare_rows);

    struct mounts kept = {0};
    for (size_t i = 0; i < mounts->count; i++) {
        struct mount *row = &sorted[i].row,
                     *next = i + 1 < mounts->count ? &sorted[i + 1].row : NULL;
        if (!next || !str_eq(row->path, next->path) || mount_is_guard(row) != mount_is_guard(next))
            vec_push(&kept, *row);
        else if (mount_is_guard(row) && !next->create)
            next->create = row->create;
    }
    *mounts = kept;
}

/* Whether a symlink or guard changes what the earlier rows, which the plan holds, show. */
static bool has_effect(const struct plan *plan, const struct mount *row)
{
    const struct mount *around = plan_mount_at(plan, row->path);
    if (row->kind == MOUNT_LINK) {
        bool same_view = str_eq(plan_host_path(plan, row->path), row->path);
        return !same_view || !str_eq(read_link(AT_FDCWD, row->path), row->source);
    }
    if (!mount_is_guard(row))
        return true;
    const char *shown = plan_host_path(plan, row->path);
    if (!shown || (!row->create && !file_exists(AT_FDCWD, shown)))
        return false;
    if (row->kind == MOUNT_HIDE)
        return true;
    /* A mount point needs no pin: it cannot be renamed anyway. */
    return around->kind == MOUNT_WRITE &&
           (row->kind == MOUNT_PROTECT || !str_eq(around->path, row->path));
}

/* Renaming a parent would move a guarded path away, and a mount point cannot be renamed. */
static void pin_ancestors(struct plan *plan, struct mounts *pins, const struct mount *row)
{
    for (const char *path = path_parent(row->path); !str_eq(path, "/"); path = path_parent(path)) {
        const struct mount *around = plan_mount_at(plan, path);
        if (around->kind == MOUNT_WRITE && str_eq(around->source, around->path) &&
            !str_eq(around->path, path))
            vec_push(pins, (struct mount){.kind = MOUNT_PIN, .path = path, .why = row->why});
    }
}

/* A run could chmod a folder to 000, so that the next launch finds nothing in it to guard, and
 * chmod it back in that next run. */
static int refuse_closed_folders(const struct plan *plan)
{
    vec_each (folder, &plan->closed) {
        struct stat status;
        if (plan_base_at(plan, folder->path)->kind == MOUNT_WRITE &&
            plan_host_path(plan, folder->path) && stat(folder->path, &status) == 0 &&
            status.st_uid == plan->host->uid)
            return fail("cannot look into %s for %s; run: chmod u+rx %s", folder->path, folder->why,
                        text_shell_word(folder->path));
    }
    return 0;
}

static void report_unfollowed_links(struct plan *plan)
{
    vec_each (doubt, &plan->doubts) {
        bool writes = doubt->kind == MOUNT_WRITE;
        if (writes ? plan_writes(plan, doubt->source) : plan_host_path(plan, doubt->source) != NULL)
            continue;
        const char *objection = folder_objection(plan, doubt->source);
        plan_notice(plan, "%s is not followed, because a sandbox may have made that symlink; %s",
                    doubt->path,
                    objection ? strf("%s %s, so remove the link", doubt->source, objection)
                              : strf("if you made it, run `%s`, or add: allow-%s = %s",
                                     wish_command((struct wish){writes ? WISH_WRITE : WISH_READ,
                                                                doubt->source},
                                                  "allow"),
                                     writes ? "write" : "read", doubt->source));
    }
}

int plan_finish(struct plan *plan)
{
    if (refuse_closed_folders(plan) < 0)
        return -1;
    report_unfollowed_links(plan);
    /* An output file that the user named stays writable. */
    if (plan->workspace_read_only)
        vec_each (row, &plan->mounts)
            if (row->kind == MOUNT_WRITE && row->create != CREATE_FILE &&
                path_within(row->path, plan->workspace))
                row->kind = MOUNT_READ;

    sort_rows(&plan->mounts);
    struct mounts all = plan->mounts, pins = {0};
    plan->mounts = (struct mounts){0};
    vec_each (row, &all) {
        if (!has_effect(plan, row))
            continue;
        const struct mount *around = plan_mount_at(plan, row->path);
        if (around->kind == MOUNT_LINK && !mount_is_guard(row))
            return fail("cannot show %s (%s): inside, %s is a symlink (%s)", row->path, row->why,
                        around->path, around->why);
        if (row->kind != MOUNT_WRITE || row->private_copy)
            pin_ancestors(plan, &pins, row);
        plan_add(plan, *row);
    }
    /* The ancestors' pins go first, so that an explicit pin of the same path keeps its `why`. */
    vec_each (row, &plan->mounts)
        vec_push(&pins, *row);
    sort_rows(&pins);
    plan->mounts = (struct mounts){0};
    vec_each (row, &pins)
        plan_add(plan, *row);

    vec_each (row, &plan->mounts)
        if (row->kind == MOUNT_WRITE && str_eq(row->source, row->path) &&
            !strings_has(&plan->links->state, row->path) &&
            !links_writable_root(plan->links, row->path))
            links_add_writable(plan->links, row->path, false);
    return 0;
}

struct plan plan_for_trial(const struct plan *plan)
{
    struct plan trial = *plan;
    trial.mounts = (struct mounts){0};
    const char *left_out = NULL; /* the `why` of a skipped folder; its other rows are skipped too */
    vec_each (original, &plan->mounts) {
        struct mount row = *original;
        if (left_out && row.why == left_out && plan_host_path(&trial, row.path))
            continue;
        bool lasting = row.create == CREATE_FOLDER || row.create == CREATE_FILE;
        if (mount_is_guard(&row) && !plan_host_path(&trial, row.path))
            continue;
        if (lasting && mount_is_guard(&row) && !file_exists(AT_FDCWD, row.path)) {
            row.create = CREATE_PLACEHOLDER;
        } else if (row.private_copy && row.create == CREATE_FILE) {
            row = (struct mount){.kind = MOUNT_PROTECT, .path = row.path, .why = row.why};
        } else if (lasting && !mount_is_guard(&row) &&
                   (!str_eq(row.source, row.path) || !file_exists(AT_FDCWD, row.source))) {
            if (plan_host_path(&trial, row.path) && !file_exists(AT_FDCWD, row.path)) {
                left_out = row.why;
                continue;
            }
            row.kind = row.create == CREATE_FILE ? MOUNT_COPY : MOUNT_SCRATCH;
            row.source = NULL;
            row.create = CREATE_NOTHING;
        }
        plan_add(&trial, row);
    }
    return trial;
}
