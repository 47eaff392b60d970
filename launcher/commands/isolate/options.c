/* From the command line to an isolation. All that can be refused is refused here, before anything
 * runs. */
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "launcher/commands/isolate/isolate.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/environment.h"
#include "policy/plan/locks.h"
#include "verify/audit/lines.h"

enum { REPEAT_MAX = 1000 };

#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

struct typed_options {
    struct strings files, keeps, variables, domains, ports, private, private_variables;
    const char *repeat;
    bool network;
};

const char *isolation_host_path(const struct host *host, const char *typed)
{
    const char *below_home = str_eq(typed, "~") ? "" : str_after(typed, "~/");
    return path_clean(below_home ? strf("%s/%s", host->home, below_home)
                                 : path_join(host->cwd, typed));
}

/* ---- The configuration ---- */

/* The administrator's limits and locks hold, but what they grant to agents is not for this tool. */
static int load_limits(struct config *config, const struct host *host, bool with_network)
{
    static const enum key limits[] = {
        KEY_HIDE,      KEY_PROTECT,         KEY_DENY_DOMAIN,       KEY_LIMIT_MEMORY,
        KEY_LIMIT_TMP, KEY_LIMIT_PROCESSES, KEY_NESTED_NAMESPACES, KEY_LOCK};
    static const enum key network[] = {KEY_EGRESS, KEY_ALLOW_DOMAIN, KEY_ALLOW_IP};
    struct config system = {0};
    if (config_load_system(&system, &(struct config_scope){host->home, NULL, host->cwd, host}) < 0)
        return -1;
    *config = system;
    memset(config->of, 0, sizeof config->of);
    array_each (key, limits)
        config->of[*key] = system.of[*key];
    array_each (key, network)
        if (with_network || *key == KEY_EGRESS)
            config->of[*key] = system.of[*key];
    vec_push(&config->of[KEY_LOCAL_MODEL_PORT], (struct setting){"0", "isolate"});
    return 0;
}

static int add_all(struct config *config, enum key key, const struct strings *values,
                   const char *option)
{
    vec_each (value, values)
        if (config_add(config, key, *value, option) < 0)
            return -1;
    return 0;
}

static int check_transfers(const struct isolation *isolation)
{
    const struct host *host = &isolation->host;
    struct config system;
    if (config_load_system(&system, &(struct config_scope){host->home, NULL, host->cwd, host}) < 0)
        return -1;
    vec_each (file, &isolation->files)
        if (locks_check_copy(host, &system, file->host, false) < 0)
            return fail("--file %s: %s", file->host, failure());
    vec_each (keep, &isolation->keeps)
        if (locks_check_copy(host, &system, keep->host, true) < 0)
            return fail("--keep %s: %s", keep->host, failure());
    return 0;
}

static int configure(struct isolation *isolation, const struct typed_options *typed)
{
    struct config *offline = &isolation->offline, *online = &isolation->online;
    if (typed->network && typed->domains.count)
        return fail("--network already allows every domain; give it or --domain, not both");
    if (load_limits(offline, &isolation->host, false) < 0 ||
        load_limits(online, &isolation->host, typed->network) < 0 ||
        add_all(offline, KEY_ALLOW_READ, &isolation->reads, "--read") < 0 ||
        add_all(online, KEY_ALLOW_READ, &isolation->reads, "--read") < 0 ||
        add_all(offline, KEY_PASS_ENV, &isolation->variables, "--env") < 0 ||
        add_all(online, KEY_PASS_ENV, &isolation->variables, "--env") < 0 ||
        add_all(online, KEY_ALLOW_DOMAIN, &typed->domains, "--domain") < 0 ||
        add_all(online, KEY_LOCAL_PORT, &typed->ports, "--local-port") < 0)
        return -1;

    /* Less network than a lock sets is always allowed. */
    bool shut = str_eq(config_value(online, KEY_EGRESS), "none");
    if (shut && online->locked_at[KEY_EGRESS] && (typed->network || typed->domains.count))
        return fail("no network can be allowed: egress is locked to none at %s",
                    online->locked_at[KEY_EGRESS]);
    vec_push(&offline->of[KEY_EGRESS], (struct setting){"none", "isolate"});
    const char *egress = typed->domains.count ? "allowlist" : typed->network ? "public" : "none";
    if (!typed->network || shut)
        vec_push(&online->of[KEY_EGRESS], (struct setting){egress, "isolate"});
    return 0;
}

/* ---- Variables and private strings ---- */

