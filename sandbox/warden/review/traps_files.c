/* The traps among the other files of a git folder that a run made. As for a carry, git
 * may find only regular files with known names, and no instruction to run a command. */
#include <errno.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/git/operation.h"
#include "policy/git/private.h"
#include "sandbox/warden/review/traps.h"

enum { ENTRIES_MAX = 1000000, TEXT_MAX = 64 << 20, DEPTH_MAX = 64 };

static void add(struct scan *scan, const char *path, const char *what, const char *defused)
{
    if (trap_add(scan, path, what, what))
        scan->traps.at[scan->traps.count - 1].defused = defused;
}

/* A file with a line that does not fit is a trap. A copy without such lines takes its place. */
static void examine_lines(struct scan *scan, const char *path, bool (*fits)(const char *line),
                          const char *what)
{
    size_t size = 0;
    const char *text = read_file_exact(AT_FDCWD, path, TEXT_MAX, &size);
    struct strings refused = {0};
    const char *kept = text ? git_keep_lines(text, fits, &(struct strings){0}, &refused) : NULL;
    if (!text || refused.count || strlen(text) != size)
        add(scan, path, what, kept);
}

static bool is_no_replacement(const char *line)
{
    return !strstr(line, "refs/replace/");
}

static bool is_table(const char *line)
{
    return !strchr(line, '/');
}

/* A clone made inside borrows from the host's objects by a path that only the sandbox has. */
static void examine_alternates(struct scan *scan, const char *path)
{
    const char *text = read_file_exact(AT_FDCWD, path, TEXT_MAX, NULL);
    struct strings lines = str_split(text ? text : "\"", "\n");
    bool borrows = false;
    vec_each (line, &lines) {
        const char *shown = str_after(*line, INSIDE_HOST_GIT "/");
        const char *store =
            resolve_from(path_parent(path_parent(path)), shown ? shown - 1 : *line).path;
        if (**line == '"' || !store || !str_eq(path_name(store), "objects") ||
            !(path_within_any(store, &scan->scope->roots) || trap_is_guarded(scan, store))) {
            add(scan, path, "borrows objects from outside the workspace", NULL);
            return;
        }
        borrows = borrows || shown;
    }
    if (borrows &&
        trap_add(scan, path, "borrows objects by a path that only the sandbox has", "borrows"))
        scan->traps.at[scan->traps.count - 1].borrows = true;
}

static void examine_file(struct scan *scan, const char *path, const char *name)
{
    const struct git_operation_rule *rule = git_operation_rule(name);
    if (str_eq(name, "objects/info/alternates"))
        examine_alternates(scan, path);
    else if (str_eq(name, "packed-refs"))
        examine_lines(scan, path, is_no_replacement, "replaces one commit with another");
    else if (str_eq(name, "reftable/tables.list"))
        examine_lines(scan, path, is_table, "names a file elsewhere");
    else if (rule && rule->fits && rule->fits != git_any_line)
        examine_lines(scan, path, rule->fits, "git would act on it");
    else if ((rule && !rule->fits && !rule->local) || str_after(name, "branches/") ||
             str_eq(name, "objects/info/http-alternates"))
        add(scan, path, "git would act on it", NULL);
}

static void examine_entries(struct scan *scan, const char *git_dir, const char *folder, int depth)
{
    struct listing listing;
    if ((inspect_folder(folder, ENTRIES_MAX, &listing) < 0 && errno != ENOENT) ||
        depth > DEPTH_MAX) {
        trap_add_unchecked(scan, folder);
        return;
    }
    /* Beside the files of a bare repository there may be a whole project. */
    bool only_git = strstr(strf("%s/", git_dir), "/.git/") != NULL;
    vec_each (entry, &listing) {
        const char *name = path_within(entry->path, git_dir);
        enum git_file kind = depth ? GIT_FILE_COMPARED : git_file_kind(name);
        if (strstr(path_name(name), TRAP_ASIDE) || str_eq(name, "hooks") ||
            kind == GIT_FILE_MEMBERS)
            continue;
        if (!entry->folder && !S_ISREG(inspect(entry->path).mode))
            add(scan, entry->path, "git would write through it", NULL);
        else if (str_eq(name, "refs/replace"))
            add(scan, entry->path, "replaces one commit with another", NULL);
        else if (kind == GIT_FILE_UNKNOWN && (only_git || str_eq(name, "remotes")))
            add(scan, entry->path, "not one of git's own files", NULL);
        else if (kind != GIT_FILE_UNKNOWN && entry->folder)
            examine_entries(scan, git_dir, entry->path, depth + 1);
        else if (kind != GIT_FILE_UNKNOWN && !str_after(name, "refs/") && !str_after(name, "logs/"))
            examine_file(scan, entry->path, name);
    }
}

void traps_in_files(struct scan *scan, const char *git_dir)
{
    examine_entries(scan, git_dir, git_dir, 0);
}
