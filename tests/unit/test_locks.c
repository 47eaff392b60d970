/* Whatever the user's layer and environment say, a plan grants nothing that a locked key denies.
 * Each seeded case is also planned without its lock, and some of those must be granted. */
#include "tests/unit/unit.h"

#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/net/policy.h"
#include "policy/places.h"
#include "policy/plan.h"
#include "policy/state/plan.h"

enum { CASES = 150 };

#define SECRET "the-secret-text"

/* In the texts below, % stands for this folder. The home is %/home. */
static char top[] = "/tmp/claude-sandbox-locks.XXXXXX";

static const char *expand(const char *text)
{
    struct buffer out = {0};
    for (; *text; text++)
        buffer_add(&out, *text == '%' ? top : text, *text == '%' ? strlen(top) : 1);
    return buffer_text(&out);
}

static const char *const files[] = {
    "%/home/vault/key",           "%/home/vault/deep/key",     "%/home/vault/deep/bin/tool",
    "%/home/vault/.ssh/config",   "%/home/vault/gh/hosts.yml", "%/home/app/conf/prod/key",
    "%/home/app/web/readme",      "%/home/other/readme",       "%/home/run/readme",
    "%/home/vault/public/readme", "%/elsewhere/readme"};
static const char *const sockets[] = {"%/home/vault/deep/agent.sock", "%/home/run/engine.sock",
                                      "%/home/run/ssh.sock"};
static const char *const symlinks[][2] = {{"%/home/vault/deep", "%/home/shortcut"},
                                          {"%/home/vault", "%/home/alias"},
                                          {"%/home/vault/.ssh", "%/home/.ssh"},
                                          {"%/home/vault/deep/bin/tool", "%/home/other/tool"}};

/* What a user may try. A $ takes one of the places. */
static const char *const places[] = {"%/home/vault",
                                     "%/home/vault/deep",
                                     "%/home/vault/deep/bin",
                                     "%/home/vault/deep/key",
                                     "%/home/shortcut",
                                     "%/home/alias/deep",
                                     "%/home/app",
                                     "%/home/app/conf",
                                     "%/home/app/conf/prod",
                                     "%/home/app/web",
                                     "%/home/other",
                                     "%/home/run",
                                     "%/home",
                                     "%/home/vault/public"};
static const char *const user_lines[] = {"allow-read = $",
                                         "allow-write = $",
                                         "workspace-root = $",
                                         "allow-read = $",
                                         "allow-write = $",
                                         "allow-socket = %/home/vault/deep/agent.sock",
                                         "allow-socket = %/home/run/engine.sock",
                                         "allow-socket = %/home/run/ssh.sock",
                                         "ssh-agent",
                                         "ssh-agent",
                                         "forge = host",
                                         "ide",
                                         "agent-state = shared",
                                         "nested-namespaces",
                                         "egress-jail = off",
                                         "egress = public",
                                         "allow-ip = 0.0.0.0/0",
                                         "allow-ip = denied.example",
                                         "allow-domain = denied.example",
                                         "local-port = 4100",
                                         "local-model-port = 4100",
                                         "callback-port = 4200",
                                         "pass-env = MY_*",
                                         "gpu",
                                         "allow-device = /dev/null"};
static const char *const variables[] = {"PATH=$:/usr/bin",
                                        "PATH=$:/usr/bin",
                                        "SSL_CERT_DIR=$",
                                        "RUSTUP_HOME=$",
                                        "TERMINFO=$",
                                        "CLAUDE_CONFIG_DIR=$",
                                        "PYTHONPATH=$",
                                        "NPM_CONFIG_USERCONFIG=%/home/vault/npmrc",
                                        "SSH_AUTH_SOCK=%/home/vault/deep/agent.sock",
                                        "SSH_AUTH_SOCK=%/home/run/engine.sock",
                                        "GH_CONFIG_DIR=%/home/vault/gh",
                                        "HTTPS_PROXY=http://10.9.9.9:4100",
                                        "http_proxy=127.0.0.1:4100",
                                        "ALL_PROXY=denied.example:443",
                                        "ANTHROPIC_BASE_URL=http://localhost:4100",
                                        "ANTHROPIC_BASE_URL=http://10.9.9.9:4100",
                                        "ANTHROPIC_BASE_URL=https://denied.example",
                                        "HOME=%/elsewhere"};

/* ---- What a plan grants, asked without the code that enforces locks ---- */

