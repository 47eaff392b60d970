#include "launcher/stages/keeper/stage.h"

#include "launcher/spawn.h"
#include "policy/base/file.h"
#include "policy/base/message.h"
#include "policy/credentials/plan.h"
#include "policy/places.h"

static struct helper_process keeper = {.path = KEEPER_PATH, .title = "the credential keeper"};
static int channel = -1, brokers_end = -1, keepers_end = -1;

/* No sandbox exists yet, so the keeper has read nothing hostile. */
static int take_authority(const struct keeper_plan *plan)
{
    char problem[REPORT_TEXT_MAX * 4] = "", *certificate = arena_alloc(plan->blank_size);
    ssize_t size = message_receive(channel, problem, sizeof problem - 1, NULL);
    if (*problem)
        return fail("%s", problem);
    if (size <= 0 || (size = message_receive(channel, certificate, plan->blank_size, NULL)) <= 0)
        return helper_lost(&keeper);
    vec_each (blank, &plan->blanks)
        memcpy(*blank, certificate, size);
    return 0;
}

static void on_keeper(int fd, short events, void *run)
{
    (void)events;
    loop_forget(fd);
    helper_lost(&keeper);
    run_abort(run);
}

static int spawn_keeper(const struct keeper_plan *plan)
{
    AUTO_CLOSE int to_supervisor = -1, to_broker = take_fd(&keepers_end);
    return open_channel(&channel, &to_supervisor) < 0
               ? -1
               : helper_spawn(&keeper, keeper_layout,
                              &(struct keeper_setup){*plan, to_supervisor, to_broker});
}

static int begin_keeper(struct run *run)
{
    const struct keeper_plan *plan = run->plan->keeper;
    /* In a container, the sandbox can read this process's command line in /proc. */
    vec_each (argument, &plan->telltales)
        memset((char *)*argument, '*', strlen(*argument));
    if (!plan->hosts.count)
        return 0;
    if (open_channel(&brokers_end, &keepers_end) < 0)
        return -1;
    /* OpenSSL starts while the other stages do, unless the keeper needs stage_state's socket. */
    return logins_stay_outside(run->plan) ? 0 : spawn_keeper(plan);
}

static int await_keeper(struct run *run)
{
    const struct keeper_plan *plan = run->plan->keeper;
    if (!plan->hosts.count)
        return 0;
    close_fd(&brokers_end);
    return channel < 0 && spawn_keeper(plan) < 0 ? -1 : take_authority(plan);
}

static int watch_keeper(struct run *run)
{
    if (channel >= 0)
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
const struct stage stage_keeper = {.before = await_keeper, .ready = watch_keeper};

struct divert_setup keeper_divert_setup(const struct run *run)
{
    return (struct divert_setup){
        brokers_end < 0 ? (struct diverted_hosts){0} : run->plan->keeper->hosts, brokers_end};
}
