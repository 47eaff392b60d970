#include "policy/review/shadows.h"

#include "policy/base/file.h"
#include "policy/base/path.h"

/* A flood of files must not stall the exit, so past this many the host's folders are listed. */
enum { LISTED_MAX = 2000 };
#define WRITABLE "writable"

struct path_folder {
    const char *real;
    bool writable; /* it, or a symlink on the way to it */
};
struct path_folders VEC(struct path_folder);

struct shadow {
    struct file_info info; /* of the entry on PATH */
    const char *stamp;     /* of the program that it leads to */
    const char *shadowed;  /* the program further down PATH */
};
struct shadows VEC(struct shadow);

struct record {
    struct strings path, entry_points;
    struct shadows shadows;
};

static const struct field shadow_fields[] = {
    FIELD_OF(shadow, info, file_info_fields),
    FIELD(shadow, stamp, FIELD_TEXT),
    {0},
};

static const struct field record_fields[] = {
    FIELD(record, path, FIELD_TEXTS),
    FIELD(record, entry_points, FIELD_TEXTS),
    FIELD_LIST_OF(record, shadows, shadow_fields),
    {0},
};

static struct strings entries_of_path(const struct host *host)
{
    struct strings entries = {0};
    for (const char *rest = host_path(host);; rest++) {
        /* An empty entry means the working folder. */
        size_t length = strcspn(rest, ":");
        vec_push(&entries, path_join(host->cwd, host_path_entry(host, str_slice(rest, length))));
        if (!*(rest += length))
            return entries;
    }
}

static struct path_folders folders_on_path(const struct plan *plan, const struct strings *entries)
{
    struct path_folders folders = {0};
    vec_each (entry, entries) {
        struct resolved real = resolve_from("/", *entry);
        struct path_folder folder = {real.path, plan_writes(plan, real.path)};
        vec_each (link, &real.links)
            folder.writable = folder.writable || plan_writes(plan, link->path);
        vec_push(&folders, folder);
    }
    return folders;
}

/* Not is_program: root's shell runs a file with any x bit, but root's watcher could not. */
static bool is_executable(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && (status.st_mode & 0111);
}

static const char *program_after(const struct path_folders *folders,
                                 const struct path_folder *folder, const char *name)
{
    while (++folder < folders->at + folders->count)
        if (!folder->writable && is_executable(path_join(folder->real, name)))
            return path_join(folder->real, name);
    return NULL;
}

static struct strings candidate_names(const struct path_folders *folders,
                                      const struct path_folder *folder)
{
    struct listing listing = {0};
    struct strings names = {0};
    if (inspect_folder(folder->real, LISTED_MAX, &listing) == 0 || !is_folder(folder->real)) {
        vec_each (entry, &listing)
            vec_push(&names, path_name(entry->path));
        return names;
    }
    /* The folder has too many entries, or cannot be listed: try the names from the later
     * folders. */
    while (++folder < folders->at + folders->count) {
        struct strings later = {0};
        if (!folder->writable)
            list_folder(AT_FDCWD, folder->real, &later);
        vec_each (name, &later)
            vec_push(&names, *name);
    }
    return names;
}

static const struct shadow *shadow_at(const struct shadows *shadows, const char *path)
{
    vec_each (shadow, shadows)
        if (str_eq(shadow->info.path, path))
            return shadow;
    return NULL;
}

/* A virtualenv's python3 links to the host's, perhaps as python3.11: that is no other program. */
static bool is_same_program(const struct plan *plan, const char *real, const char *shadowed)
{
    const char *version = str_after(path_name(real), path_name(shadowed));
    return str_eq(real, canonical_path(shadowed)) ||
           (version && !version[strspn(version, "0123456789.")] && !plan_writes(plan, real));
}

static struct shadows find(const struct plan *plan, struct path_folders folders,
                           const struct strings *entry_points)
{
    struct shadows shadows = {0};
    vec_each (folder, &folders) {
        struct strings names =
            folder->writable ? candidate_names(&folders, folder) : (struct strings){0};
        vec_each (name, &names) {
            const char *path = path_join(folder->real, *name);
            /* The entry-point guard has a review of its own. */
            const char *shadowed = is_executable(path) && !strings_has(entry_points, *name)
                                       ? program_after(&folders, folder, *name)
                                       : NULL;
            const char *real = shadowed ? canonical_path(path) : NULL;
            if (real && !is_same_program(plan, real, shadowed) && !shadow_at(&shadows, path))
                vec_push(&shadows, (struct shadow){inspect(path), inspect(real).stamp, shadowed});
        }
    }
    return shadows;
}

const char *shadows_record(const struct plan *plan)
{
    struct record record = {entries_of_path(plan->host), .entry_points = entry_names()};
    struct path_folders folders = folders_on_path(plan, &record.path);
    bool writable = false;
    vec_each (folder, &folders)
        writable = writable || folder->writable;
    record.shadows = find(plan, folders, &record.entry_points);
    return writable ? fields_text(record_fields, &record) : NULL;
}

static int record_parse(struct record *record, const char *text)
{
    *record = (struct record){0};
    return fields_parse(record_fields, record, text, strlen(text), "the programs on PATH");
}

int shadows_compare(const struct plan *plan, const char *text, struct strings *found)
{
    struct record before;
    if (record_parse(&before, text) < 0)
        return -1;
    struct shadows now = find(plan, folders_on_path(plan, &before.path), &before.entry_points);
    vec_each (shadow, &now) {
        const char *path = shadow->info.path;
        const struct shadow *old = shadow_at(&before.shadows, path);
        if (!old || !str_eq(old->stamp, shadow->stamp))
            strings_extend(found, strings_from(LIST(path, shadow->shadowed,
                                                    plan_writes(plan, path) ? WRITABLE : "")));
    }
    return 0;
}

int shadows_report(const char *text, const struct strings *found, struct findings *findings)
{
    struct record before;
    if (record_parse(&before, text) < 0)
        return -1;
    for (size_t i = 0; i + 2 < found->count; i += 3) {
        const char *path = found->at[i];
        const struct shadow *old = shadow_at(&before.shadows, path);
        struct finding finding = {.path = path,
                                  .what = strf("on PATH, it runs in place of %s", found->at[i + 1]),
                                  .change = old ? CHANGE_CHANGED : CHANGE_ADDED,
                                  .before = old ? old->info : (struct file_info){.path = path}};
        /* --undo must not move a file of the host's that a redirected folder leads to. */
        if (!str_eq(found->at[i + 2], WRITABLE))
            finding.change = CHANGE_REPLACED;
        if (*path == '/' && str_eq(path, path_clean(path)))
            vec_push(findings, finding);
    }
    return 0;
}
