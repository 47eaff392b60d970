#include "policy/tools/servers.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/remote.h"
#include "policy/tools/gaps.h"

enum { ENTRIES_MAX = 256, PID_FILE_MAX = 4096, PROC_FILE_MAX = 1 << 20 };

#define POSTGRES_PID_FILE "postmaster.pid"

static const char *const usual_folders[] = {
    "db", "data", "pgdata", ".pgdata", "postgres", ".postgres", ".devenv/state/postgres"};

static struct strings pid_files(const char *folder)
{
    struct strings found = {0};
    /* A data folder is often a symlink to a file server, which may be down. */
    int fd = open_exact(AT_FDCWD, folder, O_RDONLY | O_DIRECTORY, 0);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (fd < 0 && errno == ELOOP && path_answers(folder))
        listing = opendir(folder);
    const struct dirent *entry;
    for (int count = 0; listing && count < ENTRIES_MAX && (entry = readdir(listing)); count++)
        if (str_ends(entry->d_name, ".pid"))
            vec_push(&found, path_join(folder, entry->d_name));
    if (listing)
        closedir(listing);
    return found;
}

/* A server's working folder, if the sandbox can write it. A workspace is no data folder. */
static const char *writable_cwd(const struct plan *plan, const char *pid)
{
    const char *cwd = read_link(AT_FDCWD, strf("/proc/%s/cwd", pid));
    return cwd && *cwd == '/' && plan_writes(plan, cwd) && !path_within(plan->cwd, cwd) ? cwd
                                                                                        : NULL;
}

/* The number by which a process knows itself: it may run in a container or another sandbox. */
static const char *own_pid(const char *pid)
{
    const char *status = read_file(AT_FDCWD, strf("/proc/%s/status", pid), PROC_FILE_MAX, NULL);
    const char *line = status ? strstr(status, "\nNSpid:") : NULL;
    return line ? strrchr(str_slice(line + 1, strcspn(line + 1, "\n")), '\t') + 1 : pid;
}

static void add_if_server(const struct plan *plan, const char *pid, struct live_servers *servers)
{
    const char *folder = writable_cwd(plan, pid);
    struct strings files = folder ? pid_files(folder) : (struct strings){0};
    vec_each (file, &files) {
        const char *text = read_file_exact(AT_FDCWD, *file, PID_FILE_MAX, NULL);
        struct strings lines = str_split(text ? text : "", "\n");
        uint64_t port = 0;
        if (!lines.count || !str_eq(str_trim(lines.at[0]), own_pid(pid)))
            continue;
        bool has_port = str_eq(path_name(*file), POSTGRES_PID_FILE) && lines.count > 3 &&
                        str_number(lines.at[3], UINT16_MAX, &port);
        vec_push(servers, {folder, *file, has_port ? lines.at[3] : NULL});
    }
}

struct live_servers servers_find(const struct plan *plan)
{
    struct live_servers servers = {0};
    struct strings names = {0};
    uint64_t number;
    list_folder(AT_FDCWD, "/proc", &names);
    vec_each (name, &names)
        if (str_number(*name, INT32_MAX, &number))
            add_if_server(plan, *name, &servers);
    return servers;
}

/* A quick test before the slow search. PostgreSQL always makes a System V shared memory segment. */
static bool server_is_likely(const struct plan *plan)
{
    array_each (folder, usual_folders)
        if (pid_files(path_join(plan->workspace, *folder)).count)
            return true;
    const char *table = read_file(AT_FDCWD, "/proc/sysvipc/shm", PROC_FILE_MAX, NULL);
    struct strings segments = str_split(table ? table : "", "\n");
    vec_each (segment, &segments) {
        char key[16], creator[16];
        /* A desktop's many segments have the key 0. */
        if (sscanf(*segment, "%15s %*s %*s %*s %15[0-9]", key, creator) == 2 && !str_eq(key, "0") &&
            writable_cwd(plan, creator))
            return true;
    }
    return false;
}

int plan_running_servers(struct plan *plan)
{
    struct live_servers servers =
        server_is_likely(plan) ? servers_find(plan) : (struct live_servers){0};
    vec_each (server, &servers) {
        plan_guard(plan, MOUNT_PROTECT, server->folder, "a running server's data");
        bool reachable = false;
        vec_each (setting, &plan->config->of[KEY_LOCAL_PORT])
            reachable = reachable || str_eq(setting->value, server->port);
        const char *fix =
            server->port && !reachable ? config_line(KEY_LOCAL_PORT, server->port) : NULL;
        gap_add(plan, GAP_SERVER, GAP_ONCE, fix,
                "%s is read-only inside, because a server outside is using it%s", server->folder,
                server->port ? "" : "; local-port lets the sandbox reach that server");
    }
    return 0;
}
