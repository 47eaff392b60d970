/* The toolchains that the caller's PATH names: read-only, and without the tokens beside them. */
#include <dirent.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/places.h"
#include "policy/plan/locks.h"
#include "policy/plan/parts.h"
#include "policy/tools/agent_files.h"
#include "policy/tools/settings.h"

#define WHY "toolchain on PATH"

/* Version managers, below the home. A PATH entry at or below `entry` also shows `needs`. */
static const struct {
    const char *entry;
    const char *const *needs;
} families[] = {
    {".nvm", LIST(".nvm")},
    {".pyenv", LIST(".pyenv")},
    {".rbenv", LIST(".rbenv")},
    {".asdf", LIST(".asdf", ".asdfrc", ".tool-versions")},
    {".local/share/mise", LIST(".local/share/mise", ".tool-versions")},
    {".volta", LIST(".volta")},
    {".sdkman", LIST(".sdkman")},
    {".cargo/bin", LIST(".rustup")},
    {".bun/bin", LIST(".bun/install/global")},
    {".local/bin", LIST(".local/lib", ".local/share/uv/tools")},
};

/* Programs find these folders without PATH, so they are always shown. */
static const char *const always[] = {".local/share/uv/python", ".cache/ms-playwright", ".terminfo"};

/* If the parent of a bin folder holds a marker, all of it is a toolchain (conda, Homebrew, a JDK,
 * Go) and is shown. Any other parent may be a project, so only `siblings` are shown. */
static const char *const markers[] = {"conda-meta", "Cellar", "jmods", "pkg/tool"};
static const char *const siblings[] = {"lib", "lib64", "libexec", "include", "share", "pyvenv.cfg"};
/* Hidden in a toolchain: RubyGems' and cargo's tokens, and dotnet's private keys. */
static const char *const tokens[] = {"credentials", "credentials.toml", "corefx"};

bool plan_withholds(const struct plan *plan, const char *path)
{
    vec_each (row, &plan->mounts)
        if (row->kind == MOUNT_HIDE && path_within(path, row->path))
            return true;
    return folder_agent(plan, path) || plan_lock_against(plan, path, false);
}

/* False for the caches and the agent's state, which are mounted from a private folder. */
static bool shows_itself(const struct plan *plan, const char *path)
{
    return str_eq(plan_host_path(plan, path), path);
}

const char *plan_expose_tool(struct plan *plan, const char *path, const char *why)
{
    if (!file_exists(AT_FDCWD, path))
        return NULL;
    struct resolved real = links_resolve(plan->links, path);
    if (!real.exists)
        return NULL;
    if (agent_state_holds(plan, path))
        return real.path;
    if (!shows_itself(plan, real.path) &&
        (folder_objection(plan, real.path) || plan_withholds(plan, real.path) ||
         !(S_ISDIR(real.mode) || S_ISREG(real.mode))))
        return NULL;
    return plan_expose(plan, MOUNT_READ, path, why);
}

bool plan_show_named(struct plan *plan, const char *path, bool trusted, const char *why)
{
    if (trusted ? plan_expose_tool(plan, path, why) != NULL : agent_state_holds(plan, path))
        return false;
    struct resolved real = links_resolve(plan->links, path);
    bool seen = shows_itself(plan, real.path);
    vec_each (link, &real.links)
        seen = seen && (plan_host_path(plan, link->path) ||
                        plan_mount_at(plan, link->path)->kind == MOUNT_LINK);
    return (S_ISDIR(real.mode) || S_ISREG(real.mode)) && !seen &&
           plan_mount_at(plan, real.path)->kind != MOUNT_PROC;
}

static void withhold_tokens(struct plan *plan, const char *prefix)
{
    array_each (token, tokens) {
        const char *path = path_join(prefix, *token);
        if (plan_host_path(plan, prefix) && file_exists(AT_FDCWD, path))
            plan_guard(plan, MOUNT_HIDE, path, "may hold a token");
    }
    plan_prefix_settings(plan, prefix);
}

static void show_prefix(struct plan *plan, const char *bin, const char *why)
{
    const char *prefix = path_parent(bin), *name = path_name(bin);
    if ((!str_ends(name, "bin") && !str_eq(name, "shims")) || folder_objection(plan, prefix) ||
        plan_writes(plan, bin))
        return;
    /* A version manager's shims run what lies beside them. */
    bool whole = str_eq(name, "shims") && (is_folder(path_join(prefix, "versions")) ||
                                           is_folder(path_join(prefix, "installs")));
    if (!plan_host_path(plan, prefix)) {
        array_each (marker, markers)
            whole = whole || file_exists(AT_FDCWD, path_join(prefix, *marker));
        /* A sandbox may have planted the marker. */
        if (!whole || links_writable_root(plan->links, prefix) ||
            !plan_expose_tool(plan, prefix, why))
            array_each (sibling, siblings)
                plan_expose_tool(plan, path_join(prefix, *sibling), why);
    }
    withhold_tokens(plan, prefix);
}

static void follow_links(struct plan *plan, const char *bin, int hops, const char *why);

