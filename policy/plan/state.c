/* What outlives a run in the home: the agent's own state, and the workspace's caches. */
#include <dirent.h>
#include <limits.h>
#include <sys/stat.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/plan/parts.h"

#define COPIES_DIR "/run/linked-state"

enum { LINK_DEPTH_MAX = 4, LINK_FOLDERS_MAX = 200 };

/* Where people link in their dotfiles. The other folders hold transcripts, thousands of them. */
static const char *const linked_folders[] = {"agents",  "bin",           "commands", "extensions",
                                             "hooks",   "output-styles", "prompts",  "rules",
                                             "scripts", "skills",        "themes"};

struct search {
    struct strings links;
    int folders;
};

static void search_folder(struct search *search, const char *path, int depth, bool everywhere)
{
    DIR *folder = search->folders++ < LINK_FOLDERS_MAX ? opendir(path) : NULL;
    struct strings below = {0};
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        if (entry->d_type == DT_REG)
            continue;
        const char *child = path_join(path, entry->d_name);
        if (entry->d_type == DT_LNK || (entry->d_type == DT_UNKNOWN && read_link(AT_FDCWD, child)))
            vec_push(&search->links, child);
        else if (depth < LINK_DEPTH_MAX && entry->d_name[0] != '.' &&
                 !str_eq(entry->d_name, "node_modules"))
            vec_push(&below, child);
    }
    if (folder)
        closedir(folder);
    vec_each (child, &below) {
        bool linked = everywhere;
        array_each (name, linked_folders)
            linked = linked || str_eq(path_name(*child), *name);
        /* pi keeps its state one level down. */
        if (linked || str_eq(path_name(*child), "agent") || str_eq(path_name(*child), "plugins"))
            search_folder(search, *child, depth + 1, linked);
    }
}

static struct strings find_links(const char *path, int depth)
{
    struct search search = {0};
    search_folder(&search, path, depth, false);
    return search.links;
}

/* A link that stands for a part of the state is as writable as the rest. One to a skill or a
 * command, or to what other agents read, is only read. */
static void show_link(struct plan *plan, const char *state, const char *link, const char *why)
{
    struct resolved real = links_resolve(plan->links, link);
    const char *parent = path_parent(link);
    bool part = state && (str_eq(parent, state) || str_eq(path_name(parent), "agent"));
    const struct agent *owner = folder_agent(plan, real.path);
    part = part && !folder_is_below(plan, real.path, SHARED_SKILLS) &&
           (!owner || owner == plan->request.agent);
    if (!real.exists || plan_host_path(plan, real.path)) {
        if (real.exists && !real.suspect)
            plan_add_links(plan, &real, why);
    } else if (real.suspect || !folder_objection(plan, real.path)) {
        if (plan_expose(plan, part ? MOUNT_WRITE : MOUNT_READ, link, why) && part)
            links_add_writable(plan->links, real.path, true);
    }
}

static int show_state(struct plan *plan, const struct agent_state *state, const char *why)
{
    const char *path = path_join(plan->home, state->path);
    struct resolved real = links_resolve(plan->links, path);
    const char *objection = folder_objection(plan, real.path);
    if (real.suspect)
        return fail("a sandbox may have made the symlink %s, on the way to %s; make %s lead "
                    "straight to the state",
                    real.suspect, why, path);
    if (objection)
        return fail("%s leads to %s, which %s", path, real.path, objection);
    plan_add_links(plan, &real, why);
    plan_add(plan, (struct mount){MOUNT_WRITE, real.path, .content = state->seed, .why = why,
                                  .create = state->seed ? CREATE_FILE : CREATE_FOLDER});
    links_add_writable(plan->links, real.path, true);

    struct strings links = find_links(real.path, 0);
    vec_each (link, &links)
        show_link(plan, real.path, *link, why);
    return 0;
}

void plan_replaceable(struct plan *plan, const char *path)
{
    struct resolved real = links_resolve(plan->links, path);
    const struct mount *shown = plan_mount_at(plan, real.path);
    const char *why = shown->why, *copy = path_join(COPIES_DIR, path_name(path));
    bool alone = shown->kind == MOUNT_WRITE && str_eq(shown->path, real.path);
    const char *content = alone ? plan_read(plan, path) : NULL;
    struct stat status;
    /* The launcher must not replace a file that the sandbox could not have changed. */
    if (!content || plan_host_path(plan, path_parent(real.path)) || lstat(real.path, &status) < 0 ||
        status.st_uid != plan->host->uid)
        return;
    /* The file stays a writable row, which is what the exit review and verify go by. */
    plan_add(plan, (struct mount){MOUNT_WRITE, strf("%s.host", copy), real.path, .why = why});
    plan_add(plan, (struct mount){MOUNT_SCRATCH, COPIES_DIR, .why = why});
    plan_add(plan, (struct mount){MOUNT_COPY, copy, real.path, content, .why = why});
    plan_add(plan, (struct mount){MOUNT_LINK, real.path, copy, .why = why});
}

