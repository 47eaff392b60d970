#include "verify/audit/written.h"

#include "policy/base/file.h"
#include "policy/base/path.h"

void written_begin(struct writable_places *places, const char *path, int dir, bool scratch)
{
    vec_push(places, (struct writable_place){path, dir, scratch, snapshot_take(dir, ".", scratch)});
}

static int find_private(const struct writable_place *place, const struct tree_entry *entry,
                        const struct secrets *private, struct strings *labels)
{
    secrets_in_text(private, path_name(entry->path), labels);
    if (S_ISLNK(entry->mode)) {
        const char *target = read_link(place->dir, entry->path);
        if (!target)
            return -1;
        secrets_in_text(private, target, labels);
    }
    if (!S_ISREG(entry->mode) || !private->count)
        return 0;
    if (place->scratch && !(entry->mode & S_IRUSR))
        (void)!fchmodat(place->dir, entry->path, entry->mode | S_IRUSR, 0);
    AUTO_CLOSE int fd = open_exact(place->dir, entry->path, O_RDONLY | O_NONBLOCK, 0);
    return fd < 0 ? -1 : secrets_in_file(private, fd, entry->path, labels);
}

/* The entry of the home, or of one of its shared folders, that holds the path; or null. */
static const char *state_root(const char *below_home)
{
    static const char *const shared[] = {".local/share", ".local/state", ".local", ".config",
                                         ".cache"};
    const char *own = below_home;
    array_each (folder, shared)
        if (own == below_home && path_within(below_home, *folder))
            own = path_within(below_home, *folder);
    return *own ? strf("~/%.*s", (int)(own - below_home + strcspn(own, "/")), below_home) : NULL;
}

void written_report(const struct writable_places *places, const char *home,
                    const struct secrets *private, cJSON *record, struct strings *findings)
{
    cJSON *written = cJSON_AddArrayToObject(record, "written");
    struct strings roots = {0};
    vec_each (place, places) {
        if (place->scratch) /* else even "." may be out of reach */
            chmod(strf("/proc/self/fd/%d", place->dir), place->before.entries.at->mode);
        struct snapshot after = snapshot_take(place->dir, ".", place->scratch);
        vec_each (folder, &after.unreadable)
            vec_push(findings, strf("%.300s is too deep or closed to be audited",
                                    path_join(place->path, *folder)));
        struct differences differences = snapshot_compare(&place->before, &after);
        vec_each (difference, &differences) {
            const struct tree_entry *entry = difference->entry;
            const char *path = path_join(place->path, entry->path);
            struct strings labels = {0};
            if (difference->change != CHANGE_REMOVED &&
                find_private(place, entry, private, &labels) < 0)
                vec_push(findings, strf("cannot search for private strings: %s", failure()));

            cJSON *item = json_append_object(written);
            json_add_string(item, "path", path);
            json_add_string(item, "change", change_name(difference->change));
            json_add_string(item, "kind", entry_kind(entry));
            cJSON_AddNumberToObject(item, "size", S_ISREG(entry->mode) ? (double)entry->size : 0);
            json_add_strings(item, "private", &labels);

            const char *root = path_within(path, home) ? state_root(path_within(path, home)) : NULL;
            if (root && (!roots.count || !str_eq(roots.at[roots.count - 1], root)))
                vec_push(&roots, root);
        }
    }
    json_add_strings(record, "state_roots", &roots);
}
