/* What the tool left: its identity, the files that it wrote, and those to keep. The warden reads
 * them all (sandbox/warden/isolate/job.h); this file only says where they are. */
#include <errno.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launcher/commands/isolate/isolate.h"
#include "launcher/stages/stages.h"
#include "launcher/warden.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/base/whole.h"
#include "sandbox/helper/serial.h"
#include "sandbox/sandbox.h"

enum { REMOVAL_TRIES = 100 };

/* Takes over the input. */
static const char *ask(struct warden_job *job, const char *step, cJSON *input)
{
    AUTO_JSON cJSON *owned = input;
    json_add_string(owned, "step", step);
    job->name = "isolate";
    job->input = owned;
    struct buffer answer;
    return warden_run(job, &answer) < 0 ? NULL : answer.at;
}

static cJSON *parse_answer(const char *answer)
{
    return answer ? json_parse(answer, strlen(answer), "the warden's answer") : NULL;
}

cJSON *outputs_identity(int printed)
{
    return parse_answer(
        ask(&(struct warden_job){.lock = printed}, "identity", cJSON_CreateObject()));
}

/* All scratch folders lie in one file system, each under the number of its row. */
static int all_scratch(const struct run *run)
{
    return run_sandbox(run)->handles[HANDLE_SCRATCH];
}

static const char *scratch_name(const struct plan *plan, const struct mount *row)
{
    return strf("%td", row - plan->mounts.at);
}

static const char *ask_about_places(const struct run *run, const char *step, cJSON *input)
{
    struct warden_job job = {.lock = all_scratch(run)};
    cJSON *places = cJSON_AddArrayToObject(input, "places");
    vec_each (row, &run->plan->mounts) {
        if (row->kind != MOUNT_SCRATCH && row->kind != MOUNT_WRITE)
            continue;
        cJSON *place = json_append_object(places);
        json_add_string(place, "path", row->path);
        if (row->kind == MOUNT_SCRATCH) {
            json_add_string(place, "scratch", scratch_name(run->plan, row));
        } else {
            json_add_string(place, "source", row->source);
            vec_push(&job.read, row->source);
        }
    }
    return ask(&job, step, input);
}

const char *outputs_before(const struct run *run)
{
    return ask_about_places(run, "before", cJSON_CreateObject());
}

void outputs_written(const struct run *run, const char *before, const struct secrets *private,
                     cJSON *record, struct strings *findings)
{
    cJSON *input = cJSON_CreateObject(), *values = cJSON_AddArrayToObject(input, "private");
    cJSON_AddRawToObject(input, "before", before);
    json_add_string(input, "home", run->plan->home);
    vec_each (secret, private) {
        cJSON *item = json_append_object(values);
        json_add_string(item, "label", secret->label);
        json_add_string(item, "value", secret->value);
    }
    AUTO_JSON cJSON *answer = parse_answer(ask_about_places(run, "written", input));
    if (!answer)
        vec_push(findings, strf("what it wrote is unknown: %s", failure()));
    struct strings told = json_strings(answer, "findings");
    vec_each (finding, &told)
        vec_push(findings, *finding);
    static const char *const lists[] = {"written", "state_roots"};
    array_each (key, lists) {
        cJSON *list = cJSON_DetachItemFromObject(answer, *key);
        cJSON_AddItemToObject(record, *key, list ? list : cJSON_CreateArray());
    }
}

/* Makes the draft folder, and removes it when the channel closes, which a kill of the caller's
 * group does too. The warden may still be writing there then. */
static _Noreturn void hold_draft(int channel, int parent, const char *name)
{
    setsid();
    (void)close_all_but(&(struct descriptors){(int[]){channel, parent}, 2, 0});
    int error = mkdirat(parent, name, 0700) < 0 ? errno : 0;
    if (send(channel, &error, sizeof error, MSG_NOSIGNAL) > 0)
        (void)!read(channel, &error, sizeof error);
    for (int tries = REMOVAL_TRIES; tries-- && remove_tree(parent, name) < 0;)
        continue;
    _exit(0);
}

/* The warden may write only a new folder beside the target. The copy leaves it when it is whole. */
static int keep_through(const struct run *run, const struct transfer *keep, const char *draft,
                        const char *target)
{
    const struct plan *plan = run->plan;
    /* The warden can always reach the working folder. */
    const char *folder =
        fchdir(keep->host_parent) < 0 || chdir(draft) < 0 ? NULL : canonical_path(".");
    if (!folder)
        return fail_errno("cannot write in %s", path_parent(target));
    const char *base = keep->inside[0] == '~' ? plan->home : plan->workspace;
    cJSON *input = cJSON_CreateObject();
    json_add_string(input, "scratch", scratch_name(plan, plan_mount_at(plan, base)));
    json_add_string(input, "path", keep->inside + 2);
    json_add_string(input, "to", path_join(folder, "copy"));
    struct warden_job job = {.lock = all_scratch(run), .write = strings_from(LIST(folder))};
    if (!ask(&job, "keep", input))
        return -1;
    if (rename_new(AT_FDCWD, "copy", keep->host_parent, path_name(target)) < 0)
        return fail_errno("cannot create %s", target);
    return 0;
}

int outputs_keep(const struct run *run, const struct transfer *keep, const char *target)
{
    unsigned long long unique;
    int pair[2];
    if (getrandom(&unique, sizeof unique, 0) < 0 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return fail_errno("cannot start copying");
    const char *draft = strf(".claude-sandbox-keep-%016llx", unique);
    pid_t holder = fork();
    if (holder == 0)
        hold_draft(pair[1], keep->host_parent, draft);
    int error = errno;
    close(pair[1]);
    errno = read(pair[0], &error, sizeof error) < 0 ? errno : error;
    int result = errno ? fail_errno("cannot write in %s", path_parent(target))
                       : keep_through(run, keep, draft, target);
    close(pair[0]);
    if (holder > 0)
        (void)TEMP_FAILURE_RETRY(waitpid(holder, NULL, 0));
    return result;
}
