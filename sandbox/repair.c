#include "sandbox/repair.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/inside.h"
#include "sandbox/child.h"
#include "sandbox/root/builder.h"
#include "sandbox/sweep.h"
#include "sandbox/watcher/protocol.h"

enum { DYING_US = 50000 };

struct job {
    const int *handles;
    const struct repair_request *request;
};

/* A guard is cloned from the view inside or is empty, so that it can only take away. Any other part
 * exists only if the plan had that row. */
static int clone_overmount(enum mount_kind kind, const char *path, int parent)
{
    if (kind == MOUNT_PROTECT || kind == MOUNT_PIN)
        return tree_clone(parent, path_name(path), kind == MOUNT_PROTECT ? MOUNT_ATTR_RDONLY : 0);
    AUTO_CLOSE int parts = open_folder_exact(AT_FDCWD, PARTS_DIR);
    const char *part = part_name(kind, path);
    struct stat status;
    if (parts < 0 || fstatat(parent, path_name(path), &status, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    if (kind == MOUNT_HIDE && !(S_ISDIR(status.st_mode) && file_exists(parts, part)))
        part = S_ISDIR(status.st_mode) ? EMPTY_FOLDER : EMPTY_FILE;
    return tree_clone(parts, part, TREE_READ_ONLY);
}

/* The published plan has the rows of the grants too. Returns the request's row, if there is one,
 * and tells whether another row is mounted on top of it. */
static const cJSON *find_row(const cJSON *plan, const struct repair_request *request, bool *covered)
{
    const cJSON *row = NULL;
    for (const cJSON *item = json_first(plan, "mounts"); item; item = item->next) {
        if (!str_eq(json_string(item, "path"), request->path))
            continue;
        *covered = !str_eq(json_string(item, "kind"), mount_kind_name(request->mount));
        row = *covered ? row : item;
    }
    return row;
}

static bool is_mounted(const char *path)
{
    AUTO_CLOSE int fd = open_exact(AT_FDCWD, path, O_PATH | O_NOFOLLOW, 0);
    return fd >= 0 && root_is_mount_point(fd);
}

/* A new match of hide or protect has no row. Anything else only puts back a row that fell off. */
static int overmount(const struct job *job, const cJSON *row)
{
    const char *path = job->request->path;
    enum mount_kind kind = job->request->mount;
    if (setns(job->handles[HANDLE_MOUNT_NAMESPACE], CLONE_NEWNS) < 0)
        return -1;
    if (kind != MOUNT_HIDE && kind != MOUNT_PROTECT && (!row || is_mounted(path)))
        return 0;
    AUTO_CLOSE int parent = open_folder_exact(AT_FDCWD, path_parent(path));
    AUTO_CLOSE int tree = parent < 0 ? -1 : clone_overmount(kind, path, parent);
    return tree < 0 ? -1 : tree_attach(tree, parent, path_name(path));
}

/* Whether the path shows another file than the tree, which is no folder. */
static bool is_outdated(const char *path, int tree)
{
    AUTO_CLOSE int fd = open_exact(AT_FDCWD, path, O_PATH | O_NOFOLLOW, 0);
    struct stat shown, wanted;
    return fd >= 0 && fstat(fd, &shown) == 0 && fstat(tree, &wanted) == 0 &&
           !S_ISDIR(wanted.st_mode) && shown.st_ino != wanted.st_ino;
}

/* No unmount may uncover anything: neither a guarded file, nor the host's own under a private
 * copy. */
static int refresh(const struct job *job, const cJSON *row, bool covered)
{
    const char *path = job->request->path;
    struct mount host = {job->request->mount, .source = json_string(row, "source")};
    bool private_copy = json_is_true(row, "private_copy");
    if (!host.source || (host.kind != MOUNT_READ && host.kind != MOUNT_WRITE) ||
        (covered && !private_copy))
        return 0;
    AUTO_CLOSE int tree = unshare(CLONE_NEWNS) < 0 ? -1 : root_clone_host(&host);
    if (tree < 0 || setns(job->handles[HANDLE_MOUNT_NAMESPACE], CLONE_NEWNS) < 0)
        return -1;
    if (!private_copy)
        return is_outdated(path, tree) ? root_swap(path, tree) : 0;
    if (is_mounted(path))
        return 0;
    AUTO_CLOSE int parent = open_folder_exact(AT_FDCWD, path_parent(path));
    return parent < 0 ? -1 : tree_attach(tree, parent, path_name(path));
}

/* A request that is not due, or whose grant was revoked meanwhile, does nothing. */
static int mount_if_due(const struct job *job)
{
    AUTO_JSON cJSON *plan = sandbox_plan(job->handles[HANDLE_ROOT]);
    bool covered = false;
    const cJSON *row = find_row(plan, job->request, &covered);
    if (!plan || setns(job->handles[HANDLE_USER_NAMESPACE], CLONE_NEWUSER) < 0)
        return -1;
    return job->request->kind == REPAIR_REFRESH ? refresh(job, row, covered) : overmount(job, row);
}

/* In a child, since joining a user namespace cannot be undone. Its owner has every capability
 * there, so that no process inside needs to keep one. */
static int mount_again(void *context)
{
    const struct job *job = context;
    const struct repair_request *request = job->request;
    if (mount_if_due(job) == 0)
        return 0;
    /* If the host has changed the name once more, that is the watcher's next event. */
    return errno == ENOENT ? 0
                           : fail_errno("%s was created or replaced, and could not be mounted (%s)",
                                        request->path, request->why);
}

static int repair(const struct sandbox *sandbox, const struct repair_request *request)
{
    ARENA_SCOPE;
    if (request->kind >= REPAIR_KINDS || request->mount > MOUNT_PIN || *request->path != '/' ||
        !memchr(request->path, '\0', sizeof request->path) ||
        !memchr(request->why, '\0', sizeof request->why))
        return fail("the file watcher sent a damaged request");
    if (request->kind == REPAIR_ACCESS)
        sweep_restore_access(request->path);
    return request->kind == REPAIR_ACCESS || request->kind == REPAIR_SWEEP
               ? sweep_during_run()
               : child_call(mount_again, &(struct job){sandbox->handles, request});
}

int repair_serve(const struct sandbox *sandbox, int channel)
{
    struct repair_request request;
    if (poll(&(struct pollfd){channel, POLLIN, 0}, 1, 0) == 0)
        return 1;
    if (message_receive(channel, &request, sizeof request, NULL) != sizeof request)
        return 0;
    int result = repair(sandbox, &request);
    (void)message_send(channel, "", 1, NULL);
    return result < 0 ? -1 : 1;
}

void repair_end_sandbox(const struct sandbox *sandbox)
{
    kill(sandbox->init, SIGKILL);
    /* The supervisor may stay stopped, so free the names that the dying run took last. */
    usleep(DYING_US);
    sweep_all();
}
