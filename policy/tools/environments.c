#include "policy/tools/environments.h"

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/plan/parts.h"
#include "policy/tools/gaps.h"

/* A sandbox can write the virtualenv's symlinks, so a hidden interpreter is reported, not shown. */
static void check_virtualenv(struct plan *plan, const char *folder)
{
    const char *python = path_join(folder, "bin/python");
    if (!file_exists(AT_FDCWD, python) || !plan_show_named(plan, python, false, "a virtualenv"))
        return;
    /* A virtualenv on PATH has been reported already. */
    vec_each (doubt, &plan->doubts)
        if (path_within(doubt->path, folder))
            return;
    const char *real = links_resolve(plan->links, python).path, *bin = path_parent(real);
    const char *line = str_eq(path_name(bin), "bin") ? gap_read_line(plan, path_parent(bin)) : NULL;
    gap_add(plan, GAP_TOOLCHAIN, GAP_ONCE, line ? line : gap_read_line(plan, real),
            "uv would delete and rebuild %s, since its interpreter %s is not shown inside", folder,
            real);
}

int plan_virtualenvs(struct plan *plan)
{
    const char *chosen = env_get(&plan->env, "UV_PROJECT_ENVIRONMENT");
    struct strings folders = {0};
    for (const char *const *name = LIST(chosen ? chosen : ".venv", "venv"); *name; name++) {
        strings_add_once(&folders, path_clean(path_join(plan->workspace, *name)));
        strings_add_once(&folders, path_clean(path_join(plan->cwd, *name)));
    }
    vec_each (folder, &folders)
        if (plan_writes(plan, *folder))
            check_virtualenv(plan, *folder);
    return 0;
}

static void set_default(struct plan *plan, const char *variable, const char *in_home)
{
    if (!env_get(&plan->env, variable))
        env_set(&plan->env, variable, path_join(plan->home, in_home));
}

static bool is_read_only(const struct plan *plan, const char *in_home)
{
    return plan_mount_at(plan, path_join(plan->home, in_home))->kind == MOUNT_READ;
}

/* Debian's /etc/profile resets PATH, and outside the user's own profile then adds to it. Some
 * agents run each command in a login shell. */
static void keep_path_at_login(struct plan *plan)
{
    const char *profile = path_join(plan->home, ".profile");
    const char *text = strf("PATH=%s:$PATH\n", text_shell_word(env_get(&plan->env, "PATH")));
    if (plan_mount_at(plan, profile)->kind == MOUNT_SCRATCH)
        plan_add(plan, (struct mount){MOUNT_COPY, profile, .content = text, .why = "$PATH"});
}

int plan_installed_programs(struct plan *plan)
{
    set_default(plan, "UV_TOOL_BIN_DIR", ".cache/bin");
    set_default(plan, "PIPX_BIN_DIR", ".cache/bin");
    set_default(plan, "PIPX_HOME", ".cache/pipx-home");
    if (is_read_only(plan, ".local/share/uv/tools"))
        set_default(plan, "UV_TOOL_DIR", ".cache/uv-tools");
    /* dotnet writes to ~/.dotnet at its first run. */
    if (is_read_only(plan, ".dotnet"))
        set_default(plan, "DOTNET_CLI_HOME", ".cache/dotnet");

    static const struct {
        const char *variable, *bin;
    } installers[] = {{"UV_TOOL_BIN_DIR", ""}, {"GOPATH", "/bin"}, {"CARGO_HOME", "/bin"}};
    array_each (installer, installers) {
        const char *value = env_get(&plan->env, installer->variable);
        if (value && path_within(value, path_join(plan->home, ".cache")) && !strchr(value, ':'))
            env_set(&plan->env, "PATH",
                    strf("%s:%s%s", env_get(&plan->env, "PATH"), value, installer->bin));
    }
    keep_path_at_login(plan);
    return 0;
}
