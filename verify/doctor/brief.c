/* What exists on the host, gathered so that the topics inside can tell blocked from absent. */
#include <sys/stat.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/git/layout.h"
#include "policy/plan/parts.h"
#include "verify/doctor/doctor.h"

enum { ALTERNATES_MAX = 64 << 10, BORROWED_MAX = 16 };

static const char *first_socket(const char *const *paths, size_t count)
{
    struct stat status;
    for (size_t i = 0; i < count; i++)
        if (paths[i] && *paths[i] == '/' && stat(paths[i], &status) == 0 &&
            S_ISSOCK(status.st_mode))
            return paths[i];
    return NULL;
}

/* A variable that names the engine leaves the client no other place to look. */
static const char *engine_socket(const struct host *host, const char *variable,
                                 const char *const *usual, size_t count)
{
    const char *given = env_get(&host->env, variable);
    const char *path = given ? str_after(given, "unix://") : NULL;
    return given && *given ? first_socket(&path, 1) : first_socket(usual, count);
}

static const char *first_program(const char *folder)
{
    struct strings names = {0};
    list_folder(AT_FDCWD, folder, &names);
    vec_each (name, &names)
        if (is_program(path_join(folder, *name)))
            return path_join(folder, *name);
    return NULL;
}

static bool is_object_store(const char *real)
{
    return str_eq(path_name(real), "objects") && is_folder(path_join(real, "pack")) &&
           git_is_git_dir(path_parent(real));
}

/* A lender may borrow in turn. A sandbox can write the list, so nothing but another repository's
 * objects is taken from it, and not under the name of a link that it may have planted. */
static void add_borrowed(const struct plan *plan, const char *objects, struct strings *borrowed)
{
    const char *text =
        read_file(AT_FDCWD, path_join(objects, "info/alternates"), ALTERNATES_MAX, NULL);
    struct strings lines = str_split(text ? text : "", "\n");
    vec_each (line, &lines) {
        const char *path = path_clean(path_join(objects, *line));
        struct resolved store = links_resolve(plan->links, path);
        path = store.suspect ? store.path : path;
        if (borrowed->count == BORROWED_MAX || strings_has(borrowed, path) ||
            !is_object_store(store.path))
            continue;
        vec_push(borrowed, path);
        add_borrowed(plan, store.path, borrowed);
    }
}

void doctor_brief(const struct plan *plan, struct brief *brief)
{
    const struct host *host = plan->host;
    const char *runtime = env_get(&host->env, "XDG_RUNTIME_DIR");
    runtime = runtime ? runtime : strf("/run/user/%u", host->uid);
    const char *docker[] = {"/var/run/docker.sock", path_join(runtime, "docker.sock"),
                            path_join(host->home, ".docker/desktop/docker.sock")};
    const char *podman =
        host->uid ? path_join(runtime, "podman/podman.sock") : "/run/podman/podman.sock";
    brief->ssh_socket = ssh_agent_socket(plan);
    brief->docker_socket = engine_socket(host, "DOCKER_HOST", docker, LENGTH(docker));
    brief->podman_socket = engine_socket(host, "CONTAINER_HOST", &podman, 1);

    brief->search_path = host_path(host);
    struct strings folders = str_split(brief->search_path, ":");
    vec_each (folder, &folders) {
        const char *program = **folder == '/' ? first_program(*folder) : NULL;
        if (program)
            strings_add_once(&brief->programs, program);
    }

    vec_each (repo, &plan->git->repos)
        add_borrowed(plan, path_join(repo->common_dir, "objects"), &brief->borrowed);
}