static void hide_state(struct plan *plan, const struct agent_state *state, const char *why)
{
    const char *path = path_join(plan->home, state->path);
    struct resolved real = links_resolve(plan->links, path);
    if (!real.exists)
        return;
    /* Starting in it, or naming it in the configuration, is asking for it. */
    if (!str_eq(plan_mount_at(plan, real.path)->path, real.path))
        plan_guard(plan, MOUNT_HIDE, path, why);

    /* The user's new links are noted now: after this run, their age would prove nothing. */
    struct strings links = S_ISDIR(real.mode) ? find_links(real.path, 0) : (struct strings){0};
    if (links.count)
        links_add_writable(plan->links, real.path, true);
    vec_each (link, &links)
        links_resolve(plan->links, *link);
}

int plan_agent_state(struct plan *plan)
{
    for (const struct agent *agent = agents; agent->name; agent++) {
        const char *why = strf("%s's state", agent->name);
        for (const struct agent_state *state = agent->state; state->path; state++) {
            if (agent != plan->request.agent)
                hide_state(plan, state, why);
            else if (show_state(plan, state, why) < 0)
                return -1;
        }
    }

    const char *skills = path_join(plan->home, SHARED_SKILLS);
    skills = plan_expose(plan, MOUNT_READ, skills, "shared skills");
    struct strings links = skills ? find_links(skills, LINK_DEPTH_MAX) : (struct strings){0};
    vec_each (link, &links)
        show_link(plan, NULL, *link, "shared skills");
    return 0;
}

static const struct {
    const char *path, *store;
} persistent[] = {{".cache", "cache"}, {".local/share", "share"}};

/* Tools that keep their caches outside ~/.cache are told to keep them in it. */
static const struct {
    const char *variable, *prefix, *name;
    const char *const *usual; /* if the user brought one of these in, the tool is left to use it */
} strays[] = {
    {"npm_config_cache", "", "npm", LIST(".npm")},
    {"CARGO_HOME", "", "cargo",
     LIST(".cargo/registry", ".cargo/config.toml", ".cargo/credentials.toml")},
    {"GOPATH", "", "go", LIST("go/pkg/mod")},
    {"MAVEN_OPTS", "-Dmaven.repo.local=", "maven", LIST(".m2/repository")},
    {"GRADLE_USER_HOME", "", "gradle", LIST(".gradle", ".gradle/gradle.properties")},
    {"BUN_INSTALL_CACHE_DIR", "", "bun", LIST(".bun/install/cache")},
    {"YARN_GLOBAL_FOLDER", "", "yarn-global", LIST(".yarn/berry")},
    {"NUGET_PACKAGES", "", "nuget", LIST(".nuget/packages")},
};

static bool shows_any(const struct plan *plan, const char *const *paths)
{
    for (; *paths; paths++)
        if (plan_mount_at(plan, path_join(plan->home, *paths))->kind != MOUNT_SCRATCH)
            return true;
    return false;
}

int plan_caches(struct plan *plan)
{
    const char *why = "the workspace's cache";
    const char *store =
        links_resolve(plan->links, host_workspace_dir(plan->host, plan->workspace)).path;
    array_each (folder, persistent) {
        const char *path = path_join(plan->home, folder->path);
        if (plan_mount_at(plan, path)->kind == MOUNT_LINK)
            path = links_resolve(plan->links, path).path;
        if (!plan_host_path(plan, path))
            plan_add(plan, (struct mount){MOUNT_WRITE, path, path_join(store, folder->store),
                                          .create = CREATE_FOLDER, .why = why});
    }

    array_each (stray, strays)
        if (!env_get(&plan->env, stray->variable) && !shows_any(plan, stray->usual))
            env_set(&plan->env, stray->variable,
                    strf("%s%s/.cache/%s", stray->prefix, plan->home, stray->name));
    /* pnpm keeps its store in its own folder on PATH, which is read-only. */
    if (!env_get(&plan->env, "PNPM_HOME") &&
        plan_mount_at(plan, path_join(plan->home, ".local/share/pnpm"))->kind == MOUNT_READ)
        env_set(&plan->env, "PNPM_HOME", path_join(plan->home, ".cache/pnpm-home"));
    /* No hard link leads from the cache's mount to the workspace's, and uv would warn each time. */
    if (!env_get(&plan->env, "UV_LINK_MODE"))
        env_set(&plan->env, "UV_LINK_MODE", "copy");
    return 0;
}
