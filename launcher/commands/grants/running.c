#include "launcher/commands/grants/running.h"

#include <errno.h>
#include <stddef.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/plan/published.h"
#include "sandbox/root/graft.h"

/* A supervisor that is carrying a large commit to the host answers late. */
enum { PATIENCE_MS = 5000, GLANCE_MS = 500, BINDING_SECONDS = 5 };

int running_reread(struct running *run)
{
    json_free(&run->json);
    if (!(run->json = sandbox_plan(run->fds.at[GREETING_ROOT])))
        return -1;
    run->live = plan_published(run->json);
    run->grants = grants_published(run->json);
    return 0;
}

/* A socket that refuses was left by a killed run, unless it is new or another machine's. */
static void remove_stale(int folder, const char *name)
{
    struct stat status;
    if (str_ends(name, running_suffix()) && fstatat(folder, name, &status, 0) == 0 &&
        status.st_mtime < time(NULL) - BINDING_SECONDS)
        unlinkat(folder, name, 0);
}

/* 0 if the run has ended. Fails with ETIMEDOUT if it does not answer. */
static int meet(struct running *run, int folder, const char *name, int wait_ms)
{
    struct sockaddr_un address = running_address(folder, name);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) < 0) {
        if (errno != ECONNREFUSED && errno != ENOENT)
            return fail_errno("cannot connect");
        remove_stale(folder, name);
        return 0;
    }
    if (TEMP_FAILURE_RETRY(poll(&(struct pollfd){fd, POLLIN, 0}, 1, wait_ms)) <= 0) {
        errno = ETIMEDOUT;
        return fail("it does not answer; if it was stopped by a signal, continue it");
    }
    char bytes[1024];
    ssize_t size = message_receive(fd, bytes, sizeof bytes, &run->fds);
    if (size < 0 && errno == ECONNRESET)
        return 0;
    if (size < (ssize_t)sizeof run->greeting || run->fds.count < GREETING_FDS)
        return fail("it answers only its own user, in the user namespace where it was launched, "
                    "and only while it has descriptors to spare (ulimit -n)");
    memcpy(&run->greeting, bytes, sizeof run->greeting);
    return running_reread(run) < 0 ? -1 : 1;
}

static int meet_all(const struct host *host, struct runnings *runs, bool glance)
{
    const char *path = path_join(host->state_dir, RUNNING_FOLDER);
    AUTO_CLOSE int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct strings names;
    if (folder < 0)
        return errno == ENOENT ? 0 : fail_errno("cannot open %s", path);
    if (list_folder(folder, ".", &names) < 0)
        return -1;
    int silent = 0;
    vec_each (name, &names) {
        struct running run = {.id = str_slice(*name, strcspn(*name, "@"))};
        errno = 0;
        int met = meet(&run, folder, *name, glance ? GLANCE_MS : PATIENCE_MS);
        silent += met < 0 && errno == ETIMEDOUT;
        if (met > 0)
            vec_push(runs, run);
        else
            message_fds_close(&run.fds);
        if (met < 0 && !glance)
            say("cannot reach the run %s: %s", run.id, failure());
    }
    return silent;
}

int running_list(const struct host *host, struct runnings *runs)
{
    return meet_all(host, runs, false);
}

void running_glance(const struct host *host, struct runnings *runs)
{
    (void)meet_all(host, runs, true);
}

void runnings_close(struct runnings *runs)
{
    vec_each (run, runs) {
        message_fds_close(&run->fds);
        json_free(&run->json);
    }
}

bool running_is_meant(const struct running *run, const char *folder, const char *id)
{
    if (id)
        return str_eq(run->id, id) || str_ends(run->id, strf("-%s", id));
    return path_within(folder, run->live.workspace) != NULL;
}

const char *running_name(const struct running *run)
{
    const char *agent = json_string(run->json, "agent");
    struct strings command = json_strings(run->json, "command");
    return agent ? agent : command.count ? path_name(command.at[0]) : "";
}

