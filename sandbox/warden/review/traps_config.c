/* The traps in a repository's config. */

#include "policy/base/path.h"
#include "policy/git/includes.h"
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

struct reading {
    struct scan *scan;
    const char *git_dir;
};

/* Takes the new traps out of a config's entries, and records them as one. */
static void remove_armed(const struct reading *reading, struct git_source *source, bool overriding)
{
    const struct git_config all = source->config;
    struct strings keys = {0};
    struct buffer defused = {0};
    size_t copied = 0;
    source->config = (struct git_config){0};
    vec_each (entry, &all.entries) {
        if (!(armed(reading->scan, reading->git_dir, &all, entry) ||
              (overriding && overrides(entry))) ||
            !trap_is_new(reading->scan, source->path,
                         strf("%s\n%s", entry->key, git_entry_line(entry->key, entry->value)))) {
            vec_push(&source->config.entries, *entry);
            continue;
        }
        if (keys.count < 3)
            strings_add_once(&keys, entry->key);
        buffer_addf(&defused, "%.*s\n", (int)(entry->start - copied), source->text + copied);
        copied = entry->end;
    }
    if (keys.count)
        vec_push(&reading->scan->traps,
                 (struct trap){source->path, strf(TRAP_SETTINGS "%s", strings_join(&keys, ", ")),
                               .defused = strf("%s%s", defused.at, source->text + copied)});
}

/* The file as disarming will leave it, or null if that takes it away. `overriding` is for one that
 * a guarded config includes. */
static struct git_source *open_config(const struct reading *reading, const char *path,
                                      bool overriding)
{
    const char *real = trap_past_links(reading->scan, "/", path, "git config that is a symlink");
    if (!real)
        return NULL;
    struct git_source *source = git_source_read(real, false);
    const char *stamp = source->problem ? inspect(real).stamp : NULL;
    if (stamp && trap_add(reading->scan, real, "git config that cannot be read", stamp))
        return NULL;
    if (!trap_is_guarded(reading->scan, real))
        remove_armed(reading, source, overriding);
    source->path = path;
    return source;
}

/* Only the includes from before the run are left by now: a new one is itself a trap, and its target
 * is never opened. Each file is read once, so that includes which name each other cannot multiply.
 */
static int open_include(void *context, const struct git_source *from, const char *value,
                        struct git_source **included)
{
    const struct reading *reading = context;
    const char *path = path_join(path_parent(from->path), value);
    const char *real = resolve_from("/", path).path, *includer = resolve_from("/", from->path).path;
    if (includer && !trap_is_guarded(reading->scan, includer) &&
        (!real || seen_add(&reading->scan->seen, strf("include %s\n%s", reading->git_dir, real))))
        *included = open_config(reading, path, false);
    return 0;
}

/* Of an included file only core.hooksPath counts, since git takes a repository's layout from the
 * config itself. A conditional include is left out: it may not hold, and would hide the real value.
 */
static void add_in_force(const struct git_source *source, bool top, struct git_config *in_force)
{
    for (size_t i = 0; source && i < source->config.entries.count; i++) {
        const struct git_entry *entry = &source->config.entries.at[i];
        if (top || str_eq(entry->key, "core.hookspath"))
            vec_push(&in_force->entries, *entry);
        if (str_eq(entry->key, "include.path"))
            add_in_force(source->included[i], false, in_force);
    }
}

static const struct git_source *examine_config(struct scan *scan, const char *git_dir,
                                               const char *name, bool overriding)
{
    struct reading reading = {scan, git_dir};
    struct git_source *source = open_config(&reading, path_join(git_dir, name), overriding);
    if (source)
        (void)git_follow_includes(source, open_include, &reading);
    return source;
}

void traps_in_include(struct scan *scan, const char *path)
{
    examine_config(scan, "/", path, true);
}

void traps_in_config(struct scan *scan, const char *git_dir, const char *common_dir,
                     struct git_config *config)
{
    add_in_force(examine_config(scan, common_dir, "config", false), true, config);
    add_in_force(examine_config(scan, git_dir, "config.worktree", false), true, config);
}
