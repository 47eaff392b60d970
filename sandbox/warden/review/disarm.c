#include "sandbox/warden/review/disarm.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>

#include "policy/base/clock.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/base/whole.h"

enum { PASSES_MAX = 64, NUMBERED_NAMES = 20 };

int rename_beside(const char *path, const char *new_name)
{
    AUTO_CLOSE int dir = open_parent(path);
    if (dir < 0)
        return -1;
    int result = rename_new(dir, path_name(path), dir, new_name);
    struct stat status;
    if (result < 0 && errno == EACCES && fstat(dir, &status) == 0 &&
        fchmodat(dir, ".", (status.st_mode & 07777) | S_IWUSR, 0) == 0) {
        result = rename_new(dir, path_name(path), dir, new_name);
        int cause = errno;
        (void)!fchmodat(dir, ".", status.st_mode & 07777, 0);
        errno = cause;
    }
    return result < 0 ? fail_errno("cannot rename it") : 0;
}

/* Renames a trap, and returns its new path. The last name tried is random, since a sandbox could
 * occupy all the numbered ones. */
static const char *set_aside(const char *path)
{
    for (uint64_t attempt = 1; attempt <= NUMBERED_NAMES + 1; attempt++) {
        uint64_t number = attempt;
        if (attempt > NUMBERED_NAMES && getrandom(&number, sizeof number, GRND_INSECURE) < 0)
            number = realtime_us();
        const char *name = strf("%.200s" TRAP_ASIDE "%s", path_name(path),
                                number > 1 ? strf("-%" PRIu64, number) : "");
        if (rename_beside(path, name) == 0)
            return path_join(path_parent(path), name);
        if (errno != EEXIST)
            break;
    }
    return NULL;
}

/* Writes the harmless part of a renamed file in its place, so that the repository stays usable. It
 * is just as safe without that, so a failure does not matter. */
static void leave_defused(const struct trap *trap, const char *aside)
{
    struct file_info original = inspect(aside);
    AUTO_CLOSE int dir = open_parent(trap->path);
    const char *name = path_name(trap->path);
    if (dir >= 0 && create_whole(dir, name, trap->defused, original.mode & 0666) == 0)
        (void)!fchownat(dir, name, (uid_t)original.uid, (gid_t)original.gid, AT_SYMLINK_NOFOLLOW);
}

/* Whether it renamed anything. */
static bool disarm_trap(const struct baseline *baseline, const struct trap *trap,
                        struct findings *findings)
{
    if (trap->borrows && dissociate(trap->path) == 0)
        return false;
    const struct file_info *before = baseline_file(baseline, trap->path);
    struct finding finding = {trap->path, trap->what, .change = CHANGE_DISARMED};
    finding.aside = set_aside(trap->path);
    if (!finding.aside && errno == ENOENT)
        return false;
    if (!finding.aside) {
        finding.change = CHANGE_ARMED;
        finding.what = strf("%s; %s", trap->what, failure());
    } else if (trap->defused) {
        leave_defused(trap, finding.aside);
    }
    if (before)
        finding.before = *before;
    finding.after = finding_fingerprint(&finding);
    vec_push(findings, finding);
    return finding.aside != NULL;
}

static bool disarm_all(const struct baseline *baseline, bool alone, struct findings *findings)
{
    bool changed = false;
    /* Taking one trap away can send git to another, such as the config behind a commondir. */
    for (int pass = 1;; pass++) {
        struct scan scan = {.scope = &baseline->scope, .since = baseline->started, .alone = alone};
        traps_find(&scan);
        AUTO_SEEN struct seen handled = {0};
        bool renamed = false;
        vec_each (trap, &scan.traps)
            if (seen_add(&handled, trap->path))
                renamed = disarm_trap(baseline, trap, findings) || renamed;
        changed = changed || scan.traps.count;
        if (renamed && pass < PASSES_MAX)
            continue;
        vec_each (folder, &scan.unchecked)
            if (seen_add(&handled, *folder))
                vec_push(findings, (struct finding){*folder, "may hide a git repository",
                                                    .change = CHANGE_UNCHECKED});
        return changed;
    }
}

bool disarm(const struct baseline *baseline, struct findings *findings)
{
    return disarm_all(baseline, false, findings);
}

struct findings disarm_folder(const struct scope *scope, const char *folder)
{
    struct baseline baseline = {.scope = *scope};
    struct findings findings = {0};
    baseline.scope.places = strings_from(LIST(folder));
    disarm_all(&baseline, true, &findings);
    return findings;
}

static void find_places(const char *folder, struct strings *places)
{
    struct listing listing;
    bool git_like = false;
    (void)inspect_folder(folder, SIZE_MAX, &listing);
    vec_each (entry, &listing) {
        const char *name = path_name(entry->path);
        git_like = git_like || str_eq(name, ".git") || str_eq(name, "HEAD");
        if (entry->folder && !str_eq(name, ".git"))
            find_places(entry->path, places);
    }
    if (git_like)
        vec_push(places, folder);
}

struct findings disarm_tree(const char *folder, const struct strings *git_folders)
{
    struct baseline baseline = {.scope.guarded = *git_folders};
    struct findings findings = {0};
    vec_push(&baseline.scope.roots, folder);
    find_places(folder, &baseline.scope.places);
    disarm_all(&baseline, true, &findings);
    return findings;
}
