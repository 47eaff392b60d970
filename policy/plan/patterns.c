#include "policy/plan/patterns.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/plan/lookup.h"

/* The step of a pattern that the entries of a folder are compared with. */
struct position {
    const struct pattern *pattern;
    size_t step;
};
struct positions VEC(struct position);

static bool is_any_depth(const struct pattern *pattern, size_t step)
{
    return step >= pattern->fixed && strcmp(pattern->steps.at[step], "**") == 0;
}

static bool is_wildcard(const struct pattern *pattern, size_t step)
{
    return step >= pattern->fixed && strpbrk(pattern->steps.at[step], "*?[");
}

struct pattern pattern_new(enum key key, const struct setting *setting, const char *folder)
{
    struct pattern pattern = {
        key, setting_why(key, setting), .path = path_clean(path_join(folder, setting->value)),
        .anywhere = setting->value[0] == '/' || str_after(setting->value, "**/")};
    struct strings steps = str_split(pattern.path, "/"), start = str_split(folder, "/");
    while (setting->value[0] != '/' && pattern.fixed < start.count &&
           str_eq(start.at[pattern.fixed], steps.count ? steps.at[pattern.fixed] : NULL))
        pattern.fixed++;
    vec_each (step, &steps) {
        size_t count = pattern.steps.count;
        if (!str_eq(*step, "**") || !count || !is_any_depth(&pattern, count - 1))
            vec_push(&pattern.steps, *step);
    }
    /* A final ** is redundant: a guard on a folder holds for all that is below it. */
    if (pattern.steps.count && is_any_depth(&pattern, pattern.steps.count - 1)) {
        pattern.steps.count--;
        pattern.path = strf("/%s", strings_join(&pattern.steps, "/"));
    }
    return pattern;
}

enum mount_kind pattern_guard(const struct pattern *pattern)
{
    return pattern->key == KEY_HIDE ? MOUNT_HIDE : MOUNT_PROTECT;
}

static bool has_step(const struct pattern *pattern, bool (*is)(const struct pattern *, size_t))
{
    for (size_t step = 0; step < pattern->steps.count; step++)
        if (is(pattern, step))
            return true;
    return false;
}

bool pattern_has_wildcard(const struct pattern *pattern)
{
    return has_step(pattern, is_wildcard);
}

bool pattern_is_recursive(const struct pattern *pattern)
{
    return has_step(pattern, is_any_depth);
}

/* A name such as [id].js also matches itself. */
static bool step_matches(const struct pattern *pattern, size_t step, const char *name)
{
    const char *text = pattern->steps.at[step];
    return strcmp(text, name) == 0 || (is_wildcard(pattern, step) && fnmatch(text, name, 0) == 0);
}

static void add_position(struct positions *positions, struct position added)
{
    vec_each (known, positions)
        if (known->pattern == added.pattern && known->step == added.step)
            return;
    vec_push(positions, added);
}

/* Adds the positions below an entry. True if the entry completes the pattern. */
static bool advance(struct position at, const char *name, bool real_folder, struct positions *below)
{
    if (is_any_depth(at.pattern, at.step)) {
        if (real_folder && strcmp(name, ".git") != 0)
            add_position(below, at);
        at.step++;
    }
    if (!step_matches(at.pattern, at.step, name))
        return false;
    if (++at.step < at.pattern->steps.count)
        add_position(below, at);
    return at.step == at.pattern->steps.count;
}

/* Moves the positions from / to a folder. Returns what pattern_covers does. */
static size_t advance_along(struct positions *positions, const char *path)
{
    struct strings names = str_split(path, "/");
    size_t length = 0, matched = 0;
    vec_each (name, &names) {
        struct positions below = {0};
        length += strlen("/") + strlen(*name);
        vec_each (at, positions)
            if (advance(*at, *name, true, &below))
                matched = length;
        *positions = below;
    }
    return matched;
}

size_t pattern_covers(const struct pattern *pattern, const char *path)
{
    ARENA_SCOPE;
    struct positions positions = {0};
    if (pattern->steps.count)
        vec_push(&positions, (struct position){pattern, 0});
    return advance_along(&positions, path);
}

/* ---- The walk ---- */

struct folder {
    const char *path, *real; /* `real` has no symlinks */
    struct positions positions;
};
struct folders VEC(struct folder);

