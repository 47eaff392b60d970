/* What outlives a run in the home: the agent's own state, and the workspace's caches. */
#include <dirent.h>
#include <limits.h>
#include <sys/stat.h>

#include "policy/agent_arguments.h"
#include "policy/base/digest.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/credentials/plan.h"
#include "policy/plan/locks.h"
#include "policy/plan/parts.h"
#include "policy/state/plan.h"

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
        if (linked || agent_nests_state_in(path_name(*child)) ||
            str_eq(path_name(*child), "plugins"))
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
    bool part = state && (str_eq(parent, state) || agent_nests_state_in(path_name(parent)));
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

void plan_linked_files(struct plan *plan, const char *folder, const char *why)
{
    struct search search = {0};
    search_folder(&search, folder, 1, true);
    vec_each (link, &search.links)
        show_link(plan, NULL, *link, why);
}

static int resolve_state(struct plan *plan, const char *path, struct resolved *real)
{
    *real = links_resolve(plan->links, path);
    const char *objection = folder_objection(plan, real->path);
    if (real->suspect)
        return fail("a sandbox may have made the symlink %s, on the way to %s's state; make %s "
                    "lead straight to the state",
                    real->suspect, plan->request.agent->name, path);
    return objection ? fail("%s leads to %s, which %s", path, real->path, objection) : 0;
}

static int share_state(struct plan *plan, const char *path, const char *seed, const char *why)
{
    struct resolved real;
    if (resolve_state(plan, path, &real) < 0)
        return -1;
    plan_add_links(plan, &real, why);
    plan_add(plan, (struct mount){MOUNT_WRITE, real.path, .content = seed, .why = why,
                                  .create = seed ? CREATE_FILE : CREATE_FOLDER});
    links_add_writable(plan->links, real.path, true);

    struct strings links = find_links(real.path, 0);
    vec_each (link, &links)
        show_link(plan, real.path, *link, why);
    return 0;
}

/* The user's new links are noted now: after this run, their age would prove nothing. */
static void note_links(struct plan *plan, const struct resolved *state)
{
    struct strings links = S_ISDIR(state->mode) ? find_links(state->path, 0) : (struct strings){0};
    if (links.count)
        links_add_writable(plan->links, state->path, true);
    vec_each (link, &links)
        links_resolve(plan->links, *link);
}

static void hide_state(struct plan *plan, const char *path, const char *why)
{
    struct resolved real = links_resolve(plan->links, path);
    if (!real.exists || (plan->state && str_eq(real.path, plan->state->root)))
        return;
    /* Starting in it, or naming it in the configuration, is asking for it. */
    if (!str_eq(plan_mount_at(plan, real.path)->path, real.path))
        plan_guard(plan, MOUNT_HIDE, path, why);
    note_links(plan, &real);
}

/* Whether the command only manages the agent, and runs neither a model nor the project's code. */
static bool only_manages(const struct request *request)
{
    return request->start_agent &&
           arguments_start_with(&request->argv, request->agent->table->managing);
}

/* A variable must not open what the administrator's locks keep closed. */
static int refuse_locked_move(const struct plan *plan, const char *root)
{
    const struct agent *agent = plan->request.agent;
    const char *const *locked_at = plan->config->locked_at;
    const char *lock =
        locked_at[KEY_ALLOW_WRITE] ? locked_at[KEY_ALLOW_WRITE] : locked_at[KEY_ALLOW_READ];
    if (str_eq(root, links_resolve(plan->links, path_join(plan->home, agent->state_usual)).path))
        return 0;
    const char *against = plan_lock_against(plan, root, true);
    if (against)
        return fail("%s; unset $%s", against, agent->state_variable);
    vec_each (row, &plan->mounts)
        if (row->kind == MOUNT_HIDE && path_within(root, row->path))
            return fail("$%s names %s, which is hidden by %s; unset the variable",
                        agent->state_variable, root, row->why);
    if (lock && !plan_writes(plan, root))
        return fail("$%s names %s, but the paths that a sandbox may use are locked at %s; unset "
                    "the variable",
                    agent->state_variable, root, lock);
    return 0;
}

