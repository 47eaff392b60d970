/* One launch of isolate: its plan, what is copied in, and its record. */
#include <fnmatch.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#include "launcher/commands/isolate/isolate.h"
#include "launcher/stages/network/stage.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/base/tree.h"
#include "policy/places.h"
#include "policy/plan/parts.h"

/* ---- The plan ---- */

static int use_current_folder(struct plan *plan, bool writable)
{
    const char *cwd = plan->host->cwd, *why = writable ? "--write-cwd" : "--read-cwd";
    const char *objection = folder_objection(plan, cwd);
    if (objection)
        return fail("%s %s; cd to a project, or bring in single files with --file", cwd, objection);
    plan_add(plan, (struct mount){writable ? MOUNT_WRITE : MOUNT_READ, cwd, .why = why});
    plan->cwd = plan->workspace = cwd;
    env_set(&plan->env, "PWD", cwd);
    /* No exit review follows, so nothing may be planted for the host's git. */
    plan_guard(plan, MOUNT_PROTECT, path_join(cwd, ".git"), why);
    return 0;
}

static bool holds_command(const struct isolation *isolation, const struct transfer *file)
{
    const char *name = isolation->command.at[0];
    return name[0] != '/' && strchr(name, '/') &&
           path_within(strf(".%s", path_clean(strf("/%s", name))), file->inside);
}

static bool command_is_copied_in(const struct isolation *isolation)
{
    vec_each (file, &isolation->files)
        if (holds_command(isolation, file))
            return true;
    return false;
}

/* The tool is asked for its version before --expect has judged it, and any file may be a
 * credential. So that launch gets only the tool, and the files from which a version manager picks
 * its version. */
static bool gets_file(const struct attempt *attempt, const struct transfer *file)
{
    static const char *const choosers[] = {".*-version",     ".tool-versions",      ".nvmrc",
                                           ".sdkmanrc",      "mise.toml",           ".mise.toml",
                                           "rust-toolchain", "rust-toolchain.toml", "package.json",
                                           "go.mod",         "global.json"};
    array_each (pattern, choosers)
        if (fnmatch(*pattern, path_name(file->inside), 0) == 0)
            return true;
    return attempt->purpose != PURPOSE_IDENTIFY || holds_command(attempt->isolation, file);
}

static void withhold_secrets(struct plan *plan, const struct isolation *isolation)
{
    vec_each (name, &isolation->variables) {
        const char *value = env_get(&plan->env, *name);
        if (value && variable_is_secret(isolation, *name, value))
            env_unset(&plan->env, *name);
    }
}

/* A command given by its path is the file that the caller sees there, unless --file put one in. */
static const char *show_program(struct plan *plan, const struct isolation *isolation)
{
    const char *name = isolation->command.at[0];
    if (!strchr(name, '/') || command_is_copied_in(isolation))
        return name;
    const char *path = path_clean(path_join(plan->host->cwd, name));
    if (is_folder(path) || !plan_expose(plan, MOUNT_READ, path, "the command"))
        return name;
    return str_eq(plan->cwd, plan->host->cwd) ? name : path;
}

/* Gives an agent the settings that switch its own sandbox off in favour of ours. request.agent is
 * set only for this step, because it would also allow the agent's hosts and endpoints. */
static int stand_in_for_agent(struct plan *plan, const char *program, bool starts_it)
{
    const struct agent *agent = agent_find(path_name(program));
    if (!agent)
        return 0;
    const char *found =
        strchr(program, '/') ? program : find_program(program, host_path(plan->host));
    struct request request = plan->request;
    plan->request.agent = agent;
    plan->request.start_agent = starts_it && str_eq(found, path_join(WRAPPER_DIR, agent->name));
    int result = plan_agent_settings(plan);
    plan->request = request;
    return result;
}

static int amend(struct plan *plan, void *context)
{
    const struct attempt *attempt = context;
    const struct isolation *isolation = attempt->isolation;
    if ((isolation->read_cwd || isolation->write_cwd) &&
        use_current_folder(plan, isolation->write_cwd && attempt->purpose != PURPOSE_IDENTIFY) < 0)
        return -1;
    const char *program = show_program(plan, isolation);

    if (attempt->purpose == PURPOSE_RUN) {
        plan->argv = strings_from(isolation->command.at);
        plan->argv.at[0] = program;
    } else if (attempt->purpose == PURPOSE_VALIDATE) {
        plan->argv = strings_from(LIST("/bin/sh", "-c", isolation->validator));
    } else {
        const char *self = read_link(AT_FDCWD, "/proc/self/exe");
        if (!self || !plan_expose(plan, MOUNT_READ, self, "identifies the command"))
            return fail("cannot find claude-sandbox's own program; start it again");
        withhold_secrets(plan, isolation);
        plan->argv =
            strings_from(LIST(self, "isolate", IDENTIFY_INSIDE, program, isolation->version_flag));
    }
    return stand_in_for_agent(plan, program, attempt->purpose == PURPOSE_RUN);
}

