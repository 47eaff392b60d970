#include "policy/agent_arguments.h"

#include <sys/stat.h>

#include "policy/agent_quirks.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/plan/locks.h"
#include "policy/plan/parts.h"

const char *option_value(const struct strings *argv, size_t *at, const char *letter,
                         const char *name)
{
    const char *word = argv->at[*at];
    if (str_eq(word, letter) || str_eq(word, name))
        return *at + 1 < argv->count ? argv->at[++*at] : NULL;
    const char *rest = str_after(word, name);
    if (rest)
        return str_after(rest, "=");
    rest = letter ? str_after(word, letter) : NULL;
    return rest ? rest + (*rest == '=') : NULL;
}

bool arguments_start_with(const struct strings *argv, const char *const *commands)
{
    for (; *commands; commands++) {
        struct strings words = str_split(*commands, " ");
        size_t same = 0;
        while (same < words.count && same < argv->count && str_eq(words.at[same], argv->at[same]))
            same++;
        if (same == words.count)
            return true;
    }
    return false;
}

struct typed_paths typed_paths(const struct agent *agent, const struct strings *argv)
{
    struct typed_paths paths = {0};
    for (size_t i = 0; i < argv->count && !str_eq(argv->at[i], "--"); i++) {
        for (const struct path_option *option = agent->path_options; option && option->name;
             option++) {
            const char *value = option_value(argv, &i, option->letter, option->name);
            if (!value)
                continue;
            bool separate = value == argv->at[i];
            vec_push(&paths, {option, value, &argv->at[i]});
            while (option->several && separate && i + 1 < argv->count && *argv->at[i + 1] != '-') {
                i++;
                vec_push(&paths, {option, argv->at[i], &argv->at[i]});
            }
            break;
        }
    }
    return paths;
}

/* The folder in which the agent will work. */
static const char *working_folder(const struct typed_paths *paths, const char *cwd)
{
    const char *folder = cwd;
    vec_each (path, paths)
        if (path->option->use == PATH_WORKSPACE)
            folder = path_join(cwd, path->value);
    return folder;
}

int typed_workspace_enter(const struct agent *agent, struct strings *argv, struct host *host)
{
    struct typed_paths paths = typed_paths(agent, argv);
    const char *folder = working_folder(&paths, host->cwd);
    if (folder == host->cwd)
        return 0;
    struct links links = {0};
    if (links_load(&links, host) < 0)
        return -1;
    struct resolved real = links_resolve(&links, folder);
    if (real.suspect)
        return fail("a sandbox may have made the symlink %s, which leads to %s; if you mean to "
                    "work there, give that path",
                    real.suspect, real.path);
    bool in_project = !folder_objection(&(struct plan){.host = host}, host->cwd);
    if (!S_ISDIR(real.mode) || (in_project && path_within(real.path, host->cwd)))
        return 0;

    vec_each (path, &paths) {
        enum path_use use = path->option->use;
        if (use != PATH_FOLDER)
            *path->word =
                strf("%.*s%s", (int)(path->value - *path->word), *path->word,
                     use == PATH_WORKSPACE ? real.path : path_join(host->cwd, path->value));
    }
    host->cwd = real.path;
    return 0;
}

/* Why the path cannot be granted, or null. */
static const char *refusal(const struct plan *plan, const struct resolved *real, enum key key)
{
    const char *lock = plan->config->locked_at[key];
    if (real->suspect)
        return strf("a sandbox may have made the symlink %s; if you mean %s, give that path",
                    real->suspect, real->path);
    if (lock)
        return strf("%s is locked at %s", config_key_name(key), lock);
    if ((lock = plan_lock_against(plan, real->path, key == KEY_ALLOW_WRITE)))
        return lock;

    /* These are as good as the host, so they take a line in the configuration. */
    const struct agent *owner = folder_agent(plan, real->path);
    const char *objection = folder_objection(plan, real->path),
               *line = config_line(key, real->path);
    if (!objection && owner &&
        (key == KEY_ALLOW_WRITE || !S_ISREG(real->mode) || owner != plan->request.agent))
        objection = strf("is part of %s's state on the host", owner->name);
    if (objection && line && !folder_is_ours(plan, real->path))
        return strf("it %s; if you mean that, add: %s", objection, line);
    return objection ? strf("it %s", objection) : NULL;
}

static void add_setting(struct plan *plan, enum key key, struct setting setting)
{
    struct config *config = arena_alloc(sizeof *config);
    *config = *plan->config;
    config->of[key] = (struct settings){0};
    vec_each (earlier, &plan->config->of[key])
        vec_push(&config->of[key], *earlier);
    vec_push(&config->of[key], setting);
    plan->config = config;
}

static void grant(struct plan *plan, const struct path_option *option, const char *path)
{
    struct resolved real = links_resolve(plan->links, path);
    bool output = option->use == PATH_OUTPUT;
    bool writes = output || (option->use != PATH_READ && !plan->workspace_read_only);
    /* Anything else is a prompt, inline JSON, a stream, or a mistake that the agent reports. */
    bool fits = real.exists ? (S_ISREG(real.mode) && (output || option->use == PATH_READ)) ||
                                  (S_ISDIR(real.mode) && !output)
                            : output && is_folder(path_parent(real.path));
    if (!fits || str_after(path, "/dev/") || str_after(path, "/proc/"))
        return;
    bool shown = writes ? plan_writes(plan, real.path) && !plan->workspace_read_only
                        : str_eq(plan_host_path(plan, real.path), real.path);
    if (shown) {
        if (!real.suspect)
            plan_add_links(plan, &real, option->name);
        return;
    }

    enum key key = writes ? KEY_ALLOW_WRITE : KEY_ALLOW_READ;
    const char *reason = refusal(plan, &real, key);
    if (reason) {
        plan_notice(plan, "%s %s is not granted: %s", option->name, path_clean(path), reason);
        return;
    }
    struct setting setting = {real.path, option->name};
    const char *why = setting_why(key, &setting);
    add_setting(plan, key, setting);
    plan_add_links(plan, &real, why);
    plan_add(plan, (struct mount){writes ? MOUNT_WRITE : MOUNT_READ, real.path, .why = why,
                                  .content = output ? "" : NULL,
                                  .create = output ? CREATE_FILE : CREATE_NOTHING});
    /* An output file is a mount point, so no symlink can be planted in its place. */
    if (writes && !output)
        links_add_writable(plan->links, real.path, false);
}

void plan_typed_paths(struct plan *plan)
{
    const struct agent *agent = plan->request.agent;
    if (!plan->request.start_agent)
        return;
    const struct agent_hooks *hooks = agent_hooks(agent);
    plan->workspace_read_only |= hooks->asks_read_only && hooks->asks_read_only(plan);
    struct typed_paths paths = typed_paths(agent, &plan->request.argv);
    const char *folder = working_folder(&paths, plan->cwd);
    /* Folders first: what is writable decides which symlinks may be followed. */
    for (enum path_use use = PATH_WORKSPACE; use <= PATH_READ; use++)
        vec_each (path, &paths)
            /* If the run starts elsewhere, a relative path is not the one that the user meant. */
            if (path->option->use == use && *path->value &&
                (*path->value == '/' || str_eq(plan->cwd, plan->host->cwd)))
                grant(plan, path->option,
                      path_join(use == PATH_FOLDER ? folder : plan->cwd, path->value));
}
