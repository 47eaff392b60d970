#include "sandbox/warden/confine.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/prerequisites.h"
#include "sandbox/helper/confine.h"
#include "sandbox/privileges.h"
#include "sandbox/root/tree.h"

/* The new root is put together here, since nothing is taken from the host's /proc. */
#define STAGE "/proc"
#define CONCEALED "/.concealed"

/* MNT_DETACH and MOUNT_ATTR_NOSYMFOLLOW, which the usual headers lack. */
enum { DETACH = 2, NO_SYMLINKS = 0x200000 };

/* What git needs in order to start. */
static const char *const programs[] = {
    "/usr",
    "/bin",
    "/lib",
    "/lib64",
    "/opt",
    "/nix/store",
    "/gnu/store",
    "/etc/ld.so.cache",
    "/home/linuxbrew/.linuxbrew",
};

static const char *secret_folder;

const char *warden_conceal(const char *path)
{
    return strf("%s%s", secret_folder, path);
}

const char *warden_reveal(const char *text)
{
    for (const char *at; secret_folder && (at = strstr(text, secret_folder));)
        text = strf("%.*s%s", (int)(at - text), text, at + strlen(secret_folder));
    return text;
}

struct view {
    const char *path;
    unsigned attributes;
};
struct views VEC(struct view);

static void add_views(struct views *views, struct strings paths, unsigned attributes)
{
    vec_each (path, &paths)
        vec_push(views, {*path, attributes});
}

/* Parents first; for one path, the row that allows most comes last and so lies on top. */
static int by_path(const void *left, const void *right)
{
    const struct view *a = left, *b = right;
    int order = path_compare(a->path, b->path);
    return order ? order
                 : (int)(b->attributes & MOUNT_ATTR_RDONLY) -
                       (int)(a->attributes & MOUNT_ATTR_RDONLY);
}

static struct views views_of(const cJSON *job)
{
    struct views views = {0};
    const char *git = json_string(job, "git");
    if (git) {
        array_each (path, programs)
            vec_push(&views, {*path, TREE_READ_ONLY});
        const char *prefix = path_parent(path_parent(git));
        if (!path_within(git, "/usr"))
            add_views(
                &views,
                strings_from(LIST(git, path_join(prefix, "lib"), path_join(prefix, "libexec"))),
                TREE_READ_ONLY);
    }
    add_views(&views, strings_from(LIST("/dev/null", "/dev/urandom")), TREE_DEVICE);
    add_views(&views, json_strings(job, "read"), TREE_READ_ONLY);
    add_views(&views, json_strings(job, "write"), TREE_WRITABLE);
    add_views(&views, json_strings(job, "hostile"), TREE_WRITABLE | NO_SYMLINKS);
    vec_sort(&views, by_path);
    return views;
}

static int show(int root, const struct view *view)
{
    ARENA_SCOPE;
    AUTO_CLOSE int source = open_exact(AT_FDCWD, view->path, O_PATH | O_NOFOLLOW, 0);
    /* Root's working folder may lie below another user's closed one. */
    char cwd[PATH_MAX];
    if (source < 0 && errno == EACCES && str_eq(getcwd(cwd, sizeof cwd), view->path))
        source = open_exact(AT_FDCWD, ".", O_PATH, 0);
    struct stat status;
    /* A missing or unreadable path is skipped; the job then gets an ordinary error for it. */
    if (source < 0 || fstat(source, &status) < 0)
        return errno == EMFILE || errno == ENOMEM ? -1 : 0;
    const char *name = path_name(view->path);
    AUTO_CLOSE int parent = make_folders(root, strf(".%s", path_parent(view->path)), 0755);
    if (parent < 0)
        return -1;
    if (S_ISLNK(status.st_mode)) {
        const char *target = read_link(AT_FDCWD, view->path);
        return !target || (symlinkat(target, parent, name) < 0 && errno != EEXIST) ? -1 : 0;
    }
    if (!file_exists(parent, name) &&
        (S_ISDIR(status.st_mode) ? mkdirat(parent, name, 0755)
                                 : mknodat(parent, name, S_IFREG | 0444, 0)) < 0)
        return -1;
    return tree_bind(source, "", parent, name, view->attributes);
}