/* With shared state, the sandbox reads the host's own login files. */
static int refuse_outside(const struct plan *plan, const struct setting *shared,
                          const char *writable)
{
    const struct agent *agent = plan->request.agent;
    const char *why = setting_why(KEY_CREDENTIALS, config_last(plan->config, KEY_CREDENTIALS));
    if (!agent->table->providers)
        return fail("%s: where %s keeps its credentials is not known; under [agent %s], set "
                    "credentials = inside, and give each of its keys a `secret` line",
                    why, agent->name, agent->name);
    if (shared)
        return fail("%s cannot keep %s's login outside while %s shares its files; remove one of "
                    "the two lines",
                    why, agent->name, setting_why(KEY_AGENT_STATE, shared));
    if (writable)
        return fail("%s cannot keep %s's login outside while %s is writable here; start in another "
                    "folder, or remove the line that opens it",
                    why, agent->name, writable);
    return 0;
}

static int show_state(struct plan *plan, const char *why)
{
    const struct agent *agent = plan->request.agent;
    const struct setting *mode = config_last(plan->config, KEY_AGENT_STATE);
    bool moved = agent_state_is_moved(agent, plan->host);
    const char *folder = agent_state_folder(agent, plan->host);
    const char *path = moved ? folder : path_join(plan->home, agent->state->path);
    struct resolved real;
    if (resolve_state(plan, path, &real) < 0 || (moved && refuse_locked_move(plan, real.path) < 0))
        return -1;

    /* A private folder on top would look to git as if the project's files were gone. */
    bool in_reach = plan_writes(plan, real.path) && !plan->config->locked_at[KEY_AGENT_STATE];
    bool outside = credentials_stay_outside(plan->config);
    bool asked =
        (mode && str_eq(mode->value, "shared")) || (!outside && only_manages(&plan->request));
    if (outside && refuse_outside(plan, asked ? mode : NULL, in_reach ? path : NULL) < 0)
        return -1;
    /* A run with its credentials inside leaves them in backups and logs of the agent's, so one with
     * them outside has another store. */
    const char *store =
        strf("%s/agents/%s-%.12s", host_workspace_dir(plan->host, plan->workspace), agent->name,
             digest_text(strf("%s %d", real.path, moved && agent->state[1].path)));
    const char *const stores[] = {store, strf("%s-outside", store)};
    plan->state = arena_alloc(sizeof *plan->state);
    *plan->state = (struct state_plan){.shared = asked || in_reach,
                                       .root = real.path,
                                       .folder = path_within(folder, path),
                                       .store = links_resolve(plan->links, stores[outside]).path,
                                       .other_store = stores[!outside]};
    if (in_reach && !asked)
        plan_notice(plan, "%s is writable here, so %s is shared with every other project", path,
                    why);
    if (!plan->state->shared) {
        note_links(plan, &real);
        plan_add_links(plan, &real, why);
        state_plan_workspace(plan, why);
        return 0;
    }
    if (share_state(plan, path, NULL, why) < 0)
        return -1;
    for (const struct agent_state *file = agent->state + 1; file->path && !moved; file++)
        if (share_state(plan, path_join(plan->home, file->path), file->seed, why) < 0)
            return -1;
    state_plan_mirrors(plan);
    return 0;
}

int plan_agent_state(struct plan *plan)
{
    const struct agent *own = plan->request.agent;
    if (own && show_state(plan, strf("%s's state", own->name)) < 0)
        return -1;
    for (const struct agent *agent = agent_table(); agent->name; agent++) {
        const char *why = strf("%s's state", agent->name);
        bool moved = agent_state_is_moved(agent, plan->host);
        if (moved && agent != own)
            hide_state(plan, agent_state_folder(agent, plan->host), why);
        for (const struct agent_state *state = agent->state; state->path; state++)
            if (agent != own || moved || !plan->state->shared)
                hide_state(plan, path_join(plan->home, state->path), why);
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
