#include "policy/git/includes.h"

#include <errno.h>
#include <fnmatch.h>
#include <pwd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"

const char *git_setting_path(const struct plan *plan, const char *value, const char *folder)
{
    if (*value != '~')
        return path_join(folder, value);
    size_t length = strcspn(value, "/");
    const struct passwd *other = length > 1 ? getpwnam(str_slice(value + 1, length - 1)) : NULL;
    return strf("%s%s", other ? other->pw_dir : plan->host->home_given, value + length);
}

const char *user_config_file(const struct plan *plan, const char *program, const char *name)
{
    const char *folder = env_get(&plan->host->env, "XDG_CONFIG_HOME");
    if (!folder || *folder != '/')
        folder = path_join(plan->host->home, ".config");
    return strf("%s/%s/%s", folder, program, name);
}

struct git_source *git_source_read(const char *path, bool follow_links)
{
    struct git_source *source = arena_alloc(sizeof *source);
    source->path = path;
    source->text = follow_links ? git_read_file(path, &source->size)
                                : read_file_exact(AT_FDCWD, path, GIT_CONFIG_MAX, &source->size);
    bool missing =
        !source->text && (errno == ENOENT || errno == ENOTDIR || str_eq(path, "/dev/null"));
    if (!missing && (!source->text ||
                     git_config_parse(&source->config, path, source->text, source->size) < 0)) {
        source->error = errno;
        source->problem = strf("%s", failure());
    }
    return source;
}

static int follow_includes(struct git_source *source, git_include_opener *open_file, void *context,
                           int depth)
{
    source->included = arena_alloc((source->config.entries.count + 1) * sizeof *source->included);
    for (size_t i = 0; i < source->config.entries.count && depth < GIT_INCLUDE_DEPTH_MAX; i++) {
        const struct git_entry *entry = &source->config.entries.at[i];
        struct git_source **included = &source->included[i];
        if (git_entry_includes(entry) && open_file(context, source, entry->value, included) < 0)
            return -1;
        if (*included && follow_includes(*included, open_file, context, depth + 1) < 0)
            return -1;
    }
    return 0;
}

int git_follow_includes(struct git_source *source, git_include_opener *open_file, void *context)
{
    return follow_includes(source, open_file, context, 0);
}

const char *git_source_condition(const struct git_source *source, const char *key)
{
    const char *condition = git_key_split(key).subsection;
    const char *colon = condition ? strchr(condition, ':') : NULL;
    if (!colon || !str_after(condition, "gitdir") || !str_after(colon, ":./"))
        return condition;
    const char *real = canonical_path(source->path);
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