static int read_variables(struct isolation *isolation, const struct typed_options *typed)
{
    struct strings *env = &isolation->host.env;
    vec_each (variable, &typed->variables) {
        size_t length = strcspn(*variable, "=");
        const char *name = str_slice(*variable, length);
        /* pass-env would take a wildcard for many variables, and a list for several. */
        if (!length || name[strspn(name, NAME_CHARACTERS)])
            return fail(
                "--env takes one variable's name, of letters, digits and _, then perhaps =VALUE");
        if (env_reserved(name))
            return fail("--env %s: the sandbox never takes that variable from outside; set it "
                        "inside, with: -- env %s=VALUE COMMAND",
                        name, name);
        if ((*variable)[length])
            env_set(env, name, *variable + length + 1);
        else if (!env_get(env, name))
            return fail("--env %s: that variable is not set", name);
        vec_push(&isolation->variables, name);
    }
    vec_each (value, &typed->private)
        vec_push(&isolation->private,
                 (struct secret){strf("private %zu", isolation->private.count + 1), *value});
    vec_each (name, &typed->private_variables)
        vec_push(&isolation->private, (struct secret){strf("$%s", *name), env_get(env, *name)});
    vec_each (secret, &isolation->private)
        if (!secret->value || !*secret->value)
            return fail("%s is empty or unset, so there is nothing to look for", secret->label);
    return 0;
}

/* ---- Files in and out ---- */

static int check_inside(const char *option, const char **inside)
{
    const char *below_home = str_after(*inside, "~/"),
               *relative = below_home ? below_home : *inside;
    const char *clean = path_clean(strf("/%s", relative)) + 1;
    if (relative[0] == '/' || !*clean || str_eq(*inside, "~") ||
        strstr(strf("/%s/", relative), "/../"))
        return fail("%s: '%s' must lie in the run's working folder (a relative path) or in its "
                    "home (~/...)",
                    option, *inside);
    *inside = strf("%s%s", below_home ? "~/" : "./", clean);
    return 0;
}

/* The shell has usually put the real home in the place of "~". */
static const char *with_tilde(const struct host *host, const char *path)
{
    const char *rest = path_within(path, host->home);
    return rest || (rest = path_within(path, host->home_given)) ? strf("~/%s", rest) : path;
}

static const char *usual_place(const struct isolation *isolation, const char *path)
{
    const struct host *host = &isolation->host;
    const char *below_cwd = path_within(path, host->cwd), *below_home = with_tilde(host, path);
    if (below_cwd && *below_cwd && !path_within(host->home, host->cwd))
        return below_cwd;
    return below_home != path ? below_home : path_name(path);
}

/* "A=B" or "A"; *second is null for the latter. */
static const char *split_pair(const char *typed, const char **second)
{
    const char *sign = strrchr(typed, '=');
    *second = sign ? sign + 1 : NULL;
    return sign ? str_slice(typed, (size_t)(sign - typed)) : typed;
}

/* A target that is plainly a folder gets the name within it. */
static const char *within_folder(const char *target, const char *name)
{
    return str_ends(target, "/") || str_eq(target, ".") ? path_join(target, name) : target;
}

static int check_throwaway(const struct isolation *isolation, const char *option,
                           const char *inside)
{
    if (inside[0] != '~' && (isolation->read_cwd || isolation->write_cwd))
        return fail("%s %s: the run's working folder is the current one; use a path in its home "
                    "(~/...)",
                    option, inside);
    return 0;
}

static int read_file_option(struct isolation *isolation, const char *typed)
{
    struct transfer file = {0};
    const char *source = file_exists(AT_FDCWD, typed) ? typed : split_pair(typed, &file.inside);
    file.host = isolation_host_path(&isolation->host, source);
    struct stat status;
    if (stat(file.host, &status) < 0)
        return fail_errno("--file %s", file.host);
    if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
        return fail("--file %s: not a regular file or a folder", file.host);
    if (file.inside && S_ISREG(status.st_mode))
        file.inside = within_folder(file.inside, path_name(file.host));
    file.inside =
        file.inside ? with_tilde(&isolation->host, file.inside) : usual_place(isolation, file.host);
    if (check_inside("--file", &file.inside) < 0 ||
        check_throwaway(isolation, "--file", file.inside) < 0)
        return -1;
    vec_each (other, &isolation->files)
        if (path_within(other->inside, file.inside))
            return fail("--file: %s would replace %s; name a folder before the files that go into "
                        "it",
                        file.inside, other->inside);
    vec_push(&isolation->files, file);
    return 0;
}

