#include "policy/environment.h"

#include <fnmatch.h>
#include <sys/stat.h>

#include "policy/plan/parts.h"

static const struct {
    const char *rule;
    const char *const *names;
} passed[] = {
    {"terminal setting", LIST("TERM", "COLORTERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION",
                              "COLORFGBG", "NO_COLOR", "FORCE_COLOR", "CLICOLOR", "KITTY_WINDOW_ID",
                              "VTE_VERSION", "WT_SESSION", "COLUMNS", "LINES", "LS_COLORS")},
    {"locale", LIST("LANG", "LANGUAGE", "LC_*")},
    {"preference", LIST("SHELL", "EDITOR", "VISUAL", "PAGER", "LESS", "CI", "GIT_AUTHOR_*",
                        "GIT_COMMITTER_*", "GIT_EDITOR", "GIT_PAGER")},
    {"toolchain setting",
     LIST("VIRTUAL_ENV", "CONDA_PREFIX", "CONDA_DEFAULT_ENV", "PYENV_ROOT", "PYENV_VERSION",
          "RBENV_ROOT", "RBENV_VERSION", "NVM_DIR", "ASDF_DIR", "ASDF_DATA_DIR", "ASDF_*_VERSION",
          "MISE_DATA_DIR", "VOLTA_HOME", "RUSTUP_TOOLCHAIN", "JAVA_HOME", "GOROOT", "CUDA_HOME",
          "CUDA_VISIBLE_DEVICES", "PKG_CONFIG_PATH")},
};

/* Each names a file or folder, which is shown too. */
static const char *const path_variables[] = {
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "CARGO_HTTP_CAINFO",
    "PIP_CERT",
    "AWS_CA_BUNDLE",
    "CODEX_CA_CERTIFICATE",
    "NIX_SSL_CERT_FILE",
    "TERMINFO",
    "TERMINFO_DIRS",
    "TZ", /* may be :/PATH */
    "TZDIR",
    "LOCPATH",
    "LOCALE_ARCHIVE",
    "RUSTUP_HOME",
    "PLAYWRIGHT_BROWSERS_PATH",
    NULL,
};

static const char *const reserved[] = {
    "PATH",       "HOME",         "USER",           "LOGNAME",     "PWD",
    "IS_SANDBOX", "GIT_CONFIG_*", "LD_*",           "GCONV_PATH",  "BASH_ENV",
    "ENV",        "SHELLOPTS",    "BASHOPTS",       "BASH_FUNC_*", "IFS",
    "PS4",        "ZDOTDIR",      "PROMPT_COMMAND", "CODEX_HOME",  "CLAUDE_CONFIG_DIR",
    NULL,
};

static const char *const no_updates[] = {"DISABLE_AUTOUPDATER", "CODEX_UPDATE_DISABLED",
                                         "PI_SKIP_VERSION_CHECK"};

static bool matches(const char *pattern, const char *name)
{
    return pattern[0] == name[0] && fnmatch(pattern, name, 0) == 0;
}

static bool matches_any(const char *const *patterns, const char *name)
{
    for (; patterns && *patterns; patterns++)
        if (matches(*patterns, name))
            return true;
    return false;
}

bool env_reserved(const char *name)
{
    return matches_any(reserved, name);
}

struct env_verdict env_verdict(const struct config *config, const struct agent *agent,
                               const char *name)
{
    if (matches_any(LIST("PATH", "HOME", "USER", "LOGNAME", "PWD", "IS_SANDBOX"), name))
        return (struct env_verdict){true, "set by the sandbox itself"};
    if (env_reserved(name))
        return (struct env_verdict){false, "reserved: pass-env cannot name it"};
    vec_each (setting, &config->of[KEY_PASS_ENV])
        if (matches(setting->value, name))
            return (struct env_verdict){true, setting_why(KEY_PASS_ENV, setting)};
    if (agent && matches_any(agent->variables, name))
        return (struct env_verdict){true, strf("%s's own", agent->name)};
    if (matches_any(path_variables, name))
        return (struct env_verdict){true, "names a file that tools need"};
    array_each (group, passed)
        if (matches_any(group->names, name))
            return (struct env_verdict){true, group->rule};
    return (struct env_verdict){false, "not on the allow-list"};
}

/* Else the first sign would be a certificate error. */
static void show_named(struct plan *plan, const char *variable, const char *path)
{
    if (plan_expose_tool(plan, path, strf("$%s", variable)))
        return;
    struct resolved real = links_resolve(plan->links, path);
    if (S_ISREG(real.mode) && !real.suspect && !folder_is_ours(plan, real.path) &&
        (folder_objection(plan, real.path) || folder_agent(plan, real.path)))
        plan_notice(plan, "$%s names a file in a folder that stays hidden; add: allow-read = %s",
                    variable, path);
}

int plan_environment(struct plan *plan)
{
    const struct host *host = plan->host;
    const struct agent *agent = plan->request.throwaway ? NULL : plan->request.agent;
    vec_each (entry, &host->env) {
        const char *name = str_slice(*entry, strcspn(*entry, "="));
        if (strchr(*entry, '=') && env_verdict(plan->config, agent, name).passed &&
            !env_get(&plan->env, name))
            vec_push(&plan->env, *entry);
    }
    for (const char *const *name = path_variables; *name; name++) {
        const char *value = env_get(&plan->env, *name);
        struct strings paths = str_split(value ? value : "", ":");
        vec_each (path, &paths)
            if (**path == '/')
                show_named(plan, *name, *path);
    }

    env_set(&plan->env, "PATH", host_path(host));
    env_set(&plan->env, "HOME", plan->request.throwaway ? plan->home : host->home_given);
    env_set(&plan->env, "USER", host->user);
    env_set(&plan->env, "LOGNAME", host->user);
    env_set(&plan->env, "PWD", plan->cwd);
    env_set(&plan->env, "IS_SANDBOX", "1");
    /* As root, tar gives files their archived owners, which takes a capability. */
    if (host->uid == 0 && !env_get(&plan->env, "TAR_OPTIONS"))
        env_set(&plan->env, "TAR_OPTIONS", "--no-same-owner");
    array_each (name, no_updates)
        env_set(&plan->env, *name, "1");
    return 0;
}
