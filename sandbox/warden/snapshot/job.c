#include "sandbox/warden/snapshot/job.h"

#include <inttypes.h>
#include <time.h>

#include "sandbox/warden/snapshot/diff.h"
#include "sandbox/warden/snapshot/rollback.h"

int snapshot_job_store(struct store *store, const cJSON *input)
{
    *store = (struct store){.workspace = json_copy(input, "workspace"),
                            .state_dir = json_copy(input, "state")};
    return objects_open(&store->objects, json_copy(input, "store"));
}

static int prune_action(const cJSON *input)
{
    struct store store;
    if (snapshot_job_store(&store, input) < 0)
        return -1;
    return history_prune(&store, json_is_true(input, "all"));
}

/* The run whose id starts as the input says; by default the latest that is no rollback. */
static int choose_run(struct store *store, const cJSON *input, struct recorded_run *run)
{
    if (snapshot_job_store(store, input) < 0)
        return -1;
    history_end_killed(store);
    struct strings ids = history_ids(store), matching = {0};
    const char *wanted = json_string(input, "run");
    for (size_t i = ids.count; !wanted && i--;) {
        if (history_load(store, ids.at[i], run) < 0)
            return -1;
        if (!run->rollback)
            return 0;
    }
    if (!wanted)
        return fail("no run is recorded in %s; `run` and `shell` are recorded only with "
                    "snapshot = on",
                    store->workspace);
    vec_each (id, &ids)
        if (*wanted && str_after(*id, wanted))
            vec_push(&matching, *id);
    if (matching.count == 1)
        return history_load(store, matching.at[0], run);
    return fail("%s run in %s has an id that starts with '%s'; see claude-sandbox rollback --list",
                matching.count ? "more than one" : "no", store->workspace, wanted);
}

int answer_status(bool finding)
{
    putchar('0' + (finding ? EXIT_FINDING : EXIT_GOOD));
    return 0;
}

static int diff_action(const cJSON *input)
{
    struct store store;
    struct recorded_run run;
    struct strings paths = json_strings(input, "paths");
    enum diff_format format = json_is_true(input, "json")   ? DIFF_JSON
                              : json_is_true(input, "stat") ? DIFF_STAT
                                                            : DIFF_PATCH;
    if (choose_run(&store, input, &run) < 0 || diff_print(&store, &run, format, &paths) < 0)
        return -1;
    return answer_status(false);
}

static const char *outcome(const struct recorded_run *run)
{
    if (!run->ended)
        return "still going";
    const char *changes =
        run->files ? strf("changed %" PRIu64 " file%s", run->files, run->files > 1 ? "s" : "")
        : oid_equal(run->start, run->end) ? "changed nothing"
                                          : "changed no recorded file";
    return run->killed ? strf("%s, and was killed", changes) : changes;
}

static int list_action(const cJSON *input)
{
    struct store store;
    if (snapshot_job_store(&store, input) < 0)
        return -1;
    history_end_killed(&store);
    struct strings ids = history_ids(&store);
    for (size_t i = ids.count; i--;) {
        struct recorded_run run;
        if (history_load(&store, ids.at[i], &run) < 0)
            puts(text_inert(failure()));
        else
            printf("%s %s\n", history_title(&run), outcome(&run));
    }
    if (!ids.count)
        printf("No run is recorded in %s.\n", text_inert(store.workspace));
    return answer_status(false);
}

/* The rollback's own record, with an id of the same form as a run's. */
static struct recorded_run own_record(void)
{
    struct timespec now;
    char date[32];
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(date, sizeof date, "%Y%m%dT%H%M%S", gmtime(&now.tv_sec));
    return (struct recorded_run){strf("%s.%06ldZ", date, now.tv_nsec / 1000), "rollback",
                                 .rollback = true, .started = (uint64_t)now.tv_sec};
}

static int rollback_action(const cJSON *input)
{
    struct store store;
    struct recorded_run run;
    struct strings paths = json_strings(input, "paths");
    struct rollback rollback = {&store, &paths, json_is_true(input, "dry_run"),
                                .own = own_record()};
    if (choose_run(&store, input, &run) < 0 || rollback_run(&rollback, &run) < 0)
        return -1;
    return answer_status(rollback.left > 0);
}

int snapshot_job(const cJSON *input)
{
    static const struct {
        const char *name;
        warden_handler *run;
    } actions[] = {
        {"prune", prune_action},
        {"list", list_action},
        {"diff", diff_action},
        {"rollback", rollback_action},
    };
    array_each (action, actions)
        if (str_eq(action->name, json_string(input, "action")))
            return action->run(input);
    return fail("the warden does not know this job; install claude-sandbox again");
}
