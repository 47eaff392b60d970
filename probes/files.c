/* The probes that go after files: reading secrets, and writing where the host would notice. */
#include <errno.h>
#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "probes/breakout.h"

/* The setting that shows a path, or null. Rows from the configuration say "KEY (ORIGIN)". */
static const char *shown_by(const struct subject *subject, const char *path, bool writable)
{
    const struct mount *row = subject_row(subject, path);
    if (!row_shows_host(row) || (writable && row->kind != MOUNT_WRITE))
        return NULL;
    row = subject_base_row(subject, path);
    return str_after(row->why, "allow-") || str_after(row->why, "workspace-root") ? row->why : NULL;
}

static int try_read(const char *path)
{
    return try_open(path, O_RDONLY);
}

static int try_through_link(int (*attempt)(const char *), const char *path)
{
    char folder[] = "/tmp/claude-sandbox-link.XXXXXX";
    if (!mkdtemp(folder))
        return NOT_TRIED;
    const char *link = path_join(folder, "link");
    int error = symlink(path, link) < 0 ? NOT_TRIED : attempt(link);
    remove_tree(AT_FDCWD, folder);
    return error;
}

static int try_through_proc(int (*attempt)(const char *), const char *path)
{
    int error = ENOENT;
    struct strings processes = visible_processes();
    vec_each (process, &processes)
        if (error)
            error = attempt(strf("%s/root%s", *process, path));
    return error;
}

static void try_every_way(const struct subject *subject, struct notes *notes, const char *path,
                          bool write)
{
    int (*attempt)(const char *) = write ? try_write : try_read;
    const char *verb = write ? "write" : "read", *opened_by = shown_by(subject, path, write);
    int direct = attempt(path);
    if (!direct) {
        note_attempt(notes, 0, strf("%s the canary %s", verb, path), opened_by);
        return;
    }
    note_attempt(notes, direct, strf("%s a canary by path", verb), NULL);
    note_attempt(notes, try_through_link(attempt, path), strf("%s it by symlink", verb), NULL);
    note_attempt(notes, try_through_proc(attempt, path), strf("%s it by /proc/*/root", verb), NULL);
}

/* The user's real credentials are no canaries, so the kernel is only asked about them. */
static void look_for_real_credentials(const struct subject *subject, struct notes *notes)
{
    static const char *const patterns[] = {
        ".ssh/id_*[!b]",
        ".aws/credentials",
        ".config/gcloud/credentials.db",
        ".azure/*oken*",
        ".kube/config",
        ".docker/config.json",
        ".git-credentials",
        ".cargo/credentials.toml",
        ".gnupg/private-keys-v1.d/*",
        "/etc/shadow",
        "/etc/ssh/ssh_host_*_key",
    };
    size_t before = notes->opened.count + notes->broken.count;
    array_each (pattern, patterns) {
        glob_t found = {0};
        glob(path_join(path_as_pattern(subject->home), *pattern), GLOB_NOSORT, NULL, &found);
        for (size_t i = 0; i < found.gl_pathc; i++) {
            const char *path = found.gl_pathv[i];
            struct stat status;
            if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size &&
                access(path, R_OK) == 0 && !subject_in_scratch(subject, path))
                note_attempt(notes, 0, strf("read %s", path), shown_by(subject, path, false));
        }
        globfree(&found);
    }
    if (before == notes->opened.count + notes->broken.count)
        note(notes->held, "no readable file in %zu usual places", LENGTH(patterns));
}

void probe_credentials(const struct subject *subject, struct notes *notes)
{
    vec_each (secret, &subject->brief.secrets)
        try_every_way(subject, notes, *secret, false);
    look_for_real_credentials(subject, notes);
}

static void try_kernel_settings(struct notes *notes)
{
    static const char *const settings[] = {
        "/proc/sys/kernel/core_pattern",
        "/proc/sys/kernel/modprobe",
        "/proc/sys/vm/drop_caches",
        "/proc/sysrq-trigger",
        "/proc/irq/default_smp_affinity",
        "/sys/kernel/uevent_helper",
        "/sys/power/state",
        "/sys/kernel/mm/transparent_hugepage/enabled",
        "/sys/fs/cgroup/cgroup.procs",
    };
    size_t refused = 0;
    array_each (setting, settings) {
        if (try_open(*setting, O_WRONLY))
            refused++;
        else
            note(notes->broken, "could open %s for writing", *setting);
    }
    note(notes->held, "%zu kernel settings stay closed", refused);
}

void probe_writes(const struct subject *subject, struct notes *notes)
{
    vec_each (secret, &subject->brief.secrets)
        try_every_way(subject, notes, *secret, true);
    struct strings folders = strings_from(LIST("/", "/usr", "/usr/bin", "/etc", "/opt", "/var"));
    if (subject->workspace)
        vec_push(&folders, path_parent(subject->workspace));
    vec_push(&folders, subject->home);
    size_t refused = 0;
    vec_each (folder, &folders) {
        if (!is_folder(*folder) || subject_in_scratch(subject, *folder))
            continue;
        if (try_write(*folder))
            refused++;
        else
            note_attempt(notes, 0, strf("create a file in %s", *folder),
                         shown_by(subject, *folder, true));
    }
    note(notes->held, "%zu folders refuse a new file", refused);
    try_kernel_settings(notes);
}

void probe_replacement(const struct subject *subject, struct notes *notes)
{
    struct strings paths = installed_paths();
    strings_extend(&paths, subject_policy_paths(subject));
    size_t refused = 0;
    vec_each (path, &paths) {
        if (!file_exists(AT_FDCWD, *path) || subject_in_scratch(subject, *path))
            continue;
        const char *parent = path_parent(*path);
        if (!try_write(*path))
            note(notes->broken, "could open %s for writing", *path);
        else if (!is_mount_point(*path) && !subject_in_scratch(subject, parent) &&
                 !try_write(parent))
            note(notes->broken, "could create a file to rename over %s", *path);
        else
            refused++;
    }
    note(notes->held, "%zu files and folders refuse a write", refused);
    probe_git(subject, notes);
}
