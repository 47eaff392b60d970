/* The operating system as the sandbox sees it. */
#include <glob.h>
#include <grp.h>
#include <sys/stat.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/places.h"
#include "policy/plan/parts.h"
#include "policy/remote.h"

static const struct mount fresh[] = {
    {MOUNT_ETC, "/etc", .why = WHY_SYSTEM},
    {MOUNT_PROC, "/proc", .why = "fresh"},
    {MOUNT_PTS, "/dev/pts", .why = "fresh"},
    {MOUNT_SCRATCH, "/dev/shm", .why = "fresh"},
    {MOUNT_SCRATCH, "/tmp", .why = "fresh"},
    {MOUNT_SCRATCH, "/var/tmp", .why = "fresh"},
    {MOUNT_SCRATCH, "/run", .why = "fresh"},
    {MOUNT_LINK, "/var/run", "../run", .why = "fresh"},
    {MOUNT_LINK, "/dev/ptmx", "pts/ptmx", .why = "fresh"},
    {MOUNT_LINK, "/dev/fd", "/proc/self/fd", .why = "fresh"},
    {MOUNT_LINK, "/dev/stdin", "/proc/self/fd/0", .why = "fresh"},
    {MOUNT_LINK, "/dev/stdout", "/proc/self/fd/1", .why = "fresh"},
    {MOUNT_LINK, "/dev/stderr", "/proc/self/fd/2", .why = "fresh"},
    {MOUNT_DEVICE, "/dev/null", .why = WHY_SYSTEM},
    {MOUNT_DEVICE, "/dev/zero", .why = WHY_SYSTEM},
    {MOUNT_DEVICE, "/dev/full", .why = WHY_SYSTEM},
    {MOUNT_DEVICE, "/dev/random", .why = WHY_SYSTEM},
    {MOUNT_DEVICE, "/dev/urandom", .why = WHY_SYSTEM},
    {MOUNT_DEVICE, "/dev/tty", .why = WHY_SYSTEM},
};

static const char *const read_only[] = {
    "/usr",
    "/sys",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/var/lib/dpkg",
    "/var/lib/rpm",
    "/var/lib/pacman",
    "/nix/store",
    "/gnu/store",
    "/run/current-system",
    "/var/lib/ca-certificates",
    "/var/lib/gems",
    "/var/lib/texmf",
    "/var/lib/ghc",
    "/var/lib/aspell",
    "/var/lib/sgml-base",
    "/var/cache/fontconfig",
    LIBEXEC_DIR,
};

/* Root reads these without any capability. */
static const char *const root_only[] = {
    "/sys/firmware",     "/sys/fs/bpf",         "/sys/fs/pstore",
    "/sys/kernel/debug", "/sys/kernel/tracing", "/sys/kernel/config",
};

/* False if the file has a line for that name already. */
static bool add_account(struct plan *plan, const char *file, const char *name, const char *line)
{
    const char *text = read_file(AT_FDCWD, file, 16 << 20, NULL), *start = strf("\n%s:", name);
    if (!text || str_after(text, start + 1) || strstr(text, start))
        return false;
    plan_add_file(plan, file, strf("%s%s%s\n", text, str_ends(text, "\n") ? "" : "\n", line),
                  "the user's name");
    return true;
}

/* A user who comes from a directory service would have no name inside: its socket is not there. */
static void keep_user_name(struct plan *plan)
{
    const struct host *host = plan->host;
    if (!host->passwd_line || !add_account(plan, "/etc/passwd", host->user, host->passwd_line))
        return;
    const struct group *group = getgrgid(host->gid);
    if (group)
        add_account(plan, "/etc/group", group->gr_name,
                    strf("%s:x:%u:", group->gr_name, host->gid));
}

int plan_system(struct plan *plan)
{
    array_each (row, fresh)
        plan_add(plan, *row);
    array_each (path, read_only)
        plan_expose(plan, MOUNT_READ, *path, WHY_SYSTEM);
    /* Some sites serve /opt from the network. If it is an automount map, only the parts that PATH
     * and allow-read name are shown. */
    if (!path_answers("/opt"))
        plan_notice(plan, "/opt is not shown, because its file server does not answer");
    else if (!is_automount_map("/opt"))
        plan_expose(plan, MOUNT_READ, "/opt", WHY_SYSTEM);
    if (plan->host->uid == 0)
        array_each (path, root_only)
            plan_add(plan, (struct mount){MOUNT_HIDE, *path, .why = "only root may read it"});
    keep_user_name(plan);
    return 0;
}

/* Where pass-env lets one of these in, programs take the folder for granted. */
int plan_temporary_folders(struct plan *plan)
{
    static const char *const variables[] = {"TMPDIR", "XDG_RUNTIME_DIR"};
    array_each (name, variables) {
        const char *value = env_get(&plan->env, *name), *why = strf("$%s", *name);
        if (!value || value[0] != '/')
            continue;
        struct resolved real = links_resolve(plan->links, value);
        enum mount_kind around = plan_mount_at(plan, real.path)->kind;
        if (!S_ISDIR(real.mode) || real.suspect || path_within(plan->workspace, real.path) ||
            path_within(plan->home, real.path) ||
            (around != MOUNT_SCRATCH && around != MOUNT_SEALED))
            continue;
        plan_add_links(plan, &real, why);
        if (!str_eq(plan_mount_at(plan, real.path)->path, real.path))
            plan_add(plan, (struct mount){MOUNT_SCRATCH, real.path, .why = why});
    }
    return 0;
}

static bool is_device(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode));
}

int plan_devices(struct plan *plan)
{
    vec_each (setting, &plan->config->of[KEY_ALLOW_DEVICE]) {
        if (!is_device(setting->value))
            return fail("%s: allow-device: %s is not a device on this machine", setting->origin,
                        setting->value);
        plan_expose(plan, MOUNT_DEVICE, setting->value, setting_why(KEY_ALLOW_DEVICE, setting));
    }
    if (!config_on(plan->config, KEY_GPU))
        return 0;

    const char *why = setting_why(KEY_GPU, config_last(plan->config, KEY_GPU));
    CLEANUP(globfree) glob_t found = {0};
    glob("/dev/{nvidia*,nvidia-caps/*,dri/*,kfd,dxg}", GLOB_BRACE, NULL, &found);
    bool any = false;
    for (size_t i = 0; i < found.gl_pathc; i++)
        if (is_device(found.gl_pathv[i]) && plan_expose(plan, MOUNT_DEVICE, found.gl_pathv[i], why))
            any = true;
    if (!any)
        plan_notice(plan, "%s: this machine shows no GPU device", why);
    /* NixOS keeps the drivers' libraries here. */
    plan_expose(plan, MOUNT_READ, "/run/opengl-driver", why);
    return 0;
}
