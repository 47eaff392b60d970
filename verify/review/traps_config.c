/* What counts as armed in a repository's config. */
#include <errno.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/git/config.h"
#include "policy/git/layout.h"
#include "policy/git/risk.h"
#include "verify/review/traps.h"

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

/* A change to a shadowed config is nearly always the user's own, and cannot be told from one that
 * slipped in. So only what `git status` or `git commit` would run is taken out, and only at the
 * end; the rest is reported. */
static bool runs_unasked(const struct git_entry *entry)
{
    static const char *const keys[] = {
        "core.fsmonitor",
        "core.hookspath",
        "core.worktree",
        "core.editor",
        "core.pager",
        "pager.*",
        "include.path",
        "includeif.*.path",
        "hook.*.command",
        "filter.*.*",
        "diff.external",
        "diff.*.command",
        "diff.*.textconv",
        "gpg.program",
        "gpg.*.program",
        "gpg.*.defaultkeycommand",
        "trailer.*.cmd",
        "trailer.*.command",
        "interactive.difffilter",
        "core.alternaterefscommand",
        "gc.recentobjectshook",
        "extensions.partialclone",
        "remote.*.promisor",
        "remote.*.partialclonefilter",
    };
    struct strings everyday =
        strings_from(LIST("true", "false", "vi", "vim", "nvim", "nano", "emacs", "code --wait",
                          "less", "more", "cat", "delta"));
    bool viewer = str_eq(entry->key, "core.editor") || str_eq(entry->key, "core.pager") ||
                  str_after(entry->key, "pager.");
    if (viewer && strings_has(&everyday, entry->value))
        return false;
    array_each (key, keys)
        if (git_key_matches(entry->key, *key))
            return true;
    return false;
}

static bool armed(const struct scan *scan, const char *git_dir, const struct git_config *config,
                  const struct git_entry *entry)
{
    if (git_setting_risk(entry->key, entry->value) == GIT_UNSAFE)
        return true;
    if (!str_eq(entry->key, "core.worktree"))
        return fetches_locally(config, entry->key);
    const char *tree = look_route(git_dir, entry->value).path;
    return !tree || !look_within(tree, &scan->scope->roots);
}

/* What would not be carried into a repository's guarded config, or not without a word, must not get
 * in through a file on top of it. Git itself moves core.bare and core.worktree to config.worktree.
 */
static bool overrides(const struct git_config *guarded, const struct git_entry *entry)
{
    return (git_setting_risk(entry->key, entry->value) != GIT_HARMLESS ||
            git_key_concerns_remote(entry->key)) &&
           !(entry->value && str_eq(git_config_get(guarded, entry->key), entry->value));
}

/* Codex writes this into each worktree that it makes. */
static bool names_own_tree(const char *git_dir, const struct git_entry *entry)
{
    return str_eq(entry->key, "core.worktree") && entry->value &&
           !str_eq(git_common_dir_of(git_dir), git_dir) &&
           str_eq(entry->value, git_named_work_tree(git_dir));
}

bool trap_may_be_setting(const char *path, const struct git_entry *entry)
{
    if (!str_eq(path_name(path), "config"))
        return overrides(&(struct git_config){0}, entry);
    return git_setting_risk(entry->key, entry->value) == GIT_UNSAFE ||
           str_eq(entry->key, "core.worktree") || git_key_in(entry->key, partial_clone_keys);
}

/* guarded is null but for a file that is read on top of a guarded config. */
static void examine_config(struct scan *scan, const char *git_dir, const char *folder,
                           const char *name, const struct git_config *guarded,
                           struct git_config *in_force, int depth)
{
    const char *path = trap_past_links(scan, folder, name, "git config that is a symlink");
    size_t size = 0;
    const char *text = path ? read_file_exact(AT_FDCWD, path, GIT_CONFIG_MAX, &size) : NULL;
    if (!path || (!text && (errno == ENOENT || errno == ENOTDIR)))
        return;
    struct git_config config = {0};
    bool shadowed = strings_has(&scan->scope->shadowed, path);
    if (!text || git_config_parse(&config, path, text, size) < 0) {
        const char *stamp = look(path).stamp;
        /* Git stops at the user's typing error too, but it has no limit on size. */
        bool suspect = !shadowed || (!text && !scan->running);
        if (!stamp || (suspect && trap_add(scan, path, "git config that cannot be read", stamp)))
            return;
    }

    struct strings keys = {0};
    struct buffer defused = {0};
    size_t copied = 0;
    vec_each (entry, &config.entries) {
        if ((!shadowed || (!scan->running && runs_unasked(entry))) &&
            (armed(scan, git_dir, &config, entry) ||
             (guarded && overrides(guarded, entry) && !names_own_tree(git_dir, entry))) &&
            trap_is_new(scan, path,
                        strf("%s\n%s", entry->key, git_entry_line(entry->key, entry->value)))) {
            if (keys.count < 3)
                strings_add_once(&keys, entry->key);
            buffer_addf(&defused, "%.*s\n", (int)(entry->start - copied), text + copied);
            copied = entry->end;
            continue;
        }
        vec_push(&in_force->entries, *entry);
        if (git_entry_includes(entry) && depth < GIT_INCLUDE_DEPTH_MAX && !shadowed)
            examine_config(scan, git_dir, path_parent(path), entry->value, NULL,
                           &(struct git_config){0}, depth + 1);
    }
    if (keys.count)
        vec_push(&scan->traps,
                 (struct trap){path, strf(TRAP_SETTINGS "%s", strings_join(&keys, ", ")),
                               .defused = strf("%s%s", defused.at, text + copied)});
}

void traps_in_include(struct scan *scan, const char *path)
{
    examine_config(scan, "/", "/", path, &(struct git_config){0}, &(struct git_config){0}, 0);
}

void traps_in_config(struct scan *scan, const char *git_dir, const char *common_dir,
                     struct git_config *config)
{
    examine_config(scan, common_dir, common_dir, "config", NULL, config, 0);
    if (!file_exists(AT_FDCWD, path_join(git_dir, "config.worktree")))
        return;
    struct git_config shared = *config;
    bool guarded = strings_has(&scan->scope->shadowed, look_route(common_dir, "config").path);
    examine_config(scan, git_dir, git_dir, "config.worktree", guarded ? &shared : NULL, config, 0);
}
