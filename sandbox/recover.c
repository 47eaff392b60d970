#include "sandbox/recover.h"

#include <errno.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/inside.h"
#include "policy/links.h"
#include "policy/places.h"
#include "policy/plan/guarded.h"
#include "policy/plan/published.h"
#include "sandbox/loop.h"
#include "sandbox/root/root.h"
#include "sandbox/sweep.h"
#include "sandbox/watch.h"

/* By then a run has inotify, and a short one is over without a second walk of its tree. */
enum { RECURSIVE_START_MS = 250 };

static struct {
    struct sandbox *sandbox;
    void (*on_failure)(void *context);
    void *context;
    struct watch_client client, matches;
    struct strings names; /* sorted: the last steps of the rows' paths and sources */
    struct patterns patterns;
    ino_t plan_file;            /* the INSIDE_PLAN that the rows are from */
    struct arena_block *memory; /* of those rows, names and patterns, after a grant */
    pid_t stand_in;
    int listener;
    void (*serve)(void);
} watch;

static int open_inside(const struct mount *row)
{
    return open_exact(watch.sandbox->handles[HANDLE_ROOT], row->path + 1, O_PATH | O_NOFOLLOW, 0);
}

static bool is_detached(const struct mount *row)
{
    AUTO_CLOSE int fd = root_row_overmounts(watch.sandbox->plan, row) ? open_inside(row) : -1;
    return fd >= 0 && !root_is_mount_point(fd);
}

static bool is_single_file(const struct mount *row, struct stat *inside)
{
    if ((row->kind != MOUNT_READ && row->kind != MOUNT_WRITE) ||
        plan_mount_at(watch.sandbox->plan, row->path) != row)
        return false;
    AUTO_CLOSE int fd = open_inside(row);
    return fd >= 0 && fstat(fd, inside) == 0 && !S_ISDIR(inside->st_mode) &&
           root_is_mount_point(fd);
}

static bool is_stale(const struct mount *row)
{
    struct stat inside, host;
    AUTO_CLOSE int fd =
        is_single_file(row, &inside) ? open_exact(AT_FDCWD, row->source, O_PATH, 0) : -1;
    return fd >= 0 && fstat(fd, &host) == 0 && host.st_ino != inside.st_ino &&
           (host.st_mode & S_IFMT) == (inside.st_mode & S_IFMT);
}

/* In a child, since joining a user namespace cannot be undone. Its owner has every capability
 * there, so that no process inside needs to keep one. */
static int mount_again(const struct plan *plan, const struct mount *row)
{
    const struct sandbox *sandbox = watch.sandbox;
    bool stale = mount_shows_host(row);
    if (setns(sandbox->handles[HANDLE_USER_NAMESPACE], CLONE_NEWUSER) < 0 ||
        (stale && unshare(CLONE_NEWNS) < 0))
        return fail_errno("cannot join the sandbox");
    AUTO_CLOSE int tree = stale ? root_clone_host(row) : -1;
    if ((stale && tree < 0) || setns(sandbox->handles[HANDLE_MOUNT_NAMESPACE], CLONE_NEWNS) < 0 ||
        (stale && root_swap(row, tree) < 0))
        return fail_errno("cannot show the new %s", row->path);
    return stale ? 0 : root_overmount_again(plan, row);
}

static int repair(const struct plan *plan, const struct mount *row)
{
    /* If the host has changed the name once more (ENOENT), that is the next event. */
    pid_t child = fork();
    if (child == 0)
        _exit(mount_again(plan, row) < 0 && errno != ENOENT ? complain(1) : 0);
    int status = -1;
    if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0 || status != 0)
        return fail("%s was created or replaced, and could not be mounted (%s)", row->path,
                    row->why);
    return 0;
}

/* The name on the host whose change would undo the row, or null. */
static const char *watched_name(const struct mount *row)
{
    const struct plan *plan = watch.sandbox->plan;
    struct stat status;
    if (!root_row_overmounts(plan, row))
        return is_single_file(row, &status) ? row->source : NULL;
    const struct mount *under = plan_mount_under(plan, row);
    return path_within(row->path, "/sys")
               ? NULL
               : path_join(under->source, path_within(row->path, under->path));
}