const char *isolation_kept_path(const struct isolation *isolation, const struct transfer *keep,
                                uint64_t number)
{
    return isolation->repeat > 1 ? strf("%s.%ju", keep->host, (uintmax_t)number) : keep->host;
}

static int read_keep_option(struct isolation *isolation, const char *typed)
{
    const char *target;
    struct transfer keep = {.inside = with_tilde(&isolation->host, split_pair(typed, &target))};
    if (check_inside("--keep", &keep.inside) < 0 ||
        check_throwaway(isolation, "--keep", keep.inside) < 0)
        return -1;
    keep.host = isolation_host_path(&isolation->host,
                                    within_folder(target ? target : ".", path_name(keep.inside)));
    keep.host_parent = open(path_parent(keep.host), O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (keep.host_parent < 0 || faccessat(keep.host_parent, ".", W_OK, 0) < 0)
        return fail_errno("--keep: cannot write in %s", path_parent(keep.host));
    for (uint64_t number = 1; number <= isolation->repeat; number++)
        if (file_exists(AT_FDCWD, isolation_kept_path(isolation, &keep, number)))
            return fail("--keep would overwrite %s; remove it, or give another name after =",
                        isolation_kept_path(isolation, &keep, number));
    vec_each (other, &isolation->keeps)
        if (str_eq(other->host, keep.host))
            return fail("--keep names %s twice; give another name after =", keep.host);
    vec_push(&isolation->keeps, keep);
    return 0;
}

/* ---- The rest ---- */

static int check_rest(struct isolation *isolation)
{
    const struct host *host = &isolation->host;
    if (isolation->no_watch && isolation->watches.count)
        return fail("give --watch or --no-watch, not both");
    vec_each (prefix, &isolation->fail_on)
        if (!**prefix || strlen(*prefix) >= LINE_START_MAX || strpbrk(*prefix, "\r\n"))
            return fail("--fail-on takes the start of one line, of 1 to %d bytes",
                        LINE_START_MAX - 1);
    vec_each (expectation, &isolation->expectations)
        if (expectation_check(*expectation) < 0)
            return -1;
    vec_each (root, &isolation->watches)
        *root = isolation_host_path(host, *root);
    vec_each (path, &isolation->reads)
        if (access(*path = isolation_host_path(host, *path), F_OK) < 0)
            return fail_errno("--read %s", *path);
    return 0;
}

int isolation_read(struct isolation *isolation, struct call *call)
{
    *isolation = (struct isolation){.version_flag = "--version"};
    struct typed_options typed = {.repeat = "1"};
    const struct option options[] = {
        {"--file", .values = &typed.files},
        {"--env", .values = &typed.variables},
        {"--domain", .values = &typed.domains},
        {"--local-port", .values = &typed.ports},
        {"--network", .flag = &typed.network},
        {"--read", .values = &isolation->reads},
        {"--read-cwd", .flag = &isolation->read_cwd},
        {"--write-cwd", .flag = &isolation->write_cwd},
        {"--keep", .values = &typed.keeps},
        {"--report", .value = &isolation->report},
        {"--private", .values = &typed.private},
        {"--private-env", .values = &typed.private_variables},
        {"--version-flag", .value = &isolation->version_flag},
        {"--watch", .values = &isolation->watches},
        {"--no-watch", .flag = &isolation->no_watch},
        {"--expect", .values = &isolation->expectations},
        {"--fail-on", .values = &isolation->fail_on},
        {"--validate", .value = &isolation->validator},
        {"--repeat", .value = &typed.repeat},
        {0},
    };
    if (call_options(call, options, OPERANDS_COMMAND) < 0 ||
        host_gather(&isolation->host, &call->env) < 0)
        return -1;
    isolation->command = call->args;
    if (!isolation->command.count)
        return fail("isolate needs a command to run; see claude-sandbox isolate --help");
    if (!str_number(typed.repeat, REPEAT_MAX, &isolation->repeat) || !isolation->repeat)
        return fail("--repeat takes a number from 1 to %d, not '%s'", REPEAT_MAX, typed.repeat);
    vec_each (file, &typed.files)
        if (read_file_option(isolation, *file) < 0)
            return -1;
    vec_each (keep, &typed.keeps)
        if (read_keep_option(isolation, *keep) < 0)
            return -1;
    if (read_variables(isolation, &typed) < 0 || check_rest(isolation) < 0 ||
        check_transfers(isolation) < 0)
        return -1;
    return configure(isolation, &typed);
}