const char *running_title(const struct running *run)
{
    const char *process = strrchr(run->id, '-');
    return strf("%s (run %s)", running_name(run), process ? process + 1 : run->id);
}

int running_lock(struct running *run, const struct host *host)
{
    const char *path = path_join(host->state_dir, RUNNING_FOLDER ".lock");
    AUTO_CLOSE int lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (lock < 0 || TEMP_FAILURE_RETRY(flock(lock, LOCK_EX)) < 0)
        return fail_errno("cannot lock %s", path);
    return running_reread(run) < 0 ? -1 : take_fd(&lock);
}

int running_session(const struct running *run, struct session *session)
{
    if (!str_eq(run->greeting.version, CLAUDE_SANDBOX_VERSION))
        return fail("%s was started by version %s of claude-sandbox; start it again",
                    running_title(run), run->greeting.version);
    struct launch_facts facts = {0};
    if (serial_read(run->fds.at[GREETING_LAUNCH], launch_layout, &facts, NULL) < 0)
        return -1;
    struct strings env = strings_from(facts.env.at);
    env_set(&env, "PWD", run->live.cwd);

    *session = (struct session){.config = config_published(run->json), .request = facts.request};
    session->request.agent = run->live.request.agent;
    if (!session->request.agent && json_string(run->json, "agent"))
        return fail("the agent of %s is not defined any more", running_title(run));
    if (host_gather(&session->host, &env) < 0)
        return -1;
    session->host.cwd = run->live.cwd;
    return 0;
}

int running_publish(struct running *run, const struct config *config, struct net_policy *net)
{
    run->live.config = config;
    run->live.net = net;
    plan_republish(run->json, &run->live);
    grants_republish(run->json, &run->grants);
    struct namespaces sandbox = {run->fds.at[GREETING_USER_NAMESPACE],
                                 run->fds.at[GREETING_MOUNT_NAMESPACE]};
    return graft_publish(&sandbox, json_bytes(run->json, false));
}

static int by_number(const void *a, const void *b)
{
    int64_t left = (*(struct question *const *)a)->number,
            right = (*(struct question *const *)b)->number;
    return (left > right) - (left < right);
}

static bool read_slot(const struct running *run, size_t slot, struct question *question)
{
    off_t at = (off_t)(slot * sizeof *question);
    bool whole = pread(run->fds.at[GREETING_BOARD], question, sizeof *question, at) ==
                 (ssize_t)sizeof *question;
    question->text[sizeof question->text - 1] = '\0';
    return whole && question->number && question->answer != question->number &&
           question->answer != -question->number;
}

struct questions running_questions(const struct running *run)
{
    struct questions questions = {0};
    struct question question;
    for (size_t slot = 0; slot < QUESTIONS_MAX; slot++)
        if (read_slot(run, slot, &question))
            vec_push(&questions, memcpy(arena_alloc(sizeof question), &question, sizeof question));
    vec_sort(&questions, by_number);
    return questions;
}

static int send_note(const struct running *run, struct grant_note note,
                     const struct message_fds *fds)
{
    return message_send(run->fds.at[GREETING_INBOX], &note, sizeof note, fds) < 0
               ? fail("%s has ended", running_title(run))
               : 0;
}

int running_answer(const struct running *run, int64_t number, bool yes)
{
    struct question question;
    int64_t answer = yes ? number : -number;
    for (size_t slot = 0; slot < QUESTIONS_MAX; slot++) {
        if (!read_slot(run, slot, &question) || question.number != number)
            continue;
        off_t at = (off_t)(slot * sizeof question + offsetof(struct question, answer));
        if (pwrite(run->fds.at[GREETING_BOARD], &answer, sizeof answer, at) < 0)
            return fail_errno("cannot give the answer");
        return send_note(run, (struct grant_note){NOTE_ANSWERED}, NULL);
    }
    return fail("that question is not waiting any more");
}

int running_add_review(const struct running *run, const struct message_fds *pending)
{
    return send_note(run, (struct grant_note){NOTE_REVIEW}, pending);
}
