/* What exists on the host, gathered so that the topics inside can tell blocked from absent. */
#include <sys/stat.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/git/borrowed.h"
#include "policy/git/plan.h"
#include "policy/plan/parts.h"
#include "verify/doctor/doctor.h"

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
        git_add_borrowed(plan, path_join(repo->common_dir, "objects"), &brief->borrowed);
}