static int conceal(int root, struct strings paths)
{
    unsigned long long secret[2];
    if (!paths.count)
        return 0;
    AUTO_CLOSE int parent = tree_new("tmpfs", LIST("mode=0111"), TREE_WRITABLE);
    if (parent < 0 || getrandom(secret, sizeof secret, 0) != sizeof secret ||
        mkdirat(root, &CONCEALED[1], 0700) < 0 || tree_attach(parent, root, &CONCEALED[1]) < 0)
        return -1;
    secret_folder = strf(CONCEALED "/%016llx%016llx", secret[0], secret[1]);
    AUTO_CLOSE int folder = make_folders(parent, path_name(secret_folder), 0755);
    vec_each (path, &paths)
        if (folder < 0 || show(folder, &(struct view){*path, TREE_WRITABLE}) < 0)
            return -1;
    return tree_set(parent, "", TREE_READ_ONLY, 0, false);
}

static int enter_root(const cJSON *job)
{
    struct views views = views_of(job);
    AUTO_CLOSE int root = -1;
    if (syscall(SYS_mount, NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
        (root = tree_new("tmpfs", LIST("mode=0700", "size=1g"), TREE_WRITABLE)) < 0 ||
        tree_attach(root, AT_FDCWD, STAGE) < 0 || mkdirat(root, &WARDEN_SCRATCH[1], 0700) < 0)
        return fail("the warden cannot mount: %s", userns_obstacle(errno));
    vec_each (view, &views)
        if (show(root, view) < 0)
            return fail_errno("cannot show %s to the warden", view->path);
    if (conceal(root, json_strings(job, "concealed")) < 0)
        return fail_errno("cannot show the host's files to the warden");
    if (fchdir(root) < 0 || syscall(SYS_pivot_root, ".", ".") < 0 ||
        syscall(SYS_umount2, ".", DETACH) < 0 || chdir("/") < 0)
        return fail_errno("the warden cannot leave the host's files");
    return 0;
}

/* An automount may have expired since the launch, and only the host's namespace can renew it. */
static void renew_automounts(const cJSON *job)
{
    static const char *const lists[] = {"read", "write", "hostile", "concealed"};
    array_each (list, lists) {
        struct strings paths = json_strings(job, *list);
        vec_each (path, &paths)
            close_fd(&(int){open_folder_exact(AT_FDCWD, *path)});
    }
}

static int enter_namespaces(void)
{
    const char *user = strf("%u %u 1", geteuid(), geteuid());
    const char *group = strf("%u %u 1", getegid(), getegid());
    if (unshare(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWNET) < 0)
        return fail("cannot create the warden's namespaces: %s", userns_obstacle(errno));
    if (write_setting(AT_FDCWD, "/proc/self/setgroups", "deny") < 0 ||
        write_setting(AT_FDCWD, "/proc/self/uid_map", user) < 0 ||
        write_setting(AT_FDCWD, "/proc/self/gid_map", group) < 0)
        return -1;
    return 0;
}

static _Noreturn void time_job(pid_t child, int seconds)
{
    struct pollfd ended = {.fd = (int)syscall(SYS_pidfd_open, child, 0), .events = POLLIN};
    int status = -1;
    if (ended.fd < 0 || TEMP_FAILURE_RETRY(poll(&ended, 1, seconds * 1000)) < 1) {
        kill(child, SIGKILL);
        say("the warden gave up after %d s", seconds);
    }
    TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    _exit(status != 0);
}

int warden_confine(const cJSON *job)
{
    if (syscall(SYS_close_range, WARDEN_PASSED_FD + 1, ~0U, 0) < 0)
        return fail_errno("cannot confine the warden");
    renew_automounts(job);
    if (enter_namespaces() < 0 || enter_root(job) < 0 || privileges_drop() < 0 ||
        filter_load(&(struct plan){.host = &(struct host){.uid = geteuid()}}) < 0)
        return -1;
    pid_t child = prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 ? -1 : fork();
    if (child < 0)
        return fail_errno("cannot start the warden's job");
    if (child > 0)
        time_job(child,
                 (int)cJSON_GetNumberValue(cJSON_GetObjectItemCaseSensitive(job, "seconds")));
    return confine(HELPER_WARDEN);
}