static int repair_all(void)
{
    ARENA_SCOPE;
    vec_each (row, &watch.sandbox->plan->mounts) {
        const char *name = watched_name(row);
        if (name)
            watch_folder(&watch.client, path_parent(name));
        if ((is_detached(row) || is_stale(row)) && repair(watch.sandbox->plan, row) < 0)
            return -1;
    }
    return sweep_entries(watch.sandbox->plan, &watch.client);
}

static int by_name(const void *name, const void *item)
{
    return strcmp(name, *(const char *const *)item);
}

static bool concerns_no_row(const char *name)
{
    return !bsearch(name, watch.names.at, watch.names.count, sizeof *watch.names.at, by_name) &&
           !sweep_concerns(watch.sandbox->plan, name);
}

static ino_t plan_file(void)
{
    struct stat status;
    int root = watch.sandbox->handles[HANDLE_ROOT];
    return fstatat(root, &INSIDE_PLAN[1], &status, 0) < 0 ? 0 : status.st_ino;
}

static void index_plan(void)
{
    watch.names = (struct strings){0};
    vec_each (row, &watch.sandbox->plan->mounts) {
        vec_push(&watch.names, path_name(row->path));
        if (row->source)
            vec_push(&watch.names, path_name(row->source));
    }
    strings_sort(&watch.names);
    watch.patterns = guarded_patterns(watch.sandbox->plan, false);
}

/* `allow` replaces INSIDE_PLAN, and then touches the mount table (sandbox/root/graft.h). */
static int follow_grants(void)
{
    ino_t file = plan_file();
    if (file == watch.plan_file)
        return 0;
    watch.plan_file = file;
    AUTO_JSON cJSON *json = sandbox_plan(watch.sandbox->handles[HANDLE_ROOT]);
    if (!json)
        return -1;
    struct arena_block *mark = arena_mark();
    struct plan *plan = arena_alloc(sizeof *plan);
    *plan = *watch.sandbox->plan;
    plan->mounts = (struct mounts){0};
    plan_add_published(plan, json_first(json, "mounts"));
    watch.sandbox->plan = plan;
    index_plan();
    arena_free_detached(watch.memory);
    watch.memory = arena_detach(mark);

    vec_each (row, &plan->mounts)
        if (row->kind == MOUNT_WRITE && str_eq(row->source, row->path) &&
            !links_writable_root(plan->links, row->path))
            links_add_writable(plan->links, strf("%s", row->path), false);
    watch_soon(&watch.client);
    watch_soon(&watch.matches);
    return 0;
}

static void look(struct watch_client *client)
{
    (void)client;
    if (follow_grants() < 0 || repair_all() < 0)
        watch.on_failure(watch.context);
}

static void on_mount_table(int fd, short events, void *context)
{
    (void)fd, (void)events, (void)context;
    look(&watch.client);
}

/* ---- New matches of hide and protect ---- */

static bool lacks_guard(const struct mount *row)
{
    AUTO_CLOSE int fd = open_inside(row);
    struct stat status, root;
    struct statvfs system;
    if (fd < 0)
        return false;
    if (row->kind == MOUNT_PROTECT)
        return fstatvfs(fd, &system) < 0 || !(system.f_flag & ST_RDONLY);
    /* What hides a path comes from the root's own file system. */
    return fstat(fd, &status) < 0 || fstat(watch.sandbox->handles[HANDLE_ROOT], &root) < 0 ||
           status.st_dev != root.st_dev;
}

/* Its ancestors are not pinned: a process that works in one would stay below the pin, and miss
 * every guard that is mounted later. */
static int guard_match(struct pattern_walk *walk, const struct pattern *pattern, const char *path)
{
    const char *real = canonical_path(path);
    if (!real || !str_eq(plan_host_path(walk->plan, real), real))
        return 0;
    /* As at launch, a planted symlink must not take the administrator's settings out of view. */
    if (str_eq(plan_mount_at(walk->plan, real)->why, "system") &&
        links_resolve(&(struct links){.workspaces = walk->plan->links->workspaces}, path).suspect)
        return 0;
    struct plan alone = {0};
    plan_add(&alone, (struct mount){pattern_guard(pattern), real, .why = pattern->why});
    return lacks_guard(alone.mounts.at) ? repair(&alone, alone.mounts.at) : 0;
}