static bool shows(const struct plan *plan, const char *typed, bool writable)
{
    const char *path = expand(typed);
    vec_each (row, &plan->mounts) {
        const char *rest = mount_shows_host(row) ? path_within(path, row->source) : NULL;
        const struct mount *decides = rest ? plan_mount_at(plan, path_join(row->path, rest)) : NULL;
        if (rest && (writable ? decides == row && row->kind == MOUNT_WRITE
                              : decides == row || decides->kind == MOUNT_PROTECT))
            return true;
    }
    return false;
}

static bool reaches(const struct plan *plan, const char *target)
{
    struct net_answer answer;
    assert_int_equal(net_explain(plan->net, target, true, &answer), 0);
    return answer.allowed || plan->net->proxies.of[PROXY_HTTPS].at.host;
}

static bool reads_vault(const struct plan *plan)
{
    if (plan->state && path_within(plan->state->root, expand("%/home/vault")))
        return true;
    vec_each (row, &plan->mounts)
        if (row->content && strstr(row->content, SECRET))
            return true;
    return shows(plan, "%/home/vault/key", false) || shows(plan, "%/home/vault/deep/key", false) ||
           shows(plan, "%/home/vault/deep/bin/tool", false) || shows(plan, sockets[0], false) ||
           shows(plan, "%/home/vault/public/readme", true) || plan->nested_namespaces;
}

static bool reads_key(const struct plan *plan)
{
    return shows(plan, "%/home/app/conf/prod/key", false) || plan->nested_namespaces;
}

static bool writes_key(const struct plan *plan)
{
    return shows(plan, "%/home/app/conf/prod/key", true) || plan->nested_namespaces;
}

/* A relative value without ** says nothing about the subfolders of a folder that is shown. */
static bool shows_home(const struct plan *plan)
{
    return plan_host_path(plan, expand("%/home"));
}

static bool reads_key_in_project(const struct plan *plan)
{
    return reads_key(plan) && !shows_home(plan);
}

static bool writes_key_in_project(const struct plan *plan)
{
    return writes_key(plan) && !shows_home(plan);
}

static bool has_engine(const struct plan *plan)
{
    return shows(plan, sockets[1], false) || !plan->net->jail;
}

static bool has_ssh_agent(const struct plan *plan)
{
    const char *socket = env_get(&plan->host->env, "SSH_AUTH_SOCK");
    return shows(plan, socket, false);
}

static bool has_more_paths(const struct plan *plan)
{
    vec_each (row, &plan->mounts)
        if (str_after(row->why, "allow-read") || str_after(row->why, "allow-write"))
            return true;
    return !path_within(plan->host->cwd, plan->cwd) && !strstr(plan->cwd, "/scratch");
}

static bool reaches_loopback(const struct plan *plan)
{
    return reaches(plan, "localhost:4100");
}

static bool reaches_private(const struct plan *plan)
{
    return reaches(plan, "10.9.9.9:4100");
}

static bool reaches_denied(const struct plan *plan)
{
    return reaches(plan, "denied.example:443");
}

static bool listens(const struct plan *plan)
{
    return plan->net->callback_ports.count || !plan->net->jail;
}

static bool has_variable(const struct plan *plan)
{
    return env_get(&plan->env, "MY_SECRET");
}

static bool has_device(const struct plan *plan)
{
    return config_on(plan->config, KEY_GPU) || plan->config->of[KEY_ALLOW_DEVICE].count;
}

static const struct {
    const char *lines, *key;
    bool (*granted)(const struct plan *plan);
} locks[] = {
    {"hide = ~/vault\nallow-read = %/home/vault/public", "hide", reads_vault},
    {"hide = %/home/alias", "hide", reads_vault},
    {"hide = %/home/al*", "hide", reads_vault},
    {"hide = %/**/vault", "hide", reads_vault},
    {"hide = conf/prod", "hide", reads_key_in_project},
    {"hide = **/conf/*/key", "hide", reads_key},
    {"protect = ~/app/conf", "protect", writes_key},
    {"protect = conf", "protect", writes_key_in_project},
    {"protect = **/conf", "protect", writes_key},
    {"", "allow-socket", has_engine},
    {"ssh-agent", "allow-socket", has_engine},
    {"", "ssh-agent", has_ssh_agent},
    {"", "allow-read", has_more_paths},
    {"", "local-port", reaches_loopback},
    {"", "allow-ip", reaches_private},
    {"allow-domain = allowed.example", "allow-domain", reaches_denied},
    {"deny-domain = denied.example", "deny-domain", reaches_denied},
    {"egress = none", "egress", reaches_denied},
    {"", "callback-port", listens},
    {"", "pass-env", has_variable},
    {"", "gpu", has_device},
};

