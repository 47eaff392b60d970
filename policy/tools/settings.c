#include "policy/tools/settings.h"

#include <sys/stat.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/credentials/secret.h"
#include "policy/keys.h"
#include "policy/plan/parts.h"
#include "policy/tools/filter.h"
#include "policy/tools/gaps.h"

enum { FOLDER_FILES_MAX = 32, KEYS_NAMED = 6 };

const char *tool_file_path(const struct plan *plan, const struct tool_file *file,
                           const struct strings *env)
{
    const char *given = file->variable ? env_get(env, file->variable) : NULL;
    if (!(given && *given) && !file->usual)
        return NULL;
    const char *start = given && *given ? path_join(plan->host->cwd, expand_home(given, plan->home))
                                        : path_join(plan->home, file->usual);
    return path_clean(file->name ? path_join(start, file->name) : start);
}

/* Shows the files that a value names, such as a certificate or a local package index. */
static void show_paths(struct plan *plan, const struct tool *tool, const char *value,
                       const char *origin, bool trusted)
{
    struct strings words = str_split(value, " \n,\"'");
    vec_push(&words, value);
    vec_each (word, &words) {
        const char *local = str_after(*word, "file://");
        const char *path = expand_home(local ? local : *word, plan->home);
        if (*path != '/' || !file_exists(AT_FDCWD, path))
            continue;
        bool show = trusted && (local || !tool->only_file_urls) &&
                    !links_resolve(plan->links, path).redirected;
        vec_push(&plan->keeper->named_files, (struct named_file){path, NULL, show});
        if (plan_show_named(plan, path, show, origin))
            gap_add(plan, GAP_SETTINGS, GAP_ONCE, gap_read_line(plan, path),
                    "%s names %s, which is not shown inside", origin, path);
    }
}

/* Reports each ${VARIABLE} that is not passed. It may hold a token, so the user decides. */
static void name_variables(struct plan *plan, const char *value, const char *origin)
{
    for (const char *at = value; (at = strstr(at, "${")); at++) {
        const char *start = str_after(at, "${env.") ? at + 6 : at + 2;
        const char *name = str_slice(start, strcspn(start, "}:?-$"));
        if (env_get(&plan->host->env, name) && !env_get(&plan->env, name))
            gap_add(plan, GAP_SETTINGS, GAP_SAFEGUARD, config_line(KEY_PASS_ENV, name),
                    "a setting in %s needs $%s, which is not passed", origin, name);
    }
}

static int read_filtered(const struct plan *plan, const struct tool *tool,
                         const struct format *format, const char *path, const struct resolved *real,
                         struct filtered *result)
{
    if (real->suspect)
        return fail("a sandbox may have made the symlink %s", real->suspect);
    size_t size = 0;
    const char *text = read_file_exact(AT_FDCWD, real->path, TOML_MAX, &size);
    if (text && strlen(text) != size)
        return fail("%s is not UTF-8 text", path);
    return text ? settings_filter(tool, format, path, keeper_mask(plan, text),
                                  keeper_stand_ins(plan), result)
                : -1;
}

/* The text for the sandbox. What it lacks is noted as gaps. */
static const char *carried_text(struct plan *plan, const struct tool *tool,
                                const struct format *format, const char *path)
{
    struct resolved real = links_resolve(plan->links, path);
    struct filtered result;
    if (read_filtered(plan, tool, format, path, &real, &result) < 0) {
        gap_add(plan, GAP_SETTINGS, GAP_SAFEGUARD, NULL, "%s goes without your settings: %s",
                tool->name, failure());
        return "";
    }
    if (result.unreadable.count)
        gap_add(plan, GAP_SETTINGS, GAP_SAFEGUARD, NULL,
                "%s goes without %s of %s; write the value out in place of its YAML alias",
                tool->name, strings_summary(result.unreadable, KEYS_NAMED), path);
    if (result.left_out.count)
        gap_add(plan, GAP_SETTINGS, GAP_DOCTOR, gap_read_line(plan, path),
                "%s goes without %s of %s; showing the whole file gives away any token in it",
                tool->name, strings_summary(result.left_out, KEYS_NAMED), path);
    vec_each (value, &result.values) {
        name_variables(plan, *value, path);
        if (tool->shows_paths)
            show_paths(plan, tool, *value, path, !links_writable_root(plan->links, real.path));
    }
    return result.text;
}

static const char *why_of(const struct tool *tool)
{
    return strf("%s's settings, without secrets", tool->name);
}

