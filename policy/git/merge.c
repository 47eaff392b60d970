#include "policy/git/merge.h"

#include "policy/git/config.h"
#include "policy/git/edit.h"
#include "policy/git/risk.h"

enum { CHANGES_MAX = 1000, VALUES_MAX = 1000, SHOWN_MAX = 200 };

static const char *const *const url_keys =
    LIST("remote.*.url", "remote.*.pushurl", "submodule.*.url");
static const char *const *const remote_keys =
    LIST("branch.*.remote", "branch.*.pushremote", "remote.pushdefault");

bool git_text_eq(struct git_text a, struct git_text b)
{
    return a.size == b.size && (!a.size || !memcmp(a.at, b.at, a.size));
}

const char *git_change_text(const struct git_change *change)
{
    if (!change->after.count)
        return strf("unset %.*s", SHOWN_MAX, change->key);
    const char *value = change->after.at[change->after.count - 1];
    vec_each (other, &change->after)
        if (!strings_has(&change->before, *other))
            value = *other;
    const char *authority = value ? strstr(value, "://") : NULL;
    size_t user = authority ? strcspn(authority + 3, "@/") : 0;
    if (authority && authority[3 + user] == '@' && str_after(value, "http"))
        value = strf("%.*s://***%s", (int)(authority - value), value, authority + 3 + user);
    return strf("%.*s = %.*s", SHOWN_MAX, change->key, SHOWN_MAX, value ? value : "true");
}

static int by_key(const void *a, const void *b)
{
    return strcmp(((const struct git_change *)a)->key, ((const struct git_change *)b)->key);
}

static int find_changes(struct git_merge *merge, const struct git_table *host)
{
    struct git_table base = {0}, copy = {0};
    if (git_table_parse(&base, "the host's config", merge->base) < 0 ||
        git_table_parse(&copy, "the sandbox's copy", merge->copy) < 0)
        return -1;
    struct strings keys = {0};
    vec_each (setting, &copy)
        vec_push(&keys, setting->key);
    vec_each (setting, &base)
        if (!git_table_values(&copy, setting->key).count)
            vec_push(&keys, setting->key);
    vec_each (key, &keys) {
        struct git_change change = {*key, git_table_values(&base, *key),
                                    .after = git_table_values(&copy, *key)};
        struct strings now = git_table_values(host, *key);
        if (git_values_eq(change.before, change.after) || git_values_eq(now, change.after))
            continue;
        if (merge->changes.count == CHANGES_MAX || change.after.count > VALUES_MAX)
            return fail("more than %d settings changed at once", CHANGES_MAX);
        change.overruled = !git_values_eq(now, change.before);
        vec_push(&merge->changes, change);
    }
    vec_sort(&merge->changes, by_key);
    return 0;
}

static const char *judge_value(const struct git_merge *merge, const char *key, const char *value)
{
    enum git_risk risk = git_setting_risk(key, value);
    if ((git_key_in(key, url_keys) || git_key_in(key, remote_keys)) && git_url_is_own_ssh(value))
        return "it leads back to this machine";
    if (risk == GIT_HARMLESS)
        return NULL;
    if (risk == GIT_UNSAFE || !git_key_in(key, url_keys))
        return "it is not known to be harmless";
    /* A push runs the hooks of the repository that it goes to. */
    const char *path = str_after(value, "file://") ? value + strlen("file://") : value;
    return merge->trusts_path(path, merge->context)
               ? NULL
               : "that path is not a repository, or a sandbox can write it";
}

/* With extensions.worktreeConfig, core.bare and core.worktree would hold for every worktree. */
static bool places_work_tree(const struct git_table *host)
{
    struct strings bare = git_table_values(host, "core.bare");
    vec_each (value, &bare)
        if (!*value || git_value_true(*value))
            return true;
    return git_table_values(host, "core.worktree").count > 0;
}

static bool follows_other_branch(const struct git_change *change)
{
    if (!change->after.count || !git_key_matches(change->key, "branch.*.merge"))
        return false;
    const char *own = strf("refs/heads/%s", git_key_split(change->key).subsection);
    return change->after.count > 1 || !str_eq(change->after.at[0], own);
}

static bool has_filter(const struct git_table *host, const char *key)
{
    const char *name = git_key_split(key).subsection;
    return git_table_values(host, strf("filter.%s.clean", name)).count ||
           git_table_values(host, strf("filter.%s.process", name)).count;
}

