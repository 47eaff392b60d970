#include "policy/environment.h"

#include <fnmatch.h>
#include <sys/stat.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/grants/wish.h"
#include "policy/places.h"
#include "policy/plan/parts.h"
#include "policy/tools/filter.h"
#include "policy/tools/gaps.h"

#define LIBRARY_PATH "LD_LIBRARY_PATH"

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

/* Where a toolchain is. What each names is shown, if it is neither a project nor a wide folder. */
static const char *const locations[] = {
    LIBRARY_PATH,
    "LIBRARY_PATH",
    "CPATH",
    "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH",
    "CMAKE_PREFIX_PATH",
    "PKG_CONFIG_PATH",
    "MANPATH",
    "MODULEPATH",
    "MODULESHOME",
    "CC",
    "CXX",
    "FC",
    "CUDA_HOME",
    "CUDA_PATH",
    "ROCM_PATH",
    "VCPKG_ROOT",
    "VIRTUAL_ENV",
    "PYTHONPATH",
    "PYTHONHOME",
    "UV_PROJECT_ENVIRONMENT",
    "UV_PYTHON",
    "UV_PYTHON_INSTALL_DIR",
    "GEM_HOME",
    "GEM_PATH",
    "RUBYLIB",
    "BUNDLE_PATH",
    "PERL5LIB",
    "NODE_PATH",
    "DOTNET_ROOT",
    "JAVA_HOME",
    "CLASSPATH",
    "MAVEN_HOME",
    "M2_HOME",
    "GRADLE_HOME",
    "ANDROID_HOME",
    "ANDROID_SDK_ROOT",
    "ANDROID_NDK_HOME",
    "GOROOT",
    "R_HOME",
    "R_LIBS",
    "R_LIBS_USER",
    "OPAM_SWITCH_PREFIX",
    "CAML_LD_LIBRARY_PATH",
    NULL,
};

/* Variables of Environment Modules and Lmod that only describe what is loaded. */
static const char *const *const module_state =
    LIST("LOADEDMODULES", "_LMFILES_", "__MODULES_*", "MODULES_CMD", "LMOD_CMD", "LMOD_DIR",
         "_ModuleTable*", "EBROOT*", "EBVERSION*", "OMP_NUM_THREADS");

static const char *const *const opt_outs =
    LIST("DO_NOT_TRACK", "*_TELEMETRY_DISABLED", "*_TELEMETRY_OPTOUT", "*_DISABLE_TELEMETRY",
         "*_NO_ANALYTICS", "*_TELEMETRY_OPT_OUT", "DISABLE_TELEMETRY", "NO_UPDATE_NOTIFIER",
         "CHECKPOINT_DISABLE", "SCARF_ANALYTICS", "NG_CLI_ANALYTICS", "SAM_CLI_TELEMETRY",
         "AZURE_CORE_COLLECT_TELEMETRY", "ANONYMIZED_TELEMETRY", "GH_TELEMETRY", "HF_HUB_OFFLINE",
         "OTEL_SDK_DISABLED");

static const char *const reserved[] = {
    "PATH",       "HOME",         "USER",           "LOGNAME",     "PWD",
    "IS_SANDBOX", "GIT_CONFIG_*", "LD_*",           "GCONV_PATH",  "BASH_ENV",
    "ENV",        "SHELLOPTS",    "BASHOPTS",       "BASH_FUNC_*", "IFS",
    "PS4",        "ZDOTDIR",      "PROMPT_COMMAND", NULL,
};

static bool matches(const char *pattern, const char *name)
{
    return pattern[0] == name[0] && fnmatch(pattern, name, 0) == 0;
}

static bool matches_any(const char *const *patterns, const char *name)
{
    for (; patterns && *patterns; patterns++)
        if (**patterns == '*' ? str_ends(name, *patterns + 1) : matches(*patterns, name))
            return true;
    return false;
}

static bool names_path(const char *name)
{
    for (const struct agent *agent = agent_table(); agent->name; agent++)
        if (matches_any(agent->path_variables, name))
            return true;
    return matches_any(path_variables, name);
}

bool env_reserved(const char *name)
{
    for (const struct agent *agent = agent_table(); agent->name; agent++)
        if (matches_any(agent->reserved, name))
            return true;
    return matches_any(reserved, name) && !str_eq(name, LIBRARY_PATH);
}

