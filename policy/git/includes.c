#include "policy/git/includes.h"

#include <errno.h>
#include <fnmatch.h>
#include <pwd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/git/layout.h"
#include "policy/git/plan.h"
#include "policy/links.h"

enum { INCLUDES_MAX = 256 };

const char *git_setting_path(const struct plan *plan, const char *value, const char *folder)
{
    if (*value != '~')
        return path_join(folder, value);
    size_t length = strcspn(value, "/");
    const struct passwd *other = length > 1 ? getpwnam(str_slice(value + 1, length - 1)) : NULL;
    return strf("%s%s", other ? other->pw_dir : plan->host->home_given, value + length);
}

const char *git_user_file(const struct plan *plan, const char *name)
{
    const char *folder = env_get(&plan->host->env, "XDG_CONFIG_HOME");
    if (!folder || *folder != '/')
        folder = path_join(plan->host->home, ".config");
    return strf("%s/git/%s", folder, name);
}

void git_pin_links(struct plan *plan, const struct resolved *real)
{
    vec_each (link, &real->links)
        if (plan_writes(plan, link->path))
            plan_add(plan, (struct mount){.kind = MOUNT_PIN, .path = link->path, .why = "git"});
}

void git_guard_config(struct plan *plan, const char *path)
{
    struct resolved real = links_resolve(plan->links, path);
    git_pin_links(plan, &real);
    if (!plan_writes(plan, real.path))
        return;
    strings_add_once(&plan->git->includes, real.path);
    if (real.exists)
        plan_guard(plan, MOUNT_PROTECT, real.path, "git configuration");
}

static struct git_source *load(struct plan *plan, const char *path, const char *writable_root,
                               int depth, int *budget)
{
    struct git_source *source = arena_alloc(sizeof *source);
    source->path = path;
    source->text = git_read_file(path, &source->size);
    if (!source->text && (errno == ENOENT || errno == ENOTDIR || str_eq(path, "/dev/null")))
        return source;
    if (!source->text || git_config_parse(&source->config, path, source->text, source->size) < 0) {
        if (errno == EFBIG)
            return NULL;
        if (errno == EACCES && plan_writes(plan, links_resolve(plan->links, path).path)) {
            git_fail_closed(path);
            return NULL;
        }
        source->problem = strf("%s", failure());
    }
    struct resolved real = links_resolve(plan->links, path);
    source->writable_root =
        writable_root ? writable_root
                      : links_writable_root(plan->links, real.suspect ? real.suspect : real.path);

    source->included = arena_alloc((source->config.entries.count + 1) * sizeof *source->included);
    for (size_t i = 0; i < source->config.entries.count && depth < GIT_INCLUDE_DEPTH_MAX; i++) {
        const struct git_entry *entry = &source->config.entries.at[i];
        if (!git_entry_includes(entry))
            continue;
        if (--*budget < 0) {
            failure_set("%s leads to more than %d included files; remove some", path, INCLUDES_MAX);
            return NULL;
        }
        const char *target = git_setting_path(plan, entry->value, path_parent(path));
        source->included[i] = load(plan, target, source->writable_root, depth + 1, budget);
        if (!source->included[i])
            return NULL;
        git_guard_config(plan, target);
    }
    return source;
}

struct git_source *git_source_load(struct plan *plan, const char *path)
{
    int budget = INCLUDES_MAX;
    return load(plan, path, NULL, 0, &budget);
}

int git_sources_of_user(struct plan *plan, struct git_sources *sources)
{
    const struct strings *env = &plan->host->env;
    const char *system = env_get(env, "GIT_CONFIG_SYSTEM");
    const char *global = env_get(env, "GIT_CONFIG_GLOBAL");
    const char *no_system = env_get(env, "GIT_CONFIG_NOSYSTEM");
    if (!system)
        system = "/etc/gitconfig";
    const char *const paths[] = {
        no_system && git_value_true(no_system) ? NULL : system,
        global ? NULL : git_user_file(plan, "config"),
        global ? global : path_join(plan->host->home, ".gitconfig"),
    };
    array_each (given, paths) {
        if (!*given || !**given || str_eq(*given, "/dev/null"))
            continue;
        const char *path = path_join(plan->host->cwd, *given);
        struct git_source *source = git_source_load(plan, path);
        if (!source)
            return -1;
        git_guard_config(plan, path);
        vec_push(sources, source);
    }
    return 0;
}

const char *git_source_condition(const struct git_source *source, const char *key)
{
    const char *condition = git_key_split(key).subsection;
    const char *colon = condition ? strchr(condition, ':') : NULL;
    if (!colon || !str_after(condition, "gitdir") || !str_after(colon, ":./"))
        return condition;
    AUTO_FREE char *real = realpath(source->path, NULL);
    return strf("%.*s:%s%s", (int)(colon - condition), condition,
                path_parent(real ? real : source->path), colon + 2);
}

bool git_source_includes(const struct plan *plan, const struct git_source *source, const char *key,
                         const char *git_dir)
{
    const char *condition = git_source_condition(source, key);
    if (!condition)
        return true;
    const char *exact = str_after(condition, "gitdir:"),
               *folded = str_after(condition, "gitdir/i:");
    const char *pattern = exact ? exact : folded;
    if (!git_dir || !pattern)
        return git_dir != NULL;
    if (str_after(pattern, "~/"))
        pattern = path_join(plan->host->home, pattern + 2);
    pattern =
        strf("%s%s%s", *pattern == '/' ? "" : "**/", pattern, str_ends(pattern, "/") ? "**" : "");
    return git_pattern_matches(pattern, git_dir, folded ? FNM_CASEFOLD : 0);
}

void git_source_flatten(const struct plan *plan, const struct git_source *source,
                        const char *git_dir, struct git_config *config)
{
    for (size_t i = 0; i < source->config.entries.count; i++) {
        const struct git_entry *entry = &source->config.entries.at[i];
        if (!source->included[i])
            vec_push(&config->entries, *entry);
        else if (git_source_includes(plan, source, entry->key, git_dir))
            git_source_flatten(plan, source->included[i], git_dir, config);
    }
}
