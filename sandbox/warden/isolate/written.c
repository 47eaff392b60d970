/* Every file that a run wrote in the places where it could write. */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "policy/audit/inventory.h"
#include "policy/audit/secrets.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "sandbox/warden/confine.h"
#include "sandbox/warden/isolate/job.h"

struct writable_place {
    const char *path; /* as the run saw it */
    int dir;
    bool scratch; /* the run's own, so what it closed may be opened */
};

static int open_place(const cJSON *given, struct writable_place *place)
{
    const char *scratch = json_string(given, "scratch");
    *place = (struct writable_place){json_string(given, "path"), .scratch = scratch != NULL};
    place->dir = open_exact(WARDEN_PASSED_FD, scratch ? scratch : json_string(given, "source"),
                            O_PATH | O_DIRECTORY, 0);
    return place->dir;
}

static void make_listable(int dir, const char *name, mode_t mode)
{
    if ((mode & 0500) != 0500)
        (void)!fchmodat(dir, name, mode | 0500, 0);
}

static struct inventory list_place(const struct writable_place *place)
{
    return inventory_take(place->dir, ".", place->scratch ? make_listable : NULL);
}

/* Each entry is a string, because a JSON number cannot hold every inode. */
int written_before(const cJSON *input)
{
    AUTO_JSON cJSON *listings = cJSON_CreateObject();
    for (const cJSON *given = json_first(input, "places"); given; given = given->next) {
        struct writable_place place;
        if (open_place(given, &place) < 0)
            return -1;
        struct inventory now = list_place(&place);
        struct strings lines = {0};
        vec_each (entry, &now.entries)
            vec_push(&lines, strf("%x %jx %jx %jx %lx %s", entry->mode, (uintmax_t)entry->inode,
                                  (uintmax_t)entry->size, (uintmax_t)entry->changed.tv_sec,
                                  entry->changed.tv_nsec, entry->path));
        json_add_strings(listings, place.path, &lines);
    }
    fputs(json_bytes(listings, false), stdout);
    return 0;
}

static struct inventory earlier_listing(const cJSON *input, const struct writable_place *place)
{
    struct strings lines = json_strings(cJSON_GetObjectItem(input, "before"), place->path);
    struct inventory before = {0};
    vec_each (line, &lines) {
        char *rest = (char *)*line;
        uintmax_t fields[5];
        array_each (field, fields)
            *field = strtoumax(rest, &rest, 16);
        vec_push(&before.entries, {rest + 1,
                                   fields[0],
                                   fields[1],
                                   (off_t)fields[2],
                                   {(time_t)fields[3], (long)fields[4]}});
    }
    return before;
}

/* Whether it is another user's folder, which the tool could not enter either. */
static bool is_out_of_reach(const struct writable_place *place, const char *folder)
{
    struct stat status;
    return fstatat(place->dir, folder, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           status.st_uid != geteuid() && faccessat(place->dir, folder, X_OK, 0) < 0;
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
    /* For --keep as well. */
    if (S_ISREG(entry->mode) && place->scratch && !(entry->mode & S_IRUSR))
        (void)!fchmodat(place->dir, entry->path, entry->mode | S_IRUSR, 0);
    if (!S_ISREG(entry->mode) || !private->count)
        return 0;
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

struct report {
    const char *home;
    struct secrets private;
    cJSON *written;
    struct strings roots, findings;
};

static void add_difference(struct report *report, const struct writable_place *place,
                           const struct difference *difference)
{
    const struct tree_entry *entry = difference->entry;
    const char *path = path_join(place->path, entry->path);
    struct strings labels = {0}, *roots = &report->roots;
    if (difference->change != CHANGE_REMOVED &&
        find_private(place, entry, &report->private, &labels) < 0)
        vec_push(&report->findings, strf("cannot search for private strings: %s", failure()));

    cJSON *item = json_append_object(report->written);
    json_add_string(item, "path", path);
    json_add_string(item, "change", change_name(difference->change));
    json_add_string(item, "kind", entry_kind(entry));
    cJSON_AddNumberToObject(item, "size", S_ISREG(entry->mode) ? (double)entry->size : 0);
    json_add_strings(item, "private", &labels);

    const char *below_home = path_within(path, report->home);
    const char *root = below_home ? state_root(below_home) : NULL;
    if (root && (!roots->count || !str_eq(roots->at[roots->count - 1], root)))
        vec_push(roots, root);
}

int written_report(const cJSON *input, cJSON *answer)
{
    struct report report = {json_string(input, "home"),
                            .written = cJSON_AddArrayToObject(answer, "written")};
    for (const cJSON *given = json_first(input, "private"); given; given = given->next)
        vec_push(&report.private, {json_string(given, "label"), json_string(given, "value")});
    for (const cJSON *given = json_first(input, "places"); given; given = given->next) {
        struct writable_place place;
        if (open_place(given, &place) < 0)
            return -1;
        struct inventory before = earlier_listing(input, &place);
        if (place.scratch && before.entries.count) /* else even "." may be out of reach */
            (void)!fchmodat(WARDEN_PASSED_FD, json_string(given, "scratch"),
                            before.entries.at->mode, 0);
        struct inventory after = list_place(&place);
        vec_each (folder, &after.unreadable)
            if (!is_out_of_reach(&place, *folder))
                vec_push(&report.findings, strf("%.300s is too deep or closed to be audited",
                                                path_join(place.path, *folder)));
        struct differences differences = inventory_compare(&before, &after);
        vec_each (difference, &differences)
            add_difference(&report, &place, difference);
    }
    json_add_strings(answer, "state_roots", &report.roots);
    json_add_strings(answer, "findings", &report.findings);
    return 0;
}