struct env_verdict env_verdict(const struct config *config, const struct agent *agent,
                               const char *name)
{
    if (matches_any(LIST("PATH", "HOME", "USER", "LOGNAME", "PWD", "IS_SANDBOX"), name))
        return (struct env_verdict){true, .rule = "set by the sandbox itself"};
    if (env_reserved(name))
        return (struct env_verdict){false, .rule = "reserved: pass-env cannot name it"};
    vec_each (setting, &config->of[KEY_PASS_ENV])
        if (matches(setting->value, name))
            return (struct env_verdict){true, .rule = setting_why(KEY_PASS_ENV, setting)};
    if (agent && matches_any(agent->variables, name))
        return (struct env_verdict){true, .rule = strf("%s's own", agent->name)};
    if (names_path(name))
        return (struct env_verdict){true, .rule = "names a file that tools need"};
    array_each (group, passed)
        if (matches_any(group->names, name))
            return (struct env_verdict){true, .rule = group->rule};
    if (matches_any(locations, name) || matches_any(module_state, name))
        return (struct env_verdict){true, .rule = "toolchain setting", .personal = true};
    if (matches_any(opt_outs, name))
        return (struct env_verdict){true, .rule = "opts out of telemetry", .personal = true};
    const struct tool *tool = tool_of_variable(name);
    if (tool)
        return (struct env_verdict){true,
                                    .rule = strf("%s's setting, without credentials", tool->name),
                                    .personal = true, .scrubbed = true};
    return (struct env_verdict){false, .rule = "not on the allow-list"};
}

/* Shows the file that a variable names, or says why not: the user would otherwise first see a
 * certificate error. */
static void show_named(struct plan *plan, const char *variable, const char *path)
{
    if (plan_expose_tool(plan, path, strf("$%s", variable)))
        return;
    struct resolved real = links_resolve(plan->links, path);
    if (S_ISREG(real.mode) && !real.suspect && !folder_is_ours(plan, real.path) &&
        (folder_objection(plan, real.path) || folder_agent(plan, real.path)))
        plan_notice(
            plan,
            "$%s names a file in a folder that stays hidden; run `%s`, or add: allow-read = %s",
            variable, wish_command((struct wish){WISH_READ, path}, "allow"), path);
}

static void show_all_named(struct plan *plan, const char *const *variables)
{
    for (const char *const *name = variables; name && *name; name++) {
        const char *value = env_get(&plan->env, *name);
        struct strings paths = str_split(value ? value : "", ":");
        vec_each (path, &paths)
            if (**path == '/')
                show_named(plan, *name, *path);
    }
}

int plan_environment(struct plan *plan)
{
    const struct host *host = plan->host;
    const struct agent *agent = plan->request.throwaway ? NULL : plan->request.agent;
    vec_each (entry, &host->env) {
        const char *name = str_slice(*entry, strcspn(*entry, "="));
        const char *value = strchr(*entry, '=');
        struct env_verdict verdict = env_verdict(plan->config, agent, name);
        if (value && verdict.passed && !(verdict.personal && plan->request.throwaway) &&
            !env_get(&plan->env, name))
            env_set(&plan->env, name,
                    verdict.scrubbed ? without_credentials(value + 1) : value + 1);
    }
    show_all_named(plan, path_variables);
    for (const struct agent *any = agent_table(); any->name; any++) {
        show_all_named(plan, any->path_variables);
        if (any->no_update_variable)
            env_set(&plan->env, any->no_update_variable, "1");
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
    /* A real chown to an id that is not mapped here gives EINVAL, which fakeroot would pass on. */
    env_set(&plan->env, "FAKEROOTDONTTRYCHOWN", "1");
    return 0;
}

int plan_locations(struct plan *plan)
{
    for (const char *const *name = locations; *name; name++) {
        const char *value = env_get(&plan->env, *name);
        struct strings paths = str_split(value ? value : "", ":");
        vec_each (path, &paths) {
            const char *why = strf("$%s", *name);
            if (**path != '/')
                continue;
            plan_show_location(plan, path_clean(*path), why);
            if (plan_show_named(plan, *path, false, why))
                gap_add(plan, GAP_TOOLCHAIN, GAP_DOCTOR, gap_read_line(plan, *path),
                        "%s names %s, which is not shown inside", why, *path);
        }
    }
    return 0;
}

/* Doctor's and verify's probes are our own code, whatever libraries a workspace holds. */
int plan_own_libraries(struct plan *plan)
{
    const char *command = plan->argv.count ? plan->argv.at[0] : "";
    if (env_get(&plan->env, LIBRARY_PATH) &&
        (str_eq(command, SUPERVISOR_PATH) ||
         str_eq(command, read_link(AT_FDCWD, "/proc/self/exe"))))
        env_unset(&plan->env, LIBRARY_PATH);
    return 0;
}
