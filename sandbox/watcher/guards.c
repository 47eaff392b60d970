/* A mount on a file falls off when the host replaces that file, moves with it when the host renames
 * it, and keeps showing the old one if it was brought in. This notices each, and has the supervisor
 * mount again. It also finds each new match of hide and protect, and takes over each grant's rows.
 */
#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/message.h"
#include "policy/base/path.h"
#include "policy/inside.h"
#include "policy/places.h"
#include "policy/plan/published.h"
#include "sandbox/loop.h"
#include "sandbox/root/root.h"
#include "sandbox/sweep.h"
#include "sandbox/watcher/watcher.h"

/* By then a run has inotify, and a short one is over without a second walk of its tree. */
enum { RECURSIVE_START_MS = 250 };

static const struct plan *const plan = &watcher.plan;

static struct {
    struct watch_client rows, matches;
    struct strings names; /* sorted: the last steps of the rows' paths and sources */
    struct patterns patterns;
    ino_t plan_file;            /* the INSIDE_PLAN that was read last */
    struct arena_block *memory; /* of the plan, the names and the patterns */
} guards;

/* If the repair fails, the supervisor ends the run. */
static void request_repair(enum repair_kind kind, const struct mount *row)
{
    struct repair_request request = {kind, .mount = row->kind};
    snprintf(request.path, sizeof request.path, "%s", row->path);
    snprintf(request.why, sizeof request.why, "%s", row->why);
    if (message_send(watcher.setup.repairs, &request, sizeof request, NULL) < 0 ||
        message_receive(watcher.setup.repairs, &(char){0}, 1, NULL) <= 0)
        _exit(EXIT_COULD_NOT_RUN);
}

/* ---- The plan's rows ---- */

static int open_inside(const struct mount *row)
{
    return open_exact(watcher.setup.root, row->path + 1, O_PATH | O_NOFOLLOW, 0);
}

static bool is_detached(const struct mount *row)
{
    AUTO_CLOSE int fd = root_row_overmounts(plan, row) ? open_inside(row) : -1;
    return fd >= 0 && !root_is_mount_point(fd);
}

