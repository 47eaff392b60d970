/* The operating system as the sandbox sees it. */
#include <glob.h>
#include <sys/stat.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/places.h"
#include "policy/plan/parts.h"

static const struct mount fresh[] = {
    {MOUNT_ETC, "/etc", .why = "system"},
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
    {MOUNT_DEVICE, "/dev/null", .why = "system"},
    {MOUNT_DEVICE, "/dev/zero", .why = "system"},
    {MOUNT_DEVICE, "/dev/full", .why = "system"},
    {MOUNT_DEVICE, "/dev/random", .why = "system"},
    {MOUNT_DEVICE, "/dev/urandom", .why = "system"},
    {MOUNT_DEVICE, "/dev/tty", .why = "system"},
};

static const char *const read_only[] = {
    "/usr",
    "/opt",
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

/* A user who comes from a directory service would have no name inside: its socket is not there. */
static void keep_user_name(struct plan *plan)
{
    const struct host *host = plan->host;
    const char *users =
        host->passwd_line ? read_file(AT_FDCWD, "/etc/passwd", 16 << 20, NULL) : NULL;
    const char *start = strf("\n%s:", host->user);
    if (users && !str_after(users, start + 1) && !strstr(users, start))
        plan_add_file(plan, "/etc/passwd",
                      strf("%s%s%s\n", users, str_ends(users, "\n") ? "" : "\n", host->passwd_line),
                      "the user's name");
}

int plan_system(struct plan *plan)
{
    array_each (row, fresh)
        plan_add(plan, *row);
    array_each (path, read_only)
        if (file_exists(AT_FDCWD, *path))
            plan_expose(plan, MOUNT_READ, *path, "system");
    if (plan->host->uid == 0)
        array_each (path, root_only)
            plan_add(plan, (struct mount){MOUNT_HIDE, *path, .why = "only root may read it"});
    keep_user_name(plan);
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