/* Copies the host's file to a place inside, unless something of the host's is there. */
static void carry_file(struct plan *plan, const struct tool *tool, const struct format *format,
                       const char *path, const char *place)
{
    struct resolved folder = links_resolve(plan->links, path_parent(place));
    bool in_cache = plan_host_path(plan, place) && !str_eq(plan_host_path(plan, place), place);
    bool linked = !in_cache && !folder.suspect;
    place = linked ? path_join(folder.path, path_name(place)) : place;
    enum mount_kind around = plan_mount_at(plan, place)->kind;
    if ((around != MOUNT_SCRATCH && around != MOUNT_SEALED && !in_cache) ||
        plan_withholds(plan, links_resolve(plan->links, path).path))
        return;
    const char *text = carried_text(plan, tool, format, path);
    if (!*text)
        return;
    if (linked)
        plan_add_links(plan, &folder, why_of(tool));
    plan_add(plan, (struct mount){around == MOUNT_SCRATCH ? MOUNT_COPY : MOUNT_FILE, place,
                                  .content = text, .why = why_of(tool)});
}

static void carry(struct plan *plan, const struct tool *tool, const struct format *format,
                  const char *path, const char *place)
{
    struct stat status;
    struct strings names = {0};
    if (!path || !place || stat(path, &status) < 0)
        return;
    if (S_ISREG(status.st_mode))
        carry_file(plan, tool, format, path, place);
    else if (S_ISDIR(status.st_mode))
        list_folder(AT_FDCWD, path, &names);
    if (names.count > FOLDER_FILES_MAX) {
        gap_add(plan, GAP_SETTINGS, GAP_SAFEGUARD, NULL,
                "%s goes without %s, which holds more than %d files", tool->name, path,
                FOLDER_FILES_MAX);
        return;
    }
    vec_each (name, &names)
        if (str_ends(*name, ".toml") || str_ends(*name, ".yml") || str_ends(*name, ".yaml"))
            carry_file(plan, tool, format, path_join(path, *name), path_join(place, *name));
}

static void carry_from_parents(struct plan *plan, const struct tool *tool,
                               const struct tool_file *file)
{
    for (const char *folder = path_parent(plan->workspace); !folder_objection(plan, folder);
         folder = path_parent(folder)) {
        const char *path = path_join(folder, file->in_parents);
        carry(plan, tool, file->format, path, path);
    }
}

/* The variables themselves are in the plan by now. */
static void follow_variables(struct plan *plan)
{
    vec_each (entry, &plan->host->env) {
        const char *name = str_slice(*entry, strcspn(*entry, "="));
        const char *value = env_get(&plan->env, name);
        const struct tool *tool = value ? tool_of_variable(name) : NULL;
        if (tool && !str_eq(value, env_get(&plan->host->env, name)))
            gap_add(plan, GAP_SETTINGS, GAP_DOCTOR, config_line(KEY_PASS_ENV, name),
                    "%s goes without the credentials in $%s", tool->name, name);
        if (tool && tool->shows_paths && !tool_file_variable(tool, name))
            show_paths(plan, tool, value, strf("$%s", name), true);
    }
}

int plan_tool_settings(struct plan *plan)
{
    for (const struct tool *tool = tools; tool->name; tool++) {
        for (const struct tool_file *file = tool->files; file->format; file++) {
            carry(plan, tool, file->format, tool_file_path(plan, file, &plan->host->env),
                  tool_file_path(plan, file, &plan->env));
            if (file->in_parents)
                carry_from_parents(plan, tool, file);
        }
    }
    follow_variables(plan);
    return 0;
}

void plan_prefix_settings(struct plan *plan, const char *prefix)
{
    for (const struct tool *tool = tools; tool->name; tool++) {
        for (const struct tool_file *file = tool->files; file->format; file++) {
            const char *path = file->in_prefix ? path_join(prefix, file->in_prefix) : NULL;
            if (!path || !file_exists(AT_FDCWD, path))
                continue;
            struct resolved real = links_resolve(plan->links, path);
            const struct mount *around = plan_mount_at(plan, real.path);
            bool shown = plan_host_path(plan, real.path);
            /* A row for the file itself is the user's allow-read, or this function's. */
            if (str_eq(around->path, real.path))
                continue;
            if (shown &&
                (plan->request.throwaway || real.links.count || plan_withholds(plan, real.path)))
                plan_guard(plan, MOUNT_HIDE, path, "may hold a token");
            else if (shown)
                plan_add_file(plan, path, carried_text(plan, tool, file->format, path),
                              why_of(tool));
            else if (!plan->request.throwaway)
                carry(plan, tool, file->format, path, real.path);
        }
    }
}