static const char *judge(const struct git_merge *merge, const struct git_table *host,
                         const struct git_change *change)
{
    if (change->overruled)
        return "the host changed it too";
    if (str_eq(change->key, "extensions.worktreeconfig") &&
        (change->before.count || places_work_tree(host)))
        return "it would change the settings of the host's worktrees";
    if (merge->per_worktree && git_key_concerns_remote(change->key))
        return "it would override the repository's remotes";
    if (merge->pushes_upstream && follows_other_branch(change))
        return "your push.default would send the next push to that branch";
    if (!change->after.count && git_key_matches(change->key, "filter.*.required") &&
        has_filter(host, change->key))
        return "the host still has that filter";
    /* Removing a remote, a branch or a submodule takes its whole section. */
    if (!change->after.count &&
        git_key_in(change->key, LIST("remote.*.*", "branch.*.*", "submodule.*.*")))
        return NULL;
    vec_each (value, &change->before)
        if (!git_key_in(change->key, url_keys) && !strings_has(&change->after, *value) &&
            git_setting_risk(change->key, *value) != GIT_HARMLESS)
            return "it is not known to be harmless";
    vec_each (value, &change->after) {
        const char *refusal = judge_value(merge, change->key, *value);
        if (refusal && !strings_has(&change->before, *value))
            return refusal;
    }
    return NULL;
}

/* What the host will have for a key, as the changes are judged so far. */
static struct strings merged_values(const struct git_merge *merge, const struct git_table *host,
                                    const char *key)
{
    const struct git_change *change =
        vec_search(&merge->changes, &(struct git_change){.key = key}, by_key);
    return change && !change->refusal ? change->after : git_table_values(host, key);
}

/* Git takes the name of a remote that has no address for a path in the work tree. */
static bool has_address(const struct git_merge *merge, const struct git_table *host,
                        const char *name)
{
    return merged_values(merge, host, strf("remote.%s.url", name)).count > 0;
}

static bool lacks_remote(const struct git_merge *merge, const struct git_table *host,
                         const struct git_change *change)
{
    if (change->after.count && git_key_matches(change->key, "remote.*.*"))
        return !has_address(merge, host, git_key_split(change->key).subsection);
    if (git_key_in(change->key, remote_keys))
        vec_each (name, &change->after)
            if (!str_eq(*name, ".") && !git_url_is_network(*name) &&
                !has_address(merge, host, *name))
                return true;
    return false;
}

/* Whether the change removes a remote's URL while another setting still names that remote. */
static bool orphans_remote(const struct git_merge *merge, const struct git_table *host,
                           const struct git_change *change)
{
    if (change->after.count || !git_key_matches(change->key, "remote.*.url"))
        return false;
    ARENA_SCOPE;
    const char *name = git_key_split(change->key).subsection, *section = strf("remote.%s.", name);
    vec_each (setting, host) {
        const char *own = str_after(setting->key, section);
        if (!own && !git_key_in(setting->key, remote_keys) &&
            !str_eq(setting->key, "extensions.partialclone"))
            continue;
        struct strings values = merged_values(merge, host, setting->key);
        if (own ? values.count && !strchr(own, '.') : strings_has(&values, name))
            return true;
    }
    return false;
}

bool git_change_redirects(const struct git_change *change)
{
    return git_key_in(change->key,
                      LIST("remote.*.pushurl", "branch.*.pushremote", "remote.pushdefault")) ||
           (change->before.count && git_key_matches(change->key, "remote.*.url")) ||
           (change->before.count && change->after.count &&
            git_key_matches(change->key, "branch.*.remote")) ||
           (change->before.count && follows_other_branch(change));
}

int git_merge(struct git_merge *merge)
{
    struct git_table host = {0}, carried = {0}, kept = {0};
    merge->changes = (struct git_changes){0};
    if (git_table_parse(&host, "the host's config", merge->host) < 0 ||
        find_changes(merge, &host) < 0)
        return -1;
    vec_each (change, &merge->changes)
        change->refusal = judge(merge, &host, change);
    vec_each (change, &merge->changes)
        if (!change->refusal && lacks_remote(merge, &host, change))
            change->refusal = "the host has no such remote";
    vec_each (change, &merge->changes) {
        if (!change->refusal && orphans_remote(merge, &host, change))
            change->refusal = "other settings still use that remote";
        if (!change->overruled)
            vec_push(change->refusal ? &kept : &carried, {change->key, change->after});
    }
    if (git_edit(merge->host, &carried, &merge->new_host) < 0)
        return -1;
    if (git_edit(merge->new_host, &kept, &merge->new_copy) < 0)
        vec_each (change, &merge->changes)
            change->overruled = change->refusal != NULL;
    return 0;
}
