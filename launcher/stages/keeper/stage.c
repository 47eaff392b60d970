#include "launcher/stages/keeper/stage.h"

#include "launcher/spawn.h"
#include "policy/base/file.h"
#include "policy/base/message.h"
#include "policy/credentials/plan.h"
#include "policy/places.h"

static struct helper_process keeper = {
    .path = KEEPER_PATH, .overlaps = true, .title = "the credential keeper"};
static int channel = -1, brokers_end = -1;

/* The command has not started, so the keeper has read nothing hostile. The root's builder has
 * filled the files' blanks; these are for a row that is mounted again. */
static int take_authority(const struct keeper_plan *plan)
{
    size_t room = plan->blank_size + (size_t)REPORT_TEXT_MAX * 4;
    char *text = arena_alloc(room + 1);
    ssize_t size = message_receive(channel, text, room, NULL);
    if (size <= 0)
        return helper_lost(&keeper);
    if (!str_after(text, "-----BEGIN CERTIFICATE-----"))
        return fail("%s", text);
    if ((size_t)size > plan->blank_size)
        return fail("the keeper's certificate authority does not fit in the bundles");
    vec_each (blank, &plan->blanks)
        memcpy(*blank, text, size);
    return 0;
}

static void on_keeper(int fd, short events, void *run)
{
    (void)events;
    loop_forget(fd);
    helper_lost(&keeper);
    run_abort(run);
}

static int begin_keeper(struct run *run)
{
    struct keeper_plan *plan = run->plan->keeper;
    /* In a container, the sandbox can read this process's command line in /proc. */
    vec_each (argument, &plan->telltales)
        memset((char *)*argument, '*', strlen(*argument));
    if (!plan->hosts.count)
        return 0;
    AUTO_CLOSE int to_supervisor = -1, to_broker = -1;
    if (open_channel(&brokers_end, &to_broker) < 0 || open_channel(&channel, &to_supervisor) < 0)
        return -1;
    plan->channel = channel;
    return helper_spawn(&keeper, keeper_layout,
                        &(struct keeper_setup){*plan, to_supervisor, to_broker});
}

static int send_logins(struct run *run)
{
    if (channel < 0)
        return 0;
    close_fd(&brokers_end);
    int logins = run->plan->keeper->filters->logins;
    /* If the keeper has ended, take_authority says why. */
    (void)message_send(channel, "", 1, &(struct message_fds){{logins}, logins >= 0});
    return 0;
}

static int watch_keeper(struct run *run)
{
    if (channel < 0)
        return 0;
    if (take_authority(run->plan->keeper) < 0)
        return -1;
    loop_watch(channel, POLLIN, on_keeper, run);
    return 0;
}

static void stop_keeper(struct run *run)
{
    (void)run;
    if (channel >= 0)
        loop_forget(channel);
    helper_reap(&keeper);
    close_fd(&channel);
}

const struct stage stage_keeper_channel = {.before = begin_keeper, .after = stop_keeper};
const struct stage stage_keeper = {.before = send_logins, .ready = watch_keeper};

struct divert_setup keeper_divert_setup(const struct run *run)
{
    return (struct divert_setup){
        brokers_end < 0 ? (struct diverted_hosts){0} : run->plan->keeper->hosts, brokers_end};
}