static int visit(struct pattern_walk *walk, const struct folder *folder, const char *name,
                 unsigned char type, struct folders *subfolders)
{
    struct stat status;
    if (type == DT_UNKNOWN && lstat(path_join(folder->real, name), &status) < 0)
        return 0;
    type = type == DT_UNKNOWN ? IFTODT(status.st_mode) : type;
    struct positions below = {0};
    vec_each (at, &folder->positions)
        if (advance(*at, name, type == DT_DIR, &below) &&
            walk->match(walk, at->pattern, path_join(folder->path, name)) < 0)
            return -1;
    if (!below.count || (type != DT_DIR && type != DT_LNK))
        return 0;
    const char *real = path_join(folder->real, name);
    if (type == DT_DIR || (real = canonical_path(real)))
        vec_push(subfolders, (struct folder){path_join(folder->path, name), real, below});
    return 0;
}

static int visit_listed(struct pattern_walk *walk, const struct folder *folder, int fd,
                        struct folders *subfolders)
{
    /* Not readdir, which costs each folder an fstat and an allocation more. */
    static _Alignas(struct dirent64) char bytes[32768];
    for (ssize_t size; (size = getdents64(fd, bytes, sizeof bytes)) > 0;) {
        for (ssize_t at = 0; at < size;) {
            const struct dirent64 *entry = (const struct dirent64 *)(bytes + at);
            at += entry->d_reclen;
            if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0 &&
                visit(walk, folder, entry->d_name, entry->d_type, subfolders) < 0)
                return -1;
        }
    }
    return 0;
}

static int visit_named(struct pattern_walk *walk, const struct folder *folder,
                       struct folders *subfolders)
{
    struct strings names = {0};
    vec_each (at, &folder->positions)
        if (!is_wildcard(at->pattern, at->step))
            strings_add_once(&names, at->pattern->steps.at[at->step]);
    vec_each (name, &names)
        if (visit(walk, folder, *name, DT_UNKNOWN, subfolders) < 0)
            return -1;
    return 0;
}

static int visit_entries(struct pattern_walk *walk, const struct folder *folder,
                         struct folders *subfolders)
{
    bool lists = false;
    vec_each (at, &folder->positions)
        lists = lists || is_wildcard(at->pattern, at->step);
    /* With "/." the kernel also asks for the right to search the folder. */
    AUTO_CLOSE int fd =
        open(path_join(folder->real, "."), (lists ? O_RDONLY : O_PATH) | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 && errno == EACCES && walk->closed)
        walk->closed(walk, folder->positions.at[0].pattern, folder->real);
    else if (fd < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOMEM))
        return fail_errno("cannot search %s for %s", folder->path,
                          folder->positions.at[0].pattern->why);
    return lists && fd >= 0 ? visit_listed(walk, folder, fd, subfolders)
                            : visit_named(walk, folder, subfolders);
}

static int walk_folder(struct pattern_walk *walk, struct folder folder)
{
    bool shown = !walk->plan || str_eq(plan_host_path(walk->plan, folder.real), folder.real);
    bool unseen = !shown && !plan_shows_below(walk->plan, folder.real);
    if (unseen || str_eq(folder.path, walk->done)) {
        struct positions kept = {0};
        vec_each (at, &folder.positions)
            if (!is_any_depth(at->pattern, at->step) || !(unseen || at->pattern->anywhere))
                vec_push(&kept, *at);
        folder.positions = kept;
    }
    /* No mount can be made at a longer path. */
    if (!folder.positions.count || strlen(folder.real) + NAME_MAX + 1 >= PATH_MAX)
        return 0;
    if (shown && walk->enter)
        walk->enter(folder.path);
    struct folders subfolders = {0};
    if (visit_entries(walk, &folder, &subfolders) < 0)
        return -1;
    vec_each (subfolder, &subfolders)
        if (walk_folder(walk, *subfolder) < 0)
            return -1;
    return 0;
}

int patterns_walk(struct pattern_walk *walk, const struct patterns *patterns, const char *from)
{
    struct folder parent = {path_parent(from), canonical_path(path_parent(from)), {0}};
    vec_each (pattern, patterns)
        if (pattern->steps.count)
            vec_push(&parent.positions, (struct position){pattern, 0});
    if (str_eq(from, "/"))
        return walk_folder(walk, parent);
    advance_along(&parent.positions, parent.path);
    struct folders subfolders = {0};
    if (parent.real && visit(walk, &parent, path_name(from), DT_UNKNOWN, &subfolders) < 0)
        return -1;
    return subfolders.count ? walk_folder(walk, subfolders.at[0]) : 0;
}
