/* Opens a URL from inside in the host's browser. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launcher/portal/portal.h"
#include "policy/base/clock.h"
#include "policy/base/file.h"
#include "policy/browser.h"
#include "policy/credentials/rules.h"
#include "policy/inside.h"
#include "policy/net/name.h"

enum { OPENS_MAX = 5, WINDOW_MS = 60000, START_MS = 1000 };

/* Only the broker knows the run's grants, and what a name resolves to. */
static int check_policy(const struct portal *portal, const char *target)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return fail_errno("cannot ask for a verdict");
    AUTO_CLOSE int ours = pair[0];
    (void)portal_tell(portal, PORTAL_VERDICT, target, pair[1]);
    close_fd(&pair[1]);
    AUTO_JSON cJSON *answer = control_receive(ours);
    if (!answer)
        return -1;
    /* The browser would reach the host's loopback, and ask the LAN for a .local name. */
    if (json_string(answer, "server") || strcasestr(target, ".local:"))
        return fail("%s is another server on the host than inside", target);
    if (!json_is_true(answer, "allowed"))
        return fail("%s is denied: %s", target, json_string(answer, "rule"));
    return 0;
}

/* The browser's requests do not pass the keeper, so no allow-request line could bind them. */
static int check_request_rules(const struct portal *portal, const char *target)
{
    struct request_rules rules = {0};
    vec_each (line, &portal->setup.request_rules)
        if (request_rules_add(&rules, line->value, "") < 0)
            return -1;
    struct web_request request = {.host = name_clean(str_slice(target, strcspn(target, ":")))};
    return request.host && request_rule_for(&rules, &request)
               ? fail("%s has allow-request lines, which a browser would not obey", request.host)
               : 0;
}

/* The file holds the times of the latest opens, for all runs in the workspace. */
static int count_open(const struct portal_setup *setup)
{
    AUTO_CLOSE int file = companion_open_lock(&setup->host, setup->workspace, "browser");
    int64_t times[OPENS_MAX + 1] = {0};
    if (file < 0 || flock(file, LOCK_EX) < 0 || read(file, times, OPENS_MAX * sizeof *times) < 0)
        return fail_errno("cannot count the opened URLs");
    int64_t now = times[OPENS_MAX] = monotonic_ms();
    /* A time in the future is from before a reboot. */
    if (times[0] && times[0] <= now && now - times[0] < WINDOW_MS)
        return fail("%d URLs were opened within a minute, which is the limit", OPENS_MAX);
    return pwrite(file, times + 1, OPENS_MAX * sizeof *times, 0) < 0
               ? fail_errno("cannot count the opened URLs")
               : 0;
}

static int find_browser(const struct portal *portal, struct invocation *invocation)
{
    const char *chosen = env_get(&portal->setup.host.env, "BROWSER");
    struct strings names = str_split(chosen ? chosen : "", ":");
    vec_push(&names, "wslview");
    vec_push(&names, BROWSER_NAME);
    vec_each (name, &names)
        if (desktop_program(portal, *name, invocation) == 0)
            return 0;
    return -1;
}

/* The program may become the browser and outlive the run, so only an early failure counts. */
static int start_browser(const struct invocation *invocation)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    pid_t child;
    sigemptyset(&none);
    errno = ENOMEM;
    bool failed = posix_spawn_file_actions_init(&actions) || posix_spawnattr_init(&attributes) ||
                  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK) ||
                  posix_spawnattr_setsigmask(&attributes, &none);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        failed = failed || posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
    if (failed || (errno = posix_spawn(&child, invocation->program, &actions, &attributes,
                                       (char *const *)invocation->argv.at,
                                       (char *const *)invocation->env.at)))
        return fail_errno("cannot start %s", invocation->program);
    AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, child, 0);
    int status = 0;
    if (poll(&(struct pollfd){process, POLLIN, 0}, 1, START_MS) > 0)
        waitpid(child, &status, 0);
    return status ? fail("%s failed with status %d", invocation->program, shell_status(status)) : 0;
}

static int open_page(const struct portal *portal)
{
    const char *url = portal->setup.text, *target = browser_target(url);
    struct invocation invocation;
    if (!target || check_request_rules(portal, target) < 0 || check_policy(portal, target) < 0 ||
        find_browser(portal, &invocation) < 0 || count_open(&portal->setup) < 0)
        return -1;
    vec_push(&invocation.argv, url);
    return start_browser(&invocation);
}

void portal_open(const struct portal *portal)
{
    AUTO_JSON cJSON *reply = open_page(portal) < 0 ? NULL : cJSON_CreateObject();
    control_reply(portal->setup.target, reply);
}
