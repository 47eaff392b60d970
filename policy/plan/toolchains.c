/* The toolchains that the caller's PATH names: read-only, and without the tokens beside them. */
#include <dirent.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/plan/parts.h"

#define WHY "toolchain on PATH"

/* Below the home: a PATH entry at or below the first brings the rest. */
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

/* Programs look for these by themselves, whatever PATH says. */
static const char *const always[] = {".local/share/uv/python", ".cache/ms-playwright", ".terminfo"};

/* One of these beside a bin folder makes its parent a toolchain as a whole: conda, Homebrew, a JDK,
 * Go. Any other parent may be a project, and shows only the siblings. */
static const char *const markers[] = {"conda-meta", "Cellar", "jmods", "pkg/tool"};
static const char *const siblings[] = {"lib", "lib64", "libexec", "include", "share", "pyvenv.cfg"};
static const char *const tokens[] = {".condarc", "condarc",     "etc/npmrc",
                                     "pip.conf", "credentials", "credentials.toml"};

static bool is_withheld(const struct plan *plan, const char *path)
{
    vec_each (row, &plan->mounts)
        if (row->kind == MOUNT_HIDE && path_within(path, row->path))
            return true;
    return folder_agent(plan, path);
}

const char *plan_expose_tool(struct plan *plan, const char *path, const char *why)
{
    if (!file_exists(AT_FDCWD, path))
        return NULL;
    struct resolved real = links_resolve(plan->links, path);
    if (!real.exists)
        return NULL;
    if (!plan_host_path(plan, real.path) &&
        (folder_objection(plan, real.path) || is_withheld(plan, real.path) ||
         !(S_ISDIR(real.mode) || S_ISREG(real.mode))))
        return NULL;
    return plan_expose(plan, MOUNT_READ, path, why);
}

static void show_prefix(struct plan *plan, const char *bin)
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
            !plan_expose_tool(plan, prefix, WHY))
            array_each (sibling, siblings)
                plan_expose_tool(plan, path_join(prefix, *sibling), WHY);
    }
    array_each (token, tokens) {
        const char *path = path_join(prefix, *token);
        if (plan_host_path(plan, prefix) && file_exists(AT_FDCWD, path))
            plan_guard(plan, MOUNT_HIDE, path, "may hold a token");
    }
}

/* pipx, uv and npm put links on PATH, and a virtualenv links to its interpreter. */
static void follow_links(struct plan *plan, const char *bin, int hops)
{
    DIR *folder = opendir(bin);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        const char *text = entry->d_type == DT_LNK ? read_link(dirfd(folder), entry->d_name) : NULL;
        if (!text || !strchr(text, '/'))
            continue;
        const char *link = path_join(bin, entry->d_name);
        struct resolved real = links_resolve(plan->links, link);
        if (!S_ISREG(real.mode) || !(real.mode & S_IXUSR))
            continue;
        const char *home = path_parent(real.path), *packages = strstr(real.path, "/node_modules/");
        if (real.suspect) {
            const char *prefix = path_parent(home);
            bool whole = str_eq(path_name(home), "bin") && !folder_objection(plan, prefix);
            if (!plan_host_path(plan, real.path))
                plan_doubt(plan, MOUNT_READ, real.suspect, whole ? prefix : real.path);
            continue;
        }
        if (!plan_host_path(plan, real.path) && packages) {
            size_t length = (size_t)(packages - real.path) + strlen("/node_modules");
            plan_expose_tool(plan, str_slice(real.path, length), WHY);
        } else if (!plan_host_path(plan, real.path) && str_eq(path_name(home), "bin")) {
            show_prefix(plan, home);
            if (hops && plan_host_path(plan, home))
                follow_links(plan, home, hops - 1);
        }
        plan_expose_tool(plan, link, WHY);
    }
    if (folder)
        closedir(folder);
}

/* mise's shims need the chosen versions; the [env] table of the same file may hold tokens. */
static void show_mise_versions(struct plan *plan)
{
    const char *path = path_join(plan->host->home, ".config/mise/config.toml");
    const char *text = plan_host_path(plan, path) ? NULL : plan_read(plan, path);
    struct strings lines = str_split(text ? text : "", "\n");
    struct buffer kept = {0};
    bool in_tools = false;
    vec_each (line, &lines) {
        if (str_trim(*line)[0] == '[')
            in_tools = str_after(str_trim(*line), "[tools");
        if (in_tools)
            buffer_addf(&kept, "%s\n", *line);
    }
    if (kept.count)
        plan_add(plan, (struct mount){MOUNT_COPY, path, .content = kept.at, .why = WHY});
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
    if (str_eq(around->why, "system") && folder_objection(plan, real.path)) {
        plan_add_links(plan, &real, WHY);
        return;
    }

    const char *personal = path_within(path_clean(entry), plan->host->home_given);
    personal = personal ? personal : path_within(path_clean(entry), home);
    array_each (family, families) {
        if (!personal || !path_within(personal, family->entry))
            continue;
        for (const char *const *need = family->needs; *need; need++)
            plan_expose_tool(plan, path_join(home, *need), WHY);
        if (str_ends(family->entry, "/mise"))
            show_mise_versions(plan);
    }
    show_prefix(plan, real.path);
    if (plan_expose_tool(plan, entry, WHY))
        follow_links(plan, real.path, 1);
}

/* In a home without one, each interactive zsh starts its questionnaire for new users. */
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