int attempt_plan(struct attempt *attempt)
{
    const struct isolation *isolation = attempt->isolation;
    unsigned long long unique[2];
    if (getrandom(unique, sizeof unique, 0) != sizeof unique)
        return fail_errno("cannot name the run's folder");
    /* Not below /tmp, where some tools refuse to keep their state. */
    struct request request = {.argv = isolation->command,
                              .throwaway =
                                  strf("/isolate-%016llx%08x", unique[0], (unsigned)unique[1]),
                              .amend = amend,
                              .context = attempt};
    return plan_build(&attempt->plan, &isolation->host,
                      attempt->purpose == PURPOSE_RUN ? &isolation->online : &isolation->offline,
                      &request);
}

/* ---- The launch ---- */

struct launched {
    const struct attempt *attempt;
    const char *before; /* from outputs_before */
    struct timespec start;
    cJSON *record;
    struct strings findings;
};

static int copy_in(const struct run *run, const struct transfer *file)
{
    struct resolved source = links_resolve(run->plan->links, file->host);
    if (source.suspect)
        return fail("--file: a sandbox may have made the symlink %s; if it is yours, name %s",
                    source.suspect, source.path);
    AUTO_CLOSE int base =
        run_open_scratch(run, file->inside[0] == '~' ? run->plan->home : run->plan->workspace);
    AUTO_CLOSE int parent = base < 0 ? -1 : make_folders(base, path_parent(file->inside + 2), 0700);
    const char *name = path_name(file->inside);
    if (parent < 0 || remove_tree(parent, name) < 0 ||
        copy_tree(AT_FDCWD, source.path, parent, name) < 0)
        return fail("--file %s: %s", file->host, failure());
    return 0;
}

static int before_command(struct run *run)
{
    struct launched *launched = run->context;
    vec_each (file, &launched->attempt->isolation->files)
        if (gets_file(launched->attempt, file) && copy_in(run, file) < 0)
            return -1;
    if (launched->attempt->purpose != PURPOSE_IDENTIFY && !(launched->before = outputs_before(run)))
        return -1;
    clock_gettime(CLOCK_MONOTONIC, &launched->start);
    return 0;
}

static void after_command(struct run *run)
{
    struct launched *launched = run->context;
    const struct attempt *attempt = launched->attempt;
    if (!run->started || attempt->purpose == PURPOSE_IDENTIFY)
        return;
    struct timespec end;
    clock_gettime(CLOCK_MONOTONIC, &end);
    long long microseconds = (end.tv_sec - launched->start.tv_sec) * 1000000LL +
                             (end.tv_nsec - launched->start.tv_nsec) / 1000;
    cJSON *record = launched->record = cJSON_CreateObject();
    json_add_string(record, "home", run->plan->home);
    json_add_string(record, "working_folder", run->plan->cwd);
    cJSON_AddNumberToObject(record, "status", run->status);
    cJSON_AddNumberToObject(record, "seconds", (double)microseconds / 1e6);
    outputs_written(run, launched->before, &attempt->isolation->private, record,
                    &launched->findings);

    struct strings kept = {0};
    vec_each (keep, &attempt->isolation->keeps) {
        const char *target = isolation_kept_path(attempt->isolation, keep, attempt->number);
        if (attempt->purpose != PURPOSE_RUN)
            break;
        if (outputs_keep(run, keep, target) < 0)
            vec_push(&launched->findings, strf("--keep %s: %s", keep->inside, failure()));
        else
            vec_push(&kept, target);
    }
    json_add_strings(record, "kept", &kept);
}

/* One entry for each target, protocol and verdict. */
static void add_hosts(struct launched *launched)
{
    cJSON *hosts = cJSON_AddArrayToObject(launched->record, "hosts");
    struct log_records records = {0};
    struct strings seen = {0};
    if (network_attempts(&records) < 0)
        vec_push(&launched->findings, strf("the hosts are unknown: %s", failure()));
    vec_each (record, &records) {
        if (!record->protocol) {
            strings_add_once(&launched->findings, "it tried too many hosts for all to be listed");
            continue;
        }
        const char *key = strf("%s %d %s", record->protocol, record->allowed, log_target(record));
        if (strings_has(&seen, key))
            continue;
        vec_push(&seen, key);
        cJSON *item = json_append_object(hosts);
        json_add_string(item, "host", log_target(record));
        json_add_string(item, "protocol", record->protocol);
        cJSON_AddBoolToObject(item, "allowed", record->allowed);
        json_add_string(item, "rule", record->rule);
    }
}

int attempt_launch(struct attempt *attempt, const int stdio[3], int record)
{
    static const struct stage stage = {.ready = before_command, .after = after_command};
    struct launched launched = {.attempt = attempt};
    struct launch_options options = {stdio, &stage, &launched, .quiet = true};
    int status = launch(&attempt->plan, &options);
    if (launched.record) {
        add_hosts(&launched);
        json_add_strings(launched.record, "findings", &launched.findings);
    } else if (attempt->purpose != PURPOSE_IDENTIFY || status) {
        return status;
    } else if (!(launched.record = outputs_identity(stdio[STDOUT_FILENO]))) {
        return complain(EXIT_SANDBOX_FAILED);
    }
    const char *text = json_text(launched.record, false);
    if (write_all(record, text, strlen(text)) < 0) {
        failure_set_errno("cannot pass the run's record on");
        return complain(EXIT_SANDBOX_FAILED);
    }
    return status;
}