static void show_program(struct plan *plan, const char *path, int hops, const char *why)
{
    struct resolved real = links_resolve(plan->links, path);
    if (!S_ISREG(real.mode))
        return;
    const char *folder = path_parent(real.path), *packages = strstr(real.path, "/node_modules/");
    bool in_bin = str_eq(path_name(folder), "bin"), shown = plan_host_path(plan, real.path);
    if (real.suspect) {
        bool whole = in_bin && !folder_objection(plan, path_parent(folder));
        if (!shown)
            plan_doubt(plan, MOUNT_READ, real.suspect, whole ? path_parent(folder) : real.path);
        return;
    }
    if (!shown && packages) {
        size_t length = (size_t)(packages - real.path) + strlen("/node_modules");
        plan_expose_tool(plan, str_slice(real.path, length), why);
    } else if (!shown && in_bin) {
        show_prefix(plan, folder, why);
        if (hops && plan_host_path(plan, folder))
            follow_links(plan, folder, hops - 1, why);
    }
    plan_expose_tool(plan, path, why);
}

/* Of the hundreds of links that npm or a container image may put in /usr/local/bin, few leave the
 * system's folders, and resolving them all would slow each launch. */
static bool stays_in_system(const struct plan *plan, const char *bin, const char *target)
{
    return str_eq(bin, WRAPPER_DIR) &&
           mount_is_system(plan_mount_at(plan, path_clean(path_join(bin, target))));
}

/* pipx, uv and npm put links on PATH, and a virtualenv links to its interpreter. */
static void follow_links(struct plan *plan, const char *bin, int hops, const char *why)
{
    DIR *folder = opendir(bin);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        const char *text = entry->d_type == DT_LNK ? read_link(dirfd(folder), entry->d_name) : NULL;
        if (text && strchr(text, '/') && !stays_in_system(plan, bin, text) &&
            is_program(path_join(bin, entry->d_name)))
            show_program(plan, path_join(bin, entry->d_name), hops, why);
    }
    if (folder)
        closedir(folder);
}

/* A virtualenv's interpreter is a link out of it, so the link's own folder counts too. */
static void show_if_virtualenv(struct plan *plan, const char *bin, const char *why)
{
    struct resolved real = links_resolve(plan->links, bin);
    if (real.suspect || !file_exists(AT_FDCWD, path_join(path_parent(real.path), "pyvenv.cfg")))
        return;
    show_prefix(plan, real.path, why);
    if (plan_expose_tool(plan, bin, why))
        follow_links(plan, real.path, 1, why);
}

void plan_show_program(struct plan *plan, const char *path, const char *why)
{
    if (agent_state_holds(plan, path))
        return;
    if (!plan_host_path(plan, path))
        show_if_virtualenv(plan, path_parent(path), why);
    show_program(plan, path, 1, why);
}

void plan_show_location(struct plan *plan, const char *path, const char *why)
{
    struct resolved real = links_resolve(plan->links, path);
    bool shown = plan_host_path(plan, real.path);
    /* A project holds more than its libraries: its .env, say. */
    if (!shown && (file_exists(AT_FDCWD, path_join(real.path, ".git")) ||
                   strings_has(&plan->links->workspaces, real.path)))
        return;
    if (S_ISREG(real.mode))
        plan_show_program(plan, path, why);
    if (!S_ISDIR(real.mode) || !plan_expose_tool(plan, path, why) || shown)
        return;
    withhold_tokens(plan, real.path);
    follow_links(plan, path_join(real.path, "bin"), 1, why);
}

static void show_entry(struct plan *plan, const char *entry)
{
    const char *home = plan->host->home;
    struct resolved real = links_resolve(plan->links, entry);
    if (S_ISDIR(real.mode) && real.suspect)
        plan_doubt(plan, MOUNT_READ, real.suspect, real.path);
    if (!S_ISDIR(real.mode) || real.suspect)
        return;
    const struct mount *around = plan_mount_at(plan, real.path);
    if (mount_is_system(around) && folder_objection(plan, real.path)) {
        plan_add_links(plan, &real, WHY);
        /* /usr/bin is too large to read at each launch, so doctor looks there. */
        if (path_within(real.path, "/usr/local"))
            follow_links(plan, real.path, 1, WHY);
        return;
    }

    const char *personal = path_within(path_clean(entry), plan->host->home_given);
    personal = personal ? personal : path_within(path_clean(entry), home);
    array_each (family, families) {
        if (!personal || !path_within(personal, family->entry))
            continue;
        for (const char *const *need = family->needs; *need; need++)
            plan_expose_tool(plan, path_join(home, *need), WHY);
    }
    show_prefix(plan, real.path, WHY);
    if (plan_expose_tool(plan, entry, WHY))
        follow_links(plan, real.path, 1, WHY);
}

/* Without a ~/.zshrc, each interactive zsh starts its questionnaire for new users. */
static void quieten_zsh(struct plan *plan)
{
    const char *shell = env_get(&plan->env, "SHELL"), *path = path_join(plan->home, ".zshrc");
    if (shell && str_eq(path_name(shell), "zsh") &&
        plan_mount_at(plan, path)->kind == MOUNT_SCRATCH)
        plan_add(plan, (struct mount){MOUNT_COPY, path, .content = "\n", .why = "$SHELL"});
}

int plan_toolchains(struct plan *plan)
{
    struct strings entries = str_split(host_path(plan->host), ":");
    /* WSL appends Windows's PATH, whose programs cannot run here. */
    vec_each (given, &entries) {
        const char *entry = host_path_entry(plan->host, *given);
        if (*entry == '/' && fnmatch("/mnt/[a-z]/*", entry, 0) != 0)
            show_entry(plan, entry);
    }
    if (plan->request.throwaway)
        return 0;
    array_each (path, always)
        plan_expose_tool(plan, path_join(plan->home, *path), "toolchain");
    quieten_zsh(plan);
    return 0;
}