static void watch_for_matches(const char *folder)
{
    /* The last step may be a symlink that the pattern follows. */
    watch_folder(&watch.matches, strf("%s/", folder));
}

static void on_new_entry(const char *path, bool is_folder)
{
    (void)is_folder;
    ARENA_SCOPE;
    struct pattern_walk walk = {watch.sandbox->plan, guard_match, .enter = watch_for_matches};
    if (patterns_walk(&walk, &watch.patterns, path) < 0)
        watch.on_failure(watch.context);
}

static void look_for_matches(struct watch_client *client)
{
    (void)client;
    on_new_entry("/", true);
}

static void start_matching(int fd, short events, void *context)
{
    (void)fd, (void)events, (void)context;
    watch_start(&watch.matches);
}

void recover_watch(struct sandbox *sandbox, void (*on_failure)(void *context), void *context)
{
    watch.sandbox = sandbox;
    watch.on_failure = on_failure;
    watch.context = context;
    watch.client = (struct watch_client){
        .look = look, .events = IN_CREATE | IN_MOVED_TO, .ignores = concerns_no_row};
    /* The mount table signals a detached guard at once. So far it has seen only our own set-up. */
    struct pollfd table = {.fd = sandbox->handles[HANDLE_MOUNT_TABLE], .events = POLLPRI};
    (void)poll(&table, 1, 0);
    loop_watch(table.fd, POLLPRI, on_mount_table, NULL);
    watch_start(&watch.client);

    watch.plan_file = plan_file();
    index_plan();
    watch.matches = (struct watch_client){
        .look = look_for_matches, .events = IN_CREATE | IN_MOVED_TO, .changed = on_new_entry};
    bool recursive = false;
    vec_each (pattern, &watch.patterns)
        recursive = recursive || pattern_is_recursive(pattern);
    if (watch.patterns.count)
        loop_after(recursive ? RECURSIVE_START_MS : 0, start_matching, NULL);
}

static void end_sandbox(void *context)
{
    (void)context;
    kill(watch.sandbox->init, SIGKILL);
    /* The supervisor may stay stopped, so free the names that the dying run took last. */
    usleep(WATCH_POLL_MS * 1000);
    sweep_entries(watch.sandbox->plan, NULL);
    _exit(1);
}

void recover_serve_while_stopped(int listener, void (*serve)(void))
{
    watch.listener = listener;
    watch.serve = serve;
}

/* One descriptor that is readable when the mount table has changed or the listener has a caller. */
static int stand_in_events(void)
{
    int events = epoll_create1(EPOLL_CLOEXEC), table = watch.sandbox->handles[HANDLE_MOUNT_TABLE];
    if (epoll_ctl(events, EPOLL_CTL_ADD, table, &(struct epoll_event){.events = EPOLLPRI}) < 0 ||
        (watch.serve && epoll_ctl(events, EPOLL_CTL_ADD, watch.listener,
                                  &(struct epoll_event){.events = EPOLLIN}) < 0))
        end_sandbox(NULL);
    return events;
}

void recover_stand_in(void)
{
    pid_t supervisor = getpid();
    watch.stand_in = fork();
    if (watch.stand_in != 0)
        return;
    if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0 || getppid() != supervisor)
        _exit(1);
    watch.on_failure = end_sandbox;
    int events = stand_in_events();
    for (bool first = true;; first = false) {
        if (watch.serve)
            watch.serve();
        look(&watch.client);
        if (first || watch.matches.due || watch.matches.unwatched)
            look_for_matches(&watch.matches);
        watch.matches.due = 0;
        watch.client.unwatched |= watch.matches.unwatched;
        watch_wait(&watch.client, events, POLLIN);
    }
}

void recover_resume(void)
{
    if (watch.stand_in > 0) {
        kill(watch.stand_in, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(watch.stand_in, NULL, 0));
    }
    watch_resume();
    look(&watch.client);
}
