/* Opens a URL in the host's browser. The control helper has checked its form, and the broker has
 * judged its host. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launcher/portal/portal.h"
#include "policy/base/clock.h"
#include "policy/base/file.h"
#include "policy/browser.h"
#include "policy/inside.h"

enum { OPENS_MAX = 5, WINDOW_MS = 60000, START_MS = 1000 };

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

static int find_browser(const struct portal_setup *setup, struct invocation *invocation)
{
    const char *chosen = env_get(&setup->host.env, "BROWSER");
    struct strings names = str_split(chosen ? chosen : "", ":");
    vec_push(&names, "wslview");
    vec_push(&names, BROWSER_NAME);
    vec_each (name, &names)
        if (desktop_program(setup, *name, invocation) == 0)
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

static int open_page(const struct portal_setup *setup)
{
    struct invocation invocation;
    if (!browser_url_is_harmless(setup->text))
        return fail("only an https URL is opened");
    if (find_browser(setup, &invocation) < 0 || count_open(setup) < 0)
        return -1;
    vec_push(&invocation.argv, setup->text);
    return start_browser(&invocation);
}

void portal_open(const struct portal_setup *setup)
{
    AUTO_JSON cJSON *reply = open_page(setup) < 0 ? NULL : cJSON_CreateObject();
    control_reply(setup->target, reply);
}
