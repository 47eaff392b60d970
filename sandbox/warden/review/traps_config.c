/* The traps in a repository's config. */
#include <errno.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/git/config.h"
#include "policy/git/layout.h"
#include "policy/git/risk.h"
#include "sandbox/warden/review/traps.h"

static const char *const *const partial_clone_keys =
    LIST("remote.*.promisor", "remote.*.partialclonefilter");

/* A partial clone fetches during `git status`, and a local remote would serve that under its own
 * config. A remote without a URL is taken for a path. */
static bool fetches_locally(const struct git_config *config, const char *key)
{
    if (!git_key_in(key, partial_clone_keys))
        return false;
    bool has_url = false;
    vec_each (entry, &config->entries) {
        if (!git_key_matches(entry->key, "remote.*.url"))
            continue;
        if (!git_url_is_network(entry->value))
            return true;
        has_url =
            has_url || str_eq(git_key_split(entry->key).subsection, git_key_split(key).subsection);
    }
    return !has_url;
}

static bool armed(const struct scan *scan, const char *git_dir, const struct git_config *config,
                  const struct git_entry *entry)
{
    if (git_setting_risk(entry->key, entry->value) == GIT_UNSAFE)
        return true;
    if (!str_eq(entry->key, "core.worktree"))
        return fetches_locally(config, entry->key);
    const char *tree = resolve_from(git_dir, entry->value).path;
    return !tree || !path_within_any(tree, &scan->scope->roots);
}

/* A setting that a carry would refuse or report must not get in through an included file. */
static bool overrides(const struct git_entry *entry)
{
    return git_setting_risk(entry->key, entry->value) != GIT_HARMLESS ||
           git_key_concerns_remote(entry->key);
}

bool trap_may_be_setting(const char *path, const struct git_entry *entry)
{
    if (!str_eq(path_name(path), "config"))
        return overrides(entry);
    return git_setting_risk(entry->key, entry->value) == GIT_UNSAFE ||
           str_eq(entry->key, "core.worktree") || git_key_in(entry->key, partial_clone_keys);
}

/* Each file once, so that includes which name each other cannot multiply. */
static bool is_new_include(struct scan *scan, const char *git_dir, const char *from,
                           const char *name)
{
    const char *path = resolve_from(path_parent(from), name).path;
    return !path || seen_add(&scan->seen, strf("include %s\n%s", git_dir, path));
}

/* `included` is for a file that a guarded config includes. Unlike policy/git/includes.c, this
 * follows only trusted includes and symlinks: a new one is itself a trap, and its target is never
 * opened. */
static void examine_config(struct scan *scan, const char *git_dir, const char *folder,
                           const char *name, bool included, struct git_config *in_force, int depth)
{
    const char *path = trap_past_links(scan, folder, name, "git config that is a symlink");
    size_t size = 0;
    const char *text = path ? read_file_exact(AT_FDCWD, path, GIT_CONFIG_MAX, &size) : NULL;
    if (!path || (!text && (errno == ENOENT || errno == ENOTDIR)))
        return;
    struct git_config config = {0};
    bool guarded = trap_is_guarded(scan, path);
    if (!text || git_config_parse(&config, path, text, size) < 0) {
        const char *stamp = inspect(path).stamp;
        if (!stamp || trap_add(scan, path, "git config that cannot be read", stamp))
            return;
    }

    struct strings keys = {0};
    struct buffer defused = {0};
    size_t copied = 0;
    vec_each (entry, &config.entries) {
        if (!guarded && (armed(scan, git_dir, &config, entry) || (included && overrides(entry))) &&
            trap_is_new(scan, path,
                        strf("%s\n%s", entry->key, git_entry_line(entry->key, entry->value)))) {
            if (keys.count < 3)
                strings_add_once(&keys, entry->key);
            buffer_addf(&defused, "%.*s\n", (int)(entry->start - copied), text + copied);
            copied = entry->end;
            continue;
        }
        vec_push(&in_force->entries, *entry);
        if (git_entry_includes(entry) && depth < GIT_INCLUDE_DEPTH_MAX && !guarded &&
            is_new_include(scan, git_dir, path, entry->value))
            examine_config(scan, git_dir, path_parent(path), entry->value, false,
                           &(struct git_config){0}, depth + 1);
    }
    if (keys.count)
        vec_push(&scan->traps,
                 (struct trap){path, strf(TRAP_SETTINGS "%s", strings_join(&keys, ", ")),
                               .defused = strf("%s%s", defused.at, text + copied)});
}

void traps_in_include(struct scan *scan, const char *path)
{
    examine_config(scan, "/", "/", path, true, &(struct git_config){0}, 0);
}

void traps_in_config(struct scan *scan, const char *git_dir, const char *common_dir,
                     struct git_config *config)
{
    examine_config(scan, common_dir, common_dir, "config", false, config, 0);
    if (file_exists(AT_FDCWD, path_join(git_dir, "config.worktree")))
        examine_config(scan, git_dir, git_dir, "config.worktree", false, config, 0);
}
