#include "sandbox/warden/snapshot/compare.h"

#include "policy/base/path.h"
#include "sandbox/warden/snapshot/scan.h"

struct comparison {
    struct store *store;
    const struct snapshot *old, *new;
    struct pairs listed; /* paths that differ in `modes` or `skipped`, and the folders above */
    struct path_changes *changes;
};

static struct version version_of(const struct snapshot *snapshot, const char *item,
                                 const char *path)
{
    const char *skipped = pairs_get(&snapshot->skipped, path);
    struct version version = {0};
    if (skipped)
        version.skipped = str_slice(skipped, strcspn(skipped, ":"));
    if (skipped || !item)
        return version;
    unsigned mode = (unsigned)strtoul(item, NULL, 8);
    const char *own = pairs_get(&snapshot->modes, path);
    version.mode = (mode & S_IFMT) |
                   (own ? (unsigned)strtoul(own, NULL, 8) : snapshot_usual_mode(snapshot, mode));
    if (!S_ISDIR(mode))
        oid_parse(strchr(item, ' ') + 1, &version.id);
    return version;
}

static int compare_folder(struct comparison *comparison, const char *folder, const char *old_item,
                          const char *new_item)
{
    const struct snapshot *old = comparison->old, *new = comparison->new;
    struct pairs old_items, new_items;
    if (store_list(comparison->store, old_item, &old_items) < 0 ||
        store_list(comparison->store, new_item, &new_items) < 0)
        return fail("cannot read the snapshot of %s/: %s", *folder ? folder : ".", failure());
    struct strings names = pairs_differing(&old_items, &new_items);
    const char *listed = pairs_get(&comparison->listed, folder);
    strings_extend(&names, str_split(listed ? listed : "", "/"));
    names = strings_distinct(names);
    vec_each (name, &names) {
        /* A tree may be borrowed from the repository, and git does not check names on reading. */
        if (strchr(*name, '/') || str_among(*name, LIST("", ".", "..")))
            return fail("the snapshot of %s/ holds the name '%s'", *folder ? folder : ".", *name);
        const char *path = scan_join(folder, *name);
        const char *was = pairs_get(&old_items, *name), *is = pairs_get(&new_items, *name);
        struct path_change change = {path, version_of(old, was, path), version_of(new, is, path)};
        if (change.old.mode != change.new.mode || !oid_equal(change.old.id, change.new.id) ||
            !str_eq(pairs_get(&old->skipped, path), pairs_get(&new->skipped, path)))
            vec_push(comparison->changes, change);
        if (!change.old.skipped && !change.new.skipped &&
            (S_ISDIR(change.old.mode) || S_ISDIR(change.new.mode)) &&
            compare_folder(comparison, path, was, is) < 0)
            return -1;
    }
    return 0;
}

/* For each folder, the names in it that lead to one of the paths, joined by slashes. */
static struct pairs names_by_folder(const struct strings *paths)
{
    struct pairs steps = {0}, folders = {0};
    vec_each (each, paths)
        for (const char *path = *each; *path;) {
            const char *name = path_name(path);
            path = name == path ? "" : path_parent(path);
            vec_push(&steps, {path, name});
        }
    pairs_sort(&steps);
    struct buffer names = {0};
    vec_each (step, &steps) {
        buffer_addf(&names, "%s/", step->value);
        if (str_eq(step->key, step[1].key))
            continue;
        vec_push(&folders, {step->key, names.at});
        names = (struct buffer){0};
    }
    return folders;
}

int compare_files(struct store *store, const struct snapshot *old, const struct snapshot *new,
                  struct path_changes *changes)
{
    struct strings paths = pairs_differing(&old->modes, &new->modes);
    strings_extend(&paths, pairs_differing(&old->skipped, &new->skipped));
    *changes = (struct path_changes){0};
    if (!paths.count && oid_equal(old->tree, new->tree))
        return 0;
    struct comparison comparison = {store, old, new, names_by_folder(&paths), changes};
    return compare_folder(&comparison, "", tree_item_text(old->tree), tree_item_text(new->tree));
}

static int by_path(const void *path, const void *change)
{
    return path_compare(path, ((const struct path_change *)change)->path);
}

const struct path_change *change_at(const struct path_changes *changes, const char *path)
{
    return vec_search(changes, path, by_path);
}

bool version_exists(const struct version *version)
{
    return version->mode || version->skipped;
}

const char *change_word(const struct path_change *change)
{
    return !version_exists(&change->old)  ? "added"
           : version_exists(&change->new) ? "changed"
                                          : "removed";
}

size_t git_folder_length(const char *path)
{
    for (const char *at = path; (at = strstr(at, ".git")); at++)
        if ((at == path || at[-1] == '/') && (!at[4] || at[4] == '/'))
            return (size_t)(at - path) + 4;
    return 0;
}

bool path_selected(const char *path, const struct strings *paths)
{
    vec_each (selected, paths)
        if (!**selected || path_within(path, *selected))
            return true;
    return !paths->count;
}
