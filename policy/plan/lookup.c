/* What a plan's rows show at a path. A workspace with many repositories has thousands of rows, so a
 * look-up costs one probe of a hash table for each step of the path. */
#include "policy/plan/lookup.h"

#include "policy/base/hash.h"
#include "policy/base/path.h"
#include "policy/plan/parts.h"

static const struct mount empty_root = {.kind = MOUNT_SEALED, .path = "/", .why = "the empty root"};

/* A row other than a pin is filed under its path, and one that shows the host also under its source
 * and each folder above that. */
enum filing { BY_PATH, BY_SOURCE, ABOVE_SOURCE };

struct entry {
    enum filing filing;
    const char *key; /* its first `length` bytes */
    size_t length, row;
    size_t older; /* in the same bucket: an index in entries plus 1, or 0 */
};

struct row_index {
    struct VEC(struct entry) entries;
    size_t *buckets, room;
};

/* The deepest mount, hide guard and protect guard at or above a path. */
struct above {
    const struct mount *base, *hide, *protect;
};

bool mount_is_guard(const struct mount *row)
{
    return row->kind == MOUNT_PROTECT || row->kind == MOUNT_HIDE || row->kind == MOUNT_PIN;
}

bool mount_is_system(const struct mount *row)
{
    return str_eq(row->why, WHY_SYSTEM);
}

bool mount_shows_host(const struct mount *row)
{
    return row->kind == MOUNT_READ || row->kind == MOUNT_WRITE || row->kind == MOUNT_DEVICE ||
           row->kind == MOUNT_ETC;
}

static size_t *bucket_of(const struct row_index *index, const struct entry *entry)
{
    return &index->buckets[(hash_bytes(entry->key, entry->length) + entry->filing) % index->room];
}

/* The newest entry with the wanted filing and key whose row comes before wanted.row; or null. With
 * `newer`, the next such entry after that one. */
static const struct entry *find(const struct plan *plan, struct entry wanted,
                                const struct entry *newer)
{
    const struct row_index *index = plan->index;
    for (size_t at = newer                  ? newer->older
                     : index && index->room ? *bucket_of(index, &wanted)
                                            : 0;
         at;) {
        const struct entry *entry = &index->entries.at[at - 1];
        if (entry->filing == wanted.filing && entry->length == wanted.length &&
            entry->row < wanted.row && memcmp(entry->key, wanted.key, wanted.length) == 0)
            return entry;
        at = entry->older;
    }
    return NULL;
}

static void file_entry(struct row_index *index, struct entry entry)
{
    vec_push(&index->entries, entry);
    size_t first = index->entries.count - 1;
    if (index->room != index->entries.room) {
        index->room = index->entries.room;
        index->buckets = arena_alloc(index->room * sizeof *index->buckets);
        first = 0;
    }
    for (size_t i = first; i < index->entries.count; i++) {
        size_t *bucket = bucket_of(index, &index->entries.at[i]);
        index->entries.at[i].older = *bucket;
        *bucket = i + 1;
    }
}

/* The length of the folder that holds the first `length` bytes of a path; 0 above the top ones. */
static size_t parent_length(const char *path, size_t length)
{
    const char *slash = memrchr(path, '/', length);
    return slash ? (size_t)(slash - path) : 0;
}

void plan_index_last(struct plan *plan)
{
    size_t number = plan->mounts.count - 1;
    const struct mount *row = &plan->mounts.at[number];
    if (!number)
        plan->index = arena_alloc(sizeof *plan->index);
    if (row->kind == MOUNT_PIN)
        return;
    file_entry(plan->index, (struct entry){BY_PATH, row->path, strlen(row->path), number, 0});
    if (!mount_shows_host(row))
        return;
    struct entry entry = {BY_SOURCE, row->source, strlen(row->source), number, 0};
    file_entry(plan->index, entry);
    for (entry.filing = ABOVE_SOURCE; entry.length && !find(plan, entry, NULL);
         entry.length = parent_length(entry.key, entry.length))
        file_entry(plan->index, entry);
}

const struct mount *plan_previous_at(const struct plan *plan, const char *path,
                                     const struct mount *row)
{
    size_t before = row ? (size_t)(row - plan->mounts.at) : plan->mounts.count;
    const struct entry *entry =
        find(plan, (struct entry){BY_PATH, path, strlen(path), before, 0}, NULL);
    return entry ? &plan->mounts.at[entry->row] : NULL;
}

bool plan_shows_below(const struct plan *plan, const char *folder)
{
    return str_eq(folder, "/") ||
           find(plan, (struct entry){ABOVE_SOURCE, folder, strlen(folder), plan->mounts.count, 0},
                NULL);
}

/* Looks at the first `count` rows. Of two rows for one path, the later wins. */
static struct above rows_above(const struct plan *plan, const char *path, size_t count)
{
    struct above above = {0};
    for (size_t length = strlen(path); length; length = parent_length(path, length)) {
        struct entry wanted = {BY_PATH, path, length, count, 0};
        for (const struct entry *entry = NULL; (entry = find(plan, wanted, entry));) {
            const struct mount *row = &plan->mounts.at[entry->row];
            const struct mount **best = row->kind == MOUNT_HIDE      ? &above.hide
                                        : row->kind == MOUNT_PROTECT ? &above.protect
                                                                     : &above.base;
            if (!*best)
                *best = row;
        }
    }
    above.base = above.base ? above.base : &empty_root;
    return above;
}

/* The row that decides: a guard, unless a mount lies below the guarded path. */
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
    for (size_t length = strlen(host_path); length; length = parent_length(host_path, length)) {
        struct entry wanted = {BY_SOURCE, host_path, length, plan->mounts.count, 0};
        for (const struct entry *entry = NULL; (entry = find(plan, wanted, entry));) {
            const struct mount *row = &plan->mounts.at[entry->row];
            if (row->kind == MOUNT_WRITE &&
                plan_mount_at(plan, strf("%s%s", row->path, host_path + length)) == row)
                return true;
        }
    }
    return false;
}
