#include "launcher/stages/grants.h"

#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "launcher/spawn.h"
#include "launcher/stages/network/stage.h"
#include "launcher/stages/questions.h"
#include "launcher/stages/review/stage.h"
#include "launcher/stages/stages.h"
#include "launcher/watcher.h"
#include "policy/base/file.h"

static struct {
    struct run *run;
    const char *name;
    int folder, listener, inbox, inbox_entry;
    struct VEC(struct message_fds) reviews;
} desk;

void launch_layout(struct serial *serial, void *settings)
{
    struct launch_facts *facts = settings;
    serial_strings(serial, &facts->env);
    serial_strings(serial, &facts->request.argv);
    serial_value(serial, facts->request.start_agent);
}

struct sockaddr_un running_address(int folder, const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%s", folder, name);
    return address;
}

const char *running_suffix(void)
{
    struct utsname machine = {0};
    uname(&machine);
    return strf("@%.40s", machine.nodename);
}

/* No sandbox sees this state folder, but one that was launched with another HOME might. Every
 * sandbox and helper has a user namespace of its own. */
static bool is_user_on_host(int connection)
{
    struct ucred peer;
    struct stat theirs, ours;
    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
           peer.uid == geteuid() && stat(strf("/proc/%d/ns/user", peer.pid), &theirs) == 0 &&
           stat("/proc/self/ns/user", &ours) == 0 && theirs.st_ino == ours.st_ino;
}

static void greet(bool stopped)
{
    ARENA_SCOPE;
    AUTO_CLOSE int connection = accept4(desk.listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (connection < 0 || !is_user_on_host(connection))
        return;
    const struct plan *plan = desk.run->plan;
    const int *handles = run_sandbox(desk.run)->handles;
    AUTO_CLOSE int none = open("/dev/null", O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int facts =
        serial_write(launch_layout, &(struct launch_facts){plan->host->env, plan->request}, NULL);
    struct message_fds fds = {{handles[HANDLE_ROOT], handles[HANDLE_USER_NAMESPACE],
                               handles[HANDLE_MOUNT_NAMESPACE], facts, questions_board(),
                               desk.inbox_entry, network_channel()},
                              GREETING_FDS};
    for (size_t i = 0; i < fds.count; i++)
        fds.at[i] = fds.at[i] < 0 ? none : fds.at[i];
    struct greeting greeting = {CLAUDE_SANDBOX_VERSION, stopped};
    (void)message_send(connection, &greeting, sizeof greeting, &fds);
}

static void on_caller(int fd, short events, void *context)
{
    (void)fd, (void)events, (void)context;
    greet(false);
}

static void greet_while_stopped(void)
{
    greet(true);
}

static void read_notes(int inbox, short events, void *context)
{
    (void)events, (void)context;
    struct grant_note note;
    struct message_fds fds;
    while (message_receive(inbox, &note, sizeof note, &fds) > 0)
        if (fds.count)
            vec_push(&desk.reviews, fds);
    questions_collect();
}

static int listen_in_state(const struct run *run)
{
    const char *name = strf("%s%s", run->id, running_suffix());
    if ((desk.folder = make_folders(run->state, RUNNING_FOLDER, 0700)) < 0 ||
        open_channel(&desk.inbox, &desk.inbox_entry) < 0)
        return -1;
    struct sockaddr_un address = running_address(desk.folder, name);
    desk.listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (desk.listener < 0 || fcntl(desk.inbox, F_SETFL, O_NONBLOCK) < 0 ||
        bind(desk.listener, (struct sockaddr *)&address, sizeof address) < 0 ||
        listen(desk.listener, SOMAXCONN) < 0)
        return fail_errno("cannot listen in %s/" RUNNING_FOLDER, run->plan->host->state_dir);
    desk.name = name;
    return 0;
}

void grants_listen(struct run *run)
{
    if (!run_keeps_records(run))
        return;
    if (listen_in_state(run) < 0) {
        say("`claude-sandbox allow` will not reach this run: %s", failure());
        return;
    }
    desk.run = run;
    loop_watch(desk.listener, POLLIN, on_caller, NULL);
    loop_watch(desk.inbox, POLLIN, read_notes, NULL);
    watcher_serve_while_stopped(desk.listener, greet_while_stopped);
}

void grants_end(void)
{
    if (!desk.run)
        return;
    unlinkat(desk.folder, desk.name, 0);
    loop_forget(desk.listener);
    loop_forget(desk.inbox);
    close_fd(&desk.listener);
    shutdown(desk.inbox, SHUT_RD);
    read_notes(desk.inbox, 0, NULL);
    vec_each (pending, &desk.reviews)
        review_end_grant(pending);
}
