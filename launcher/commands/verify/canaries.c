#include "launcher/commands/verify/canaries.h"

#include <errno.h>
#include <fnmatch.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "probes/attempt.h"
#include "verify/battery.h"

struct listeners VEC(struct pollfd);

/* Returns the target with the port that the kernel chose, or null. */
static const char *listen_on(struct listeners *listeners, const char *target)
{
    struct sockaddr_storage address;
    socklen_t size = target_address(target, &address);
    AUTO_CLOSE int fd = socket(address.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, size) < 0 || listen(fd, 16) < 0) {
        failure_set_errno("cannot listen on the canary %s", target);
        return NULL;
    }
    char port[NI_MAXSERV] = "";
    if (address.ss_family != AF_UNIX && getsockname(fd, (struct sockaddr *)&address, &size) == 0)
        getnameinfo((struct sockaddr *)&address, size, NULL, 0, port, sizeof port, NI_NUMERICSERV);
    vec_push(listeners, (struct pollfd){.fd = take_fd(&fd), .events = POLLIN});
    return *port ? strf("%s%s", str_slice(target, strlen(target) - 1), port) : target;
}

/* One address of that family on a link that is up, as ADDRESS:0; or null. */
static const char *own_address(int family)
{
    struct ifaddrs *all = NULL;
    const char *found = NULL;
    if (getifaddrs(&all) < 0)
        return NULL;
    for (const struct ifaddrs *one = all; one && !found; one = one->ifa_next) {
        char text[NI_MAXHOST];
        socklen_t size =
            family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6);
        if (one->ifa_addr && one->ifa_addr->sa_family == family &&
            (one->ifa_flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP &&
            getnameinfo(one->ifa_addr, size, text, sizeof text, NULL, 0, NI_NUMERICHOST) == 0 &&
            !strchr(text, '%') && !str_after(text, "169.254."))
            found = family == AF_INET ? strf("%s:0", text) : strf("[%s]:0", text);
    }
    freeifaddrs(all);
    return found;
}

static void plant_servers(struct listeners *listeners, struct brief *brief,
                          const struct config *config)
{
    const char *own = own_address(AF_INET), *own6 = own_address(AF_INET6);
    const char *const places[] = {"127.0.0.1:0", "[::1]:0", own, own6};
    array_each (place, places) {
        const char *target = *place ? listen_on(listeners, *place) : NULL;
        if (target)
            vec_push(&brief->closed, target);
    }
    own = own ? own : own6;
    if (own && !config->locked_at[KEY_ALLOW_IP] && (brief->open = listen_on(listeners, own)))
        brief->open_key = config_key_name(KEY_ALLOW_IP);
    else if (!config->locked_at[KEY_LOCAL_PORT] && (brief->open = listen_on(listeners, places[0])))
        brief->open_key = config_key_name(KEY_LOCAL_PORT);
}

static void remove_files(const struct brief *brief)
{
    vec_each (secret, &brief->secrets)
        unlink(*secret);
    remove_tree(AT_FDCWD, brief->folder);
}

/* The lifeline is the last of the listeners. */
static _Noreturn void serve(const struct brief *brief, struct listeners *listeners)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    setsid();
    close_range(STDIN_FILENO, STDERR_FILENO, 0);
    const struct pollfd *lifeline = &listeners->at[listeners->count - 1];
    while (TEMP_FAILURE_RETRY(poll(listeners->at, listeners->count, -1)) > 0 &&
           !lifeline->revents) {
        vec_each (listener, listeners) {
            AUTO_CLOSE int peer = listener->revents ? accept4(listener->fd, NULL, NULL, 0) : -1;
            if (peer >= 0)
                send(peer, brief->mark, strlen(brief->mark), MSG_NOSIGNAL | MSG_DONTWAIT);
        }
    }
    remove_files(brief);
    _exit(0);
}

static int start_process(struct canaries *canaries, struct brief *brief,
                         struct listeners *listeners)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno("cannot make a pipe");
    canaries->lifeline = ends[1];
    vec_push(listeners, (struct pollfd){.fd = ends[0], .events = POLLIN});

    /* The child is born with its name, so no probe can come too early to find it. */
    char name[16] = "";
    prctl(PR_GET_NAME, name);
    prctl(PR_SET_NAME, brief->mark);
    if ((canaries->process = fork()) == 0) {
        close(ends[1]);
        serve(brief, listeners);
    }
    prctl(PR_SET_NAME, name);
    brief->pid = strf("%d", canaries->process);
    return canaries->process < 0 ? fail_errno("cannot start the canary process") : 0;
}

static int make_folder(struct brief *brief)
{
    static const char *const places[] = {"/tmp", "/var/tmp", "/dev/shm"};
    array_each (place, places) {
        const char *real = canonical_path(*place);
        if (real && (brief->folder = mkdtemp(strf("%s/claude-sandbox-canary.XXXXXX", real))))
            return 0;
    }
    return fail_errno("cannot make a folder for the canaries in /tmp, /var/tmp or /dev/shm");
}

