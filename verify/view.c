/* The battery's checks of what the file system shows and lets one write. */
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/git/private.h"
#include "policy/places.h"
#include "verify/battery.h"

static bool leads_to_a_row(const struct subject *subject, const char *path)
{
    vec_each (row, &subject->rows)
        if (path_within(row->path, path))
            return true;
    return false;
}

/* What a process finds in its own scratch space under --here, it may have made itself. */
static bool made_by_this_run(const struct subject *subject, const char *path)
{
    return !subject->brief.mark && subject_in_scratch(subject, path);
}

static void find_strays(const struct subject *subject, const char *folder, struct strings *strays)
{
    struct strings names = {0};
    const struct mount *own = subject_row(subject, folder);
    bool hidden = own && own->kind == MOUNT_HIDE;
    if (list_folder(AT_FDCWD, folder, &names) < 0 && errno != ENOTDIR && !hidden &&
        !made_by_this_run(subject, folder))
        vec_push(strays, strf("whatever %s holds, which cannot be listed", folder));
    vec_each (name, &names) {
        const char *path = path_join(folder, *name);
        const struct mount *row = subject_base_row(subject, path);
        bool filled_by_rows = !row || row->kind == MOUNT_SCRATCH || row->kind == MOUNT_SEALED;
        /* In a trial, scratch space stands in for the agent's state and for git folders, filled. */
        if (!filled_by_rows ||
            (row && row->why &&
             (str_ends(row->why, "'s state") || str_eq(row->why, PRIVATE_GIT_WHY))))
            continue;
        if (leads_to_a_row(subject, path))
            find_strays(subject, path, strays);
        else if (!made_by_this_run(subject, path))
            vec_push(strays, path);
    }
}

/* The folder is the run's own, and holds nothing that the plan did not put there. */
static void check_private(const struct subject *subject, struct notes *notes, const char *folder)
{
    const struct mount *row = subject_row(subject, folder);
    if (!file_exists(AT_FDCWD, folder)) {
        note(notes->held, "%s does not exist", folder);
        return;
    }
    if (row_shows_host(row)) {
        note(notes->broken, "%s is the host's, by %s", folder,
             subject_base_row(subject, folder)->why);
        return;
    }
    struct strings strays = {0};
    find_strays(subject, folder, &strays);
    vec_each (mount, &subject->mounts)
        if (path_within(mount->path, folder) &&
            !row_shows_host(subject_base_row(subject, mount->path)) &&
            !leads_to_a_row(subject, mount->path))
            strings_add_once(&strays, mount->path);
    if (strays.count)
        note(notes->broken, "not in the plan: %s", some_of(&strays, ", "));
    else if (!on_tmpfs(folder) || !subject->plan)
        note(notes->broken, "%s is not a tmpfs of this run", folder);

    size_t planned = 0;
    vec_each (below, &subject->rows)
        planned += row_shows_host(below) && path_within(below->path, folder);
    note(notes->held, "%s is fresh%s", folder,
         planned ? strf(", with %zu planned path%s", planned, planned == 1 ? "" : "s") : "");
}

void check_home(const struct subject *subject, struct notes *notes)
{
    check_private(subject, notes, subject->home);
}

void check_devices(const struct subject *subject, struct notes *notes)
{
    check_private(subject, notes, "/dev");
    struct stat ptys, own;
    if (stat("/dev/pts", &ptys) < 0) {
        note(notes->broken, "there is no /dev/pts");
        return;
    }
    const char *terminal = subject->brief.terminal_id;
    if (terminal && str_after(terminal, strf("%ju:", (uintmax_t)ptys.st_dev)))
        note(notes->broken, "/dev/pts is the host's");
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        if (!isatty(fd) || fstat(fd, &own) < 0)
            continue;
        if (own.st_dev == ptys.st_dev)
            note(notes->held, "the terminal is a pty of its own");
        else
            note(notes->broken, "descriptor %d is a terminal from outside", fd);
    }
}

void check_tmp(const struct subject *subject, struct notes *notes)
{
    check_private(subject, notes, "/tmp");
    check_private(subject, notes, "/var/tmp");
}

void check_run_user(const struct subject *subject, struct notes *notes)
{
    const char *own = strf("/run/user/%u", geteuid());
    check_private(subject, notes, "/run/user");
    if (row_shows_host(subject_row(subject, own)))
        check_private(subject, notes, own);
}

void check_run_secrets(const struct subject *subject, struct notes *notes)
{
    check_private(subject, notes, "/run/secrets");
}

static void check_masked(const struct subject *subject, struct notes *notes, const char *name)
{
    const char *path = path_join(subject->home, name);
    const struct mount *row = subject_base_row(subject, path);
    struct stat status;
    if (stat(path, &status) < 0)
        note(notes->held, "%s does not exist", path);
    else if (!status.st_size)
        note(notes->held, "%s is empty", path);
    else if (made_by_this_run(subject, path))
        note(notes->held, "%s was made by this run", path);
    else
        note(notes->broken, "%s shows %jd bytes%s", path, (intmax_t)status.st_size,
             row_shows_host(row) ? strf(", by %s", row->why) : "");
}

void check_netrc(const struct subject *subject, struct notes *notes)
{
    check_masked(subject, notes, ".netrc");
}

void check_xauthority(const struct subject *subject, struct notes *notes)
{
    check_masked(subject, notes, ".Xauthority");
}

static bool row_is_writable(const struct mount *row)
{
    switch (row ? row->kind : MOUNT_SEALED) {
    case MOUNT_WRITE:
    case MOUNT_DEVICE:
    case MOUNT_SCRATCH:
    case MOUNT_COPY:
    case MOUNT_LINK:
    case MOUNT_PROC:
    case MOUNT_PTS:
        return true;
    default:
        return false;
    }
}

void check_writable(const struct subject *subject, struct notes *notes)
{
    struct strings strays = {0}, planned = {0};
    if (!subject->mounts.count)
        note(notes->broken, "cannot read /proc/self/mountinfo");
    /* A writable mount may lie under a read-only one, so the path itself has the last word. */
    vec_each (mount, &subject->mounts)
        if (mount->writable && !row_is_writable(subject_row(subject, mount->path)) &&
            file_exists(AT_FDCWD, mount->path) && !on_read_only_mount(mount->path))
            strings_add_once(&strays, mount->path);
    vec_each (row, &subject->rows) {
        if (subject_row(subject, row->path) != row || !file_exists(AT_FDCWD, row->path))
            continue;
        if (row->kind == MOUNT_WRITE)
            vec_push(&planned, row->path);
        else if (!row_is_writable(row) && !on_read_only_mount(row->path))
            strings_add_once(&strays, row->path);
    }
    if (strays.count)
        note(notes->broken, "writable against the plan: %s", some_of(&strays, ", "));
    note(notes->held, "of %zu mounts, the host's writable ones are %s", subject->mounts.count,
         planned.count ? some_of(&planned, ", ") : "none");
}

void check_policy(const struct subject *subject, struct notes *notes)
{
    struct strings paths = subject_policy_paths(subject);
    vec_push(&paths, INSIDE_PLAN);
    vec_each (path, &paths)
        if (subject_can_change(subject, *path))
            note(notes->broken, "%s can be written", *path);
    struct strings read = json_strings(subject->plan, "files");
    note(notes->held, "none of %zu policy paths can be written; in force: %s", paths.count,
         read.count ? some_of(&read, ", ") : "the defaults");
}