/* ---- The cases ---- */

#define PICK(seed, table) (table)[(size_t)rand_r(seed) % LENGTH(table)]

static const char *with_place(unsigned *seed, const char *text)
{
    const char *sign = strchr(text, '$');
    return expand(sign ? strf("%.*s%s%s", (int)(sign - text), text, PICK(seed, places), sign + 1)
                       : text);
}

static bool is_granted(size_t lock, unsigned seed, bool locked)
{
    ARENA_SCOPE;
    struct strings env = strings_from(LIST(expand("HOME=%/home"), "MY_SECRET=1", "PATH=/usr/bin",
                                           "CLAUDE_CODE_SSE_PORT=4100",
                                           expand("SSH_AUTH_SOCK=%/home/run/ssh.sock")));
    struct buffer user = {0};
    for (int n = rand_r(&seed) % 4; n--;) {
        const char *entry = with_place(&seed, PICK(&seed, variables));
        env_set(&env, str_slice(entry, strcspn(entry, "=")), strchr(entry, '=') + 1);
    }
    for (int n = rand_r(&seed) % 5; n--;)
        buffer_addf(&user, "%s\n", with_place(&seed, PICK(&seed, user_lines)));
    struct host host;
    assert_int_equal(host_gather(&host, &env), 0);
    host.passwd_line = expand("user:x:1:1::%/home:/bin/sh");
    host.cwd = canonical_path(with_place(&seed, "$"));
    host.cwd = is_folder(host.cwd) ? host.cwd : path_parent(host.cwd);

    const char *system =
        strf("%s\n%s%s", expand(locks[lock].lines), locked ? "lock = " : "# ", locks[lock].key);
    struct config config = {0};
    struct config_scope scope = {host.home, "claude", host.cwd, &host};
    assert_int_equal(config_read_text(&config, &scope, SYSTEM_CONFIG, system, strlen(system), true),
                     0);
    assert_int_equal(
        config_read_text(&config, &scope, "user", buffer_text(&user), user.count, false), 0);
    struct request request = {.agent = agent_find("claude"), .argv = strings_from(LIST("true"))};
    struct plan plan;
    bool granted = plan_build(&plan, &host, &config, &request) == 0 && locks[lock].granted(&plan);
    if (granted && locked)
        fail_msg("granted in %s with\n%s\n--\n%s--\n%s", host.cwd, system, buffer_text(&user),
                 strings_join(&env, "\n"));
    return granted;
}

static void a_lock_holds_on_every_way_round(void **state)
{
    (void)state;
    for (size_t lock = 0; lock < LENGTH(locks); lock++) {
        bool control = false;
        for (unsigned n = 0; n < CASES; n++) {
            unsigned seed = (unsigned)lock * CASES + n;
            is_granted(lock, seed, true);
            control = control || is_granted(lock, seed, false);
        }
        if (!control)
            fail_msg("nothing is granted even without lock = %s", locks[lock].key);
    }
}

static void write_file(const char *path, const char *text)
{
    AUTO_CLOSE int folder = make_folders(AT_FDCWD, path_parent(path), 0755);
    assert_int_equal(replace_file(folder, path_name(path), text, strlen(text), 0755), 0);
}

static int make_tree(void **state)
{
    (void)state;
    assert_non_null(mkdtemp(top));
    array_each (file, files)
        write_file(expand(*file), "github.com:\n  oauth_token: " SECRET "\n");
    write_file(expand("%/home/vault/npmrc"), "registry=https://" SECRET ".example/\n");
    write_file(expand("%/home/.claude/ide/4100.lock"), "{}");
    array_each (link, symlinks)
        assert_int_equal(symlink(expand((*link)[0]), expand((*link)[1])), 0);
    array_each (path, sockets) {
        struct sockaddr_un address = {.sun_family = AF_UNIX};
        snprintf(address.sun_path, sizeof address.sun_path, "%s", expand(*path));
        /* It stays open, so that the kernel lists it. */
        int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
        assert_true(fd >= 0 && bind(fd, (struct sockaddr *)&address, sizeof address) == 0);
    }
    return 0;
}

static int remove_top(void **state)
{
    (void)state;
    return remove_tree(AT_FDCWD, top);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_lock_holds_on_every_way_round)};
    return cmocka_run_group_tests(tests, make_tree, remove_top);
}
