#include "policy/agent_arguments.h"

#include <fnmatch.h>
#include <sys/stat.h>

#include "policy/agent_quirks.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/plan/locks.h"
#include "policy/plan/parts.h"

struct typed_path {
    const struct path_option *option;
    const char *value;
    const char **word; /* the argument that ends with the value */
    const char *doubt; /* why the user may not have meant it as an option; or null */
};
struct typed_paths VEC(struct typed_path);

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

/* Whether the word before this one may be an option that takes this one as its value. */
static bool may_be_a_value(const struct agent *agent, const struct strings *argv, size_t at)
{
    const char *before = at ? argv->at[at - 1] : "";
    for (const char *const *flag = agent->flags; *flag; flag++)
        if (!fnmatch(*flag, before, 0))
            return false;
    return *before == '-' && !strpbrk(before, "= \n");
}

/* A script may pass a prompt that a sandbox wrote, so no single argument may grant anything. */
static const char *doubt_about(const struct agent *agent, const struct strings *argv, size_t at,
                               bool joined)
{
    if (joined)
        return "as one word it could be a prompt; put a space before the path";
    return may_be_a_value(agent, argv, at)
               ? strf("it could be the value of %s; put it first", argv->at[at - 1])
               : NULL;
}

static struct typed_paths typed_paths(const struct agent *agent, const struct strings *argv)
{
    struct typed_paths paths = {0};
    if (!agent->path_options || (agent->wrapping && arguments_start_with(argv, agent->wrapping)))
        return paths;
    for (size_t i = 0; i < argv->count && !str_eq(argv->at[i], "--"); i++) {
        for (const struct path_option *option = agent->path_options; option->name; option++) {
            size_t start = i;
            const char *value = option_value(argv, &i, option->letter, option->name);
            if (!value)
                continue;
            const char *doubt = doubt_about(agent, argv, start, i == start);
            vec_push(&paths, {option, value, &argv->at[i], doubt});
            while (option->several && !doubt && i + 1 < argv->count && *argv->at[i + 1] != '-') {
                i++;
                vec_push(&paths, {option, argv->at[i], .word = &argv->at[i]});
            }
            /* If the option was only a value, the next word may be the real "--". */
            if (doubt)
                i = start;
            break;
        }
    }
    return paths;
}

/* The folder in which the agent will work; null if an option in doubt names it. */
static const char *working_folder(const struct typed_paths *paths, const char *cwd)
{
    const char *folder = cwd;
    vec_each (path, paths)
        if (path->option->use == PATH_WORKSPACE)
            folder = path->doubt ? NULL : path_join(cwd, path->value);
    return folder;
}

/* Stricter than links_resolve, which follows a symlink that stays in its workspace: such a one
 * could still make another file of a read-only workspace writable, or change where a later ".."
 * leads. */
static const char *planted_link(const struct links *links, const struct resolved *real)
{
    vec_each (link, &real->links)
        if (links_writable_root(&(struct links){.workspaces = links->workspaces},
                                path_parent(link->path)))
            return link->path;
    return real->suspect;
}

int typed_workspace_enter(const struct agent *agent, struct strings *argv, struct host *host)
{
    struct typed_paths paths = typed_paths(agent, argv);
    const char *folder = working_folder(&paths, host->cwd);
    if (!folder || folder == host->cwd)
        return 0;
    struct links links = {0};
    if (links_load(&links, host) < 0)
        return -1;
    struct resolved real = links_resolve(&links, folder);
    bool in_project = !folder_objection(&(struct plan){.host = host}, host->cwd);
    if (!S_ISDIR(real.mode) || (in_project && path_within(real.path, host->cwd)))
        return 0;
    const char *link = planted_link(&links, &real);
    if (link)
        return fail("a sandbox may have made the symlink %s, which leads to %s; if you mean to "
                    "work there, give that path",
                    link, real.path);

    vec_each (path, &paths) {
        enum path_use use = path->option->use;
        if (use != PATH_FOLDER && !path->doubt)
            *path->word = use == PATH_WORKSPACE ? real.path : path_join(host->cwd, path->value);
    }
    host->cwd = real.path;
    return 0;
}

/* Why the path cannot be granted, or null. */
static const char *refusal(const struct plan *plan, const struct resolved *real, enum key key)
{
    const char *lock = plan->config->locked_at[key];
    const char *link = planted_link(plan->links, real);
    if (link)
        return strf("a sandbox may have made the symlink %s; if you mean %s, give that path", link,
                    real->path);
    if (lock)
        return strf("%s is locked at %s", config_key_name(key), lock);
    if ((lock = plan_lock_against(plan, real->path, key == KEY_ALLOW_WRITE)))
        return lock;

    const struct agent *owner = folder_agent(plan, real->path);
    static const enum key state_keys[] = {KEY_AGENT_STATE, KEY_CREDENTIALS};
    array_each (guard, state_keys)
        if (owner && (lock = plan->config->locked_at[*guard]))
            return strf("it is part of %s's state, and %s is locked at %s", owner->name,
                        config_key_name(*guard), lock);

    /* An argument does not open a folder that gives away the host; only a configuration line does.
     */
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

static void grant(struct plan *plan, const struct typed_path *typed, const char *path)
{
    const struct path_option *option = typed->option;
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
        if (!real.suspect && !typed->doubt)
            plan_add_links(plan, &real, option->name);
        return;
    }

    enum key key = writes ? KEY_ALLOW_WRITE : KEY_ALLOW_READ;
    const char *reason = refusal(plan, &real, key);
    reason = reason ? reason : typed->doubt;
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
        vec_each (path, &paths) {
            const char *base = use == PATH_FOLDER ? folder : plan->cwd;
            /* If the run starts elsewhere, a relative path is not the one that the user meant. */
            bool known = base && str_eq(plan->cwd, plan->host->cwd);
            if (path->option->use == use && *path->value && (*path->value == '/' || known))
                grant(plan, path, path_join(known ? base : "/", path->value));
        }
}