static bool is_single_file(const struct mount *row, struct stat *inside)
{
    if ((row->kind != MOUNT_READ && row->kind != MOUNT_WRITE) ||
        plan_mount_at(plan, row->path) != row)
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

/* The name on the host whose change would undo the row, or null. */
static const char *watched_name(const struct mount *row)
{
    struct stat status;
    if (!root_row_overmounts(plan, row))
        return is_single_file(row, &status) ? row->source : NULL;
    const struct mount *under = plan_mount_under(plan, row);
    return path_within(row->path, "/sys")
               ? NULL
               : path_join(under->source, path_within(row->path, under->path));
}

static int watch_swept(const char *folder)
{
    errno = 0;
    watch_folder(&guards.rows, folder);
    return errno == EACCES ? -1 : 0;
}

static int request_sweep(int folder, const char *path)
{
    (void)folder;
    request_repair(REPAIR_SWEEP, &(struct mount){.path = path, .why = ""});
    return 0;
}

static void look_at_swept(const char *path)
{
    if (sweep_look(path, watch_swept, request_sweep) == 0)
        return;
    request_repair(REPAIR_ACCESS, &(struct mount){.path = path, .why = ""});
    if (sweep_look(path, watch_swept, request_sweep) < 0)
        watcher_fail();
}

static bool concerns_no_row(const char *name)
{
    vec_each (path, &plan->swept)
        if (strstr(*path, name))
            return false;
    return !strings_search(&guards.names, name);
}

/* `allow` replaces INSIDE_PLAN, and then touches the mount table (sandbox/root/graft.h). Returns
 * whether the plan is a new one. */
static bool read_plan(void)
{
    struct stat status = {0};
    if (fstatat(watcher.setup.root, &INSIDE_PLAN[1], &status, 0) == 0 &&
        status.st_ino == guards.plan_file)
        return false;
    guards.plan_file = status.st_ino;
    struct arena_block *mark = arena_mark();
    AUTO_JSON cJSON *json = sandbox_plan(watcher.setup.root);
    if (!json)
        watcher_fail();
    watcher.plan = plan_published(json);
    guards.patterns = patterns_published(json);
    guards.names = (struct strings){0};
    vec_each (row, &plan->mounts) {
        vec_push(&guards.names, path_name(row->path));
        if (row->source)
            vec_push(&guards.names, path_name(row->source));
    }
    strings_sort(&guards.names);
    arena_free_detached(guards.memory);
    guards.memory = arena_detach(mark);
    return true;
}

static void look_at_rows(struct watch_client *client)
{
    if (read_plan()) {
        watch_soon(client); /* the timer's look polls if a new folder gets no watch */
        watch_soon(&guards.matches);
    }
    ARENA_SCOPE;
    vec_each (row, &plan->mounts) {
        const char *name = watched_name(row);
        if (name)
            watch_folder(client, path_parent(name));
        if (is_detached(row) || is_stale(row))
            request_repair(mount_shows_host(row) ? REPAIR_REFRESH : REPAIR_OVERMOUNT, row);
    }
    vec_each (path, &plan->swept)
        look_at_swept(*path);
}

static void on_mount_table(int fd, short events, void *context)
{
    (void)fd, (void)events, (void)context;
    look_at_rows(&guards.rows);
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
    return fstat(fd, &status) < 0 || fstat(watcher.setup.root, &root) < 0 ||
           status.st_dev != root.st_dev;
}

static bool is_behind_planted_link(const char *path)
{
    struct links stored = {0};
    (void)watcher_links(&stored);
    struct links links = {.workspaces = stored.workspaces};
    /* A trial or throwaway run is not in the ledger. */
    vec_each (row, &plan->mounts)
        if (row->kind == MOUNT_WRITE && str_eq(row->source, row->path) &&
            !links_writable_root(&stored, row->path))
            links_add_writable(&links, row->path, false);
    return links_resolve(&links, path).suspect;
}

/* Its ancestors are not pinned: a process that works in one would stay below the pin, and miss
 * every guard that is mounted later. */
static int guard_match(struct pattern_walk *walk, const struct pattern *pattern, const char *path)
{
    const char *real = canonical_path(path);
    if (!real || !str_eq(plan_host_path(walk->plan, real), real))
        return 0;
    /* As at launch, a planted symlink must not take the administrator's settings out of view. */
    if (mount_is_system(plan_mount_at(walk->plan, real)) && is_behind_planted_link(path))
        return 0;
    struct mount guard = {pattern_guard(pattern), real, .why = pattern->why};
    if (lacks_guard(&guard))
        request_repair(REPAIR_OVERMOUNT, &guard);
    return 0;
}

static void watch_for_matches(const char *folder)
{
    /* The last step may be a symlink that the pattern follows. */
    watch_folder(&guards.matches, strf("%s/", folder));
}

static void on_new_entry(const char *path, bool is_folder)
{
    (void)is_folder;
    ARENA_SCOPE;
    struct pattern_walk walk = {plan, guard_match, .enter = watch_for_matches};
    if (patterns_walk(&walk, &guards.patterns, path) < 0)
        watcher_fail();
}

static void look_for_matches(struct watch_client *client)
{
    (void)client;
    on_new_entry("/", true);
}

static void start_matching(int fd, short events, void *context)
{
    (void)fd, (void)events, (void)context;
    watch_start(&guards.matches);
}

void guards_start(void)
{
    guards.rows = (struct watch_client){
        .look = look_at_rows, .events = IN_CREATE | IN_MOVED_TO, .ignores = concerns_no_row};
    guards.matches = (struct watch_client){
        .look = look_for_matches, .events = IN_CREATE | IN_MOVED_TO, .changed = on_new_entry};
    read_plan();
    /* The mount table signals a detached guard at once. */
    loop_watch(watcher.setup.mount_table, POLLPRI, on_mount_table, NULL);
    watch_start(&guards.rows);
    bool recursive = false;
    vec_each (pattern, &guards.patterns)
        recursive = recursive || pattern_is_recursive(pattern);
    if (guards.patterns.count)
        loop_after(recursive ? RECURSIVE_START_MS : 0, start_matching, NULL);
}

int check_release(const struct watcher_request *request, struct strings *answer)
{
    (void)request, (void)answer;
    read_plan();
    loop_cancel(start_matching, NULL);
    watch_stop_all();
    loop_forget(watcher.setup.mount_table);
    close_fd(&watcher.setup.mount_table);
    close_fd(&watcher.setup.root);
    return 0;
}
