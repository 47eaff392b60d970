#include "policy/plan/guarded.h"

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/plan/parts.h"

/* Each match is a mount, and the kernel allows a namespace 100,000. */
enum { RECURSIVE_MATCHES_MAX = 10000 };

static const enum key guard_keys[] = {KEY_HIDE, KEY_PROTECT};

/* ---- Where a setting applies ---- */

static void add_with_ancestors(const struct plan *plan, struct strings *folders, const char *path)
{
    if (folder_agent(plan, path))
        return;
    strings_add_once(folders, path);
    for (; !str_eq(path, "/"); path = path_parent(path))
        if (!folder_objection(plan, path))
            strings_add_once(folders, path);
}

static struct strings folders_for_relative(const struct plan *plan, bool locked)
{
    struct strings folders = strings_from(LIST(plan->workspace));
    strings_add_once(&folders, plan->cwd);
    /* Started in a subfolder, the rest of the repository is in view, with its own .env. */
    for (const char *above = path_parent(plan->workspace);
         plan_host_path(plan, above) && !folder_objection(plan, above); above = path_parent(above))
        strings_add_once(&folders, above);
    if (!locked)
        return folders;

    /* A locked guard applies more widely, or starting in a subfolder, or showing the project with
     * allow-read, would lift it. */
    add_with_ancestors(plan, &folders, plan->cwd);
    vec_each (row, &plan->mounts)
        if (mount_shows_host(row) && str_eq(row->source, row->path) && !mount_is_system(row))
            add_with_ancestors(plan, &folders, row->path);
    return folders;
}

/* A lock is checked against real paths, so it also needs the pattern without its symlinks. */
static void add_resolved(struct patterns *patterns, enum key key, const struct setting *setting)
{
    const char *value = setting->value, *wildcard = strpbrk(value, "*?[");
    const char *rest =
        wildcard ? memrchr(value, '/', (size_t)(wildcard - value)) : strchr(value, 0);
    const char *start = str_slice(value, (size_t)(rest - value)), *real = canonical_path(start);
    if (real && !str_eq(real, start))
        vec_push(patterns,
                 pattern_new(key, &(struct setting){strf(".%s", rest), setting->origin}, real));
}

static bool lies_in_another(const struct strings *folders, const char *path)
{
    vec_each (folder, folders)
        if (path_within(path, *folder) && !str_eq(path, *folder))
            return true;
    return false;
}

struct patterns guarded_patterns(const struct plan *plan, bool locked_only)
{
    struct patterns patterns = {0};
    array_each (key, guard_keys) {
        bool locked = plan->config->locked_at[*key];
        if (!plan->config->of[*key].count || (locked_only && !locked))
            continue;
        struct strings folders = folders_for_relative(plan, locked);
        vec_each (setting, &plan->config->of[*key]) {
            if (setting->value[0] == '/') {
                vec_push(&patterns, pattern_new(*key, setting, "/"));
                if (locked_only)
                    add_resolved(&patterns, *key, setting);
                continue;
            }
            vec_each (folder, &folders)
                if (!str_after(setting->value, "**/") || !lies_in_another(&folders, *folder))
                    vec_push(&patterns, pattern_new(*key, setting, *folder));
        }
    }
    return patterns;
}

const struct pattern *guarded_by(const struct plan *plan, const char *path)
{
    struct patterns patterns = guarded_patterns(plan, false);
    /* A row that lies deeper than the match wins. */
    size_t shown_from = strlen(plan_base_at(plan, path)->path);
    vec_each (pattern, &patterns)
        if (pattern_covers(pattern, path) >= shown_from)
            return pattern;
    return NULL;
}

/* ---- Mistakes that would let a guard lapse in silence ---- */

static int stop_at_match(struct pattern_walk *walk, const struct pattern *pattern, const char *path)
{
    (void)pattern;
    walk->context = (void *)path;
    return -1;
}

bool guarded_finds_any(const struct plan *plan, enum key key, const struct setting *setting)
{
    struct patterns one = {0};
    vec_push(&one, pattern_new(key, setting, plan->workspace));
    struct pattern_walk walk = {plan, .match = stop_at_match};
    return patterns_walk(&walk, &one, "/") < 0 && walk.context;
}

static bool is_a_list(const char *folder, const char *value)
{
    struct strings words = str_split(value, ",;: \t");
    if (words.count < 2 || file_exists(AT_FDCWD, path_join(folder, value)))
        return false;
    vec_each (word, &words)
        if (file_exists(AT_FDCWD, path_join(folder, *word)))
            return true;
    return false;
}

static int check_setting(struct plan *plan, enum key key, const struct setting *setting)
{
    const char *value = setting->value, *why = setting_why(key, setting);
    struct strings folders = folders_for_relative(plan, false);
    vec_each (folder, &folders)
        if (is_a_list(*folder, value))
            return fail("%s: give each path a line of its own", why);
    /* In a .gitignore, /NAME is at the top of the project. */
    if (value[0] == '/' && !str_after(value, "/**") &&
        guarded_finds_any(plan, key, &(struct setting){value + 1, setting->origin}) &&
        !guarded_finds_any(plan, key, setting))
        plan_notice(plan, "%s: %s does not exist; for the one in the workspace, write .%s", why,
                    value, value);
    return 0;
}

/* ---- The rows ---- */

struct guarding {
    struct plan *plan;
    size_t recursive_matches;
};

static int guard_match(struct pattern_walk *walk, const struct pattern *pattern, const char *path)
{
    struct guarding *guarding = walk->context;
    if (pattern_is_recursive(pattern) && ++guarding->recursive_matches > RECURSIVE_MATCHES_MAX)
        return fail("%s: ** matches more than %d paths; name the folders that hold them",
                    pattern->why, RECURSIVE_MATCHES_MAX);
    plan_guard(guarding->plan, pattern_guard(pattern), path, pattern->why);
    return 0;
}

static void note_closed(struct pattern_walk *walk, const struct pattern *pattern,
                        const char *folder)
{
    const struct guarding *guarding = walk->context;
    vec_push(&guarding->plan->closed,
             (struct mount){pattern_guard(pattern), folder, .why = pattern->why});
}

static int guard_matches_of(struct plan *plan, const char *done)
{
    struct patterns patterns = guarded_patterns(plan, false), searched = {0};
    vec_each (pattern, &patterns) {
        /* A fixed path goes to plan_guard directly, which also pins the symlinks that lead to a
         * missing path. */
        if (pattern_has_wildcard(pattern))
            vec_push(&searched, *pattern);
        else
            plan_guard(plan, pattern_guard(pattern), pattern->path, pattern->why);
    }
    struct pattern_walk walk = {plan, .match = guard_match, .closed = note_closed, .done = done,
                                .context = &(struct guarding){plan, 0}};
    return searched.count ? patterns_walk(&walk, &searched, "/") : 0;
}

int plan_guards_early(struct plan *plan)
{
    return guard_matches_of(plan, NULL);
}

int plan_guards_late(struct plan *plan)
{
    array_each (key, guard_keys)
        vec_each (setting, &plan->config->of[*key])
            if (check_setting(plan, *key, setting) < 0)
                return -1;
    /* A large workspace is not walked twice. A throwaway run gets its workspace late. */
    return guard_matches_of(plan, plan->request.throwaway ? NULL : plan->workspace);
}