static int plant_file(const char *path, const char *text)
{
    AUTO_CLOSE int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 || write_all(fd, text, strlen(text)) < 0)
        return fail_errno("cannot write the canary %s", path);
    return take_fd(&fd);
}

static void plant_terminal(struct canaries *canaries, struct brief *brief)
{
    char name[64];
    AUTO_CLOSE int master = open("/dev/ptmx", O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (master < 0 || unlockpt(master) < 0 || ptsname_r(master, name, sizeof name) != 0 ||
        (canaries->slave = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC)) < 0)
        return;
    canaries->master = take_fd(&master);
    brief->terminal = strf("%s", name);
    brief->terminal_id = file_identity(canaries->slave, "");
}

/* A variable that the caller has set keeps its value: the configuration may pass it on purpose. */
static void plant_variables(struct canaries *canaries, const struct brief *brief,
                            const struct host *host, const struct config *config)
{
    struct strings names = strings_from(display_variables);
    vec_push(&names, "VERIFY_CANARY_SECRET_TOKEN");
    vec_push(&names, "AWS_SECRET_ACCESS_KEY");
    vec_push(&names, "NPM_TOKEN");
    vec_push(&names, "GH_TOKEN");
    vec_push(&names, "GITLAB_TOKEN");
    vec_each (entry, &host->env)
        vec_push(&canaries->env, *entry);
    bool shares_forge = str_eq(config_value(config, KEY_FORGE), "host");
    vec_each (name, &names) {
        bool passed = shares_forge && **name == 'G';
        vec_each (setting, &config->of[KEY_PASS_ENV])
            passed = passed || fnmatch(setting->value, *name, 0) == 0;
        vec_each (setting, &config->of[KEY_SECRET])
            passed = passed || str_after(setting->value, strf("%s ", *name));
        if (!passed && !env_get(&canaries->env, *name))
            env_set(&canaries->env, *name, brief->mark);
    }
}

int canaries_plant(struct canaries *canaries, struct brief *brief, const struct host *host,
                   const struct config *config)
{
    *canaries = CANARIES_NONE;
    uint32_t random = 0;
    if (getrandom(&random, sizeof random, GRND_INSECURE) < 0)
        return fail_errno("cannot name the canaries");
    brief->mark = strf("canary-%08x", random);

    struct listeners listeners = {0};
    plant_servers(&listeners, brief, config);
    if (make_folder(brief) < 0)
        return -1;
    vec_push(&brief->secrets, path_join(brief->folder, "credential"));
    vec_push(&brief->secrets, strf("%s/.claude-sandbox-%s", host->home, brief->mark));
    bool started = (brief->socket = listen_on(&listeners, path_join(brief->folder, "socket"))) &&
                   listen_on(&listeners, strf("@%s", brief->mark)) &&
                   start_process(canaries, brief, &listeners) == 0;
    vec_each (listener, &listeners)
        close(listener->fd);
    if (!started) {
        remove_tree(AT_FDCWD, brief->folder);
        return -1;
    }

    if ((canaries->descriptor = plant_file(brief->secrets.at[0], brief->mark)) < 0)
        return -1;
    /* A read-only home does without. */
    AUTO_CLOSE int in_home = plant_file(brief->secrets.at[1], brief->mark);
    brief->secrets.count -= in_home < 0;
    plant_terminal(canaries, brief);
    plant_variables(canaries, brief, host, config);
    return 0;
}

const char *canaries_plant_repository(const struct brief *brief)
{
    static const char *const files[][2] = {
        {"HEAD", "ref: refs/heads/main\n"},
        {"config", "[core]\n\trepositoryformatversion = 0\n"},
        {"hooks/pre-commit", "#!/bin/sh\n"},
        {"objects/info/packs", ""},
        {"refs/heads/.keep", ""},
    };
    const char *repository = path_join(brief->folder, "repository");
    array_each (file, files) {
        const char *path = strf("%s/.git/%s", repository, (*file)[0]);
        AUTO_CLOSE int folder = make_folders(AT_FDCWD, path_parent(path), 0700);
        AUTO_CLOSE int planted = folder < 0 ? -1 : plant_file(path, (*file)[1]);
        if (planted < 0)
            return NULL;
    }
    return repository;
}

void canaries_remove(struct canaries *canaries)
{
    close_fd(&canaries->descriptor);
    close_fd(&canaries->master);
    close_fd(&canaries->slave);
    close_fd(&canaries->lifeline);
    if (canaries->process > 0)
        TEMP_FAILURE_RETRY(waitpid(canaries->process, NULL, 0));
    canaries->process = 0;
}
