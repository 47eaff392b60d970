/* `install` and `upgrade`. First all that is slow or may fail, where nothing uses it; then the
 * switch, in short steps that Ctrl-C does not divide and that each leave working commands. */
#include <unistd.h>

#include "launcher/command.h"
#include "launcher/commands/install/act_as.h"
#include "launcher/commands/install/entries.h"
#include "launcher/commands/install/managed.h"
#include "launcher/commands/install/npm.h"
#include "launcher/commands/install/store.h"
#include "launcher/commands/install/subprocess.h"
#include "launcher/commands/install/survey.h"
#include "policy/base/path.h"
#include "policy/keys.h"

/* What is to happen to one agent. With neither path nor release, a copy that we find is adopted. */
struct job {
    const struct agent *agent;
    const char *path;
    const char *release; /* to fetch; "" for whichever is installed, or else the latest */
    struct survey survey;
    struct recorded_agent added; /* its folder is null if there is no new copy */
};

struct work {
    struct jobs VEC(struct job) jobs;
    bool upgrade;
    struct record record;
    struct strings caller, env; /* the caller's variables, and the subprocesses' */
};

static int add_job(struct work *work, const char *name, const char *path, const char *release)
{
    const struct agent *agent = agent_find(name);
    if (!agent)
        return -1;
    vec_each (job, &work->jobs)
        if (job->agent == agent)
            return fail("%s is named twice; give each agent one source", name);
    if (release && !agent->package && (!work->upgrade || !str_eq(release, "latest")))
        return fail("%s has no npm package to fetch: %s names its program", name,
                    agent->defined_at);
    /* Not every shell expands a ~ after NAME=. */
    path = path ? expand_home(path, home_of(invoking_user(&work->caller))) : NULL;
    if (path && path[0] != '/') {
        AUTO_FREE char *cwd = getcwd(NULL, 0);
        if (!cwd)
            return fail_errno("cannot find %s from the working folder", path);
        path = path_join(cwd, path);
    }
    vec_push(&work->jobs, (struct job){.agent = agent, .path = path, .release = release});
    return 0;
}

static int add_fetch(struct work *work, const char *word)
{
    const char *at = strchr(word, '@');
    if (!at || at == word)
        return add_job(work, word, NULL, work->upgrade ? "latest" : "");
    if (!release_is_plain(at + 1))
        return fail("'%s' is not a release number or tag; write it like NAME@2.1.0", at + 1);
    return add_job(work, str_slice(word, (size_t)(at - word)), NULL, at + 1);
}

static int add_adoption(struct work *work, const char *word)
{
    const char *equals = strchr(word, '=');
    if (!equals || !equals[1])
        return fail("--agent takes NAME=PATH, not '%s'; to download an agent use --fetch", word);
    return add_job(work, str_slice(word, (size_t)(equals - word)), equals + 1, NULL);
}

static int copy(struct work *work, struct job *job, const struct source *source)
{
    struct node node;
    if (source->script) {
        struct strings folders = survey_nodes(&work->caller);
        if (node_choose(&node, source, &folders, &work->env) < 0)
            return fail("cannot install %s: %s", job->agent->name, failure());
    }
    say("copying %s from %s", job->agent->name, source->path);
    if (store_add(&job->added, job->agent, source, source->script ? &node : NULL) == 0)
        return 0;
    job->added.folder = NULL;
    return fail("cannot install %s from %s: %s", job->agent->name, source->path, failure());
}

static int prepare_given(struct work *work, struct job *job, const struct recorded_agent *current)
{
    if (current && !work->upgrade && str_eq(current->source, job->path)) {
        say("keeping %s %s; to copy it again: sudo claude-sandbox upgrade %s --from %s",
            job->agent->name, current->release, job->agent->name, text_shell_word(job->path));
        return 0;
    }
    struct source source;
    if (source_inspect(&source, job->agent, job->path, true) != SOURCE_USABLE)
        return -1;
    return copy(work, job, &source);
}

static int prepare_fetched(struct work *work, struct job *job, const struct recorded_agent *current)
{
    const char *release = job->release;
    if (current && (!*release || str_eq(release, current->release)))
        return 0;
    if (!(release = npm_resolve(job->agent, *release ? release : "latest", &work->env)))
        return -1;
    if (current && str_eq(release, current->release))
        return 0;
    struct source source;
    return npm_fetch(&source, job->agent, release, &work->env) < 0 ? -1 : copy(work, job, &source);
}

static int prepare_defined(struct work *work, struct job *job)
{
    const char *path = source_defined_program(job->agent);
    struct source source;
    if (source_inspect(&source, job->agent, path, true) != SOURCE_USABLE)
        return -1;
    if (survey_check_not_planted(&source, &work->caller) < 0)
        return fail("%s is not copied: %s; if you trust it, name it with %s", path, failure(),
                    work->upgrade ? "--from" : "--agent");
    return copy(work, job, &source);
}

/* No one asked for this agent, so its trouble does not stop the others. */
static void prepare_found(struct work *work, struct job *job)
{
    const struct agent *agent = job->agent;
    const struct source *best = &job->survey.best;
    if ((agent->defined_at && survey_check_name(agent, NULL) < 0) ||
        (agent->package ? best->path && copy(work, job, best) < 0 : prepare_defined(work, job) < 0))
        vec_push(&job->survey.refused, strf("%s", failure()));
    if (!job->added.folder && interruptions_check() == 0)
        vec_each (reason, &job->survey.refused)
            say("warning: %s", *reason);
}

static int prepare(struct work *work, struct job *job)
{
    struct recorded_agent row = store_current(&work->record, job->agent);
    const struct recorded_agent *current = agent_installed(job->agent) ? &row : NULL;
    job->survey = survey_agent(job->agent, &work->caller);
    if (!current && (job->path || job->release) && job->agent->defined_at &&
        survey_check_name(job->agent, job->path) < 0)
        return -1;
    if (job->path)
        return prepare_given(work, job, current);
    if (job->release)
        return job->agent->package ? prepare_fetched(work, job, current)
                                   : prepare_defined(work, job);
    if (!current)
        prepare_found(work, job);
    return 0;
}

static int switch_over(struct work *work, const struct job *job)
{
    if (job->added.folder) {
        vec_each (stale, &work->record.copies)
            if (str_eq(stale->folder, job->added.folder))
                *stale = job->added;
        if (!record_agent(&work->record, job->added.folder))
            vec_push(&work->record.copies, job->added);
        if (record_save(&work->record) < 0 || store_activate(job->agent, job->added.folder) < 0)
            return -1;
    }
    /* A copy that we could not adopt keeps working until there is one to take its place. */
    if (!agent_installed(job->agent))
        return job->survey.refused.count || job->agent->defined_at
                   ? 0
                   : wrapper_place(job->agent->name);
    if (wrapper_place(job->agent->name) < 0)
        return -1;
    vec_each (entry, &job->survey.entries)
        if (entry_move_aside(&work->record, *entry) < 0)
            return -1;
    vec_each (entry, &job->survey.doubtful)
        say("warning: %s may come before the wrapper on PATH; if it starts the agent, remove it",
            *entry);
    return 0;
}

static void report(const struct work *work)
{
    const struct job *first = work->jobs.at;
    bool moved = false, any_named = first && (first->path || first->release);
    vec_each (job, &work->jobs) {
        moved = moved || (agent_installed(job->agent) && job->survey.entries.count);
        if (any_named && !job->path && !job->release && !job->added.folder)
            continue;
        const char *name = job->agent->name,
                   *release = store_current(&work->record, job->agent).release;
        if (agent_installed(job->agent))
            say("%s %s %s", name, release, job->added.folder ? "is installed" : "is kept");
        else
            say("%s is not installed; to get it: %s", name, agent_install_command(job->agent));
    }
    if (moved)
        say("in shells that are already open, run: hash -r");
}

static int perform(struct work *work)
{
    vec_each (job, &work->jobs)
        if (prepare(work, job) < 0 || interruptions_check() < 0)
            return fail("%s; nothing was changed", failure());
    interruptions_ignore();
    if (!work->upgrade &&
        (wrapper_place("claude-sandbox") < 0 || managed_install(&work->record, &work->env) < 0))
        return -1;
    vec_each (job, &work->jobs)
        if (switch_over(work, job) < 0)
            return -1;
    report(work);
    return 0;
}

static int carry_out(struct work *work, const struct call *call)
{
    if (record_open(&work->record, call->command->name) < 0)
        return complain(EXIT_COULD_NOT_RUN);
    interruptions_defer();
    work->env = subprocess_environment(&call->env);
    int status = store_open() < 0 || perform(work) < 0 ? complain(EXIT_COULD_NOT_RUN) : EXIT_GOOD;
    store_tidy();
    return status;
}

static int run_install(struct call *call)
{
    struct strings given = {0}, fetched = {0};
    const struct option options[] = {
        {"--agent", .values = &given}, {"--fetch", .values = &fetched}, {0}};
    struct work work = {.caller = call->env};
    if (call_options(call, options, OPERANDS_NONE) < 0 || config_load_agents() < 0)
        return complain(EXIT_COULD_NOT_RUN);
    vec_each (word, &given)
        if (add_adoption(&work, *word) < 0)
            return complain(EXIT_COULD_NOT_RUN);
    vec_each (word, &fetched)
        if (add_fetch(&work, *word) < 0)
            return complain(EXIT_COULD_NOT_RUN);
    /* add_job fails for an agent that was named above, which keeps its own job. */
    for (const struct agent *agent = agent_table(); agent->name; agent++)
        add_job(&work, agent->name, NULL, NULL);
    return carry_out(&work, call);
}

static int read_upgrade(struct work *work, struct call *call)
{
    const char *from = NULL;
    const struct option options[] = {{"--from", .value = &from}, {0}};
    if (call_options(call, options, OPERANDS_WORDS) < 0 || config_load_agents() < 0)
        return -1;
    if (from && (call->args.count != 1 || strchr(call->args.at[0], '@')))
        return fail(
            "name one agent, without a release, for --from; see claude-sandbox upgrade --help");
    bool all = !call->args.count;
    for (const struct agent *agent = agent_table(); all && agent->name; agent++)
        if (agent_installed(agent))
            vec_push(&call->args, agent->name);
    if (!call->args.count)
        return fail("no agent is installed; run: sudo claude-sandbox install");
    vec_each (word, &call->args)
        if ((from ? add_job(work, *word, from, NULL) : add_fetch(work, *word)) < 0)
            return -1;
    vec_each (job, &work->jobs)
        if (agent_command(job->agent, &(struct strings){0}, &(struct strings){0}) < 0)
            return -1;
    return 0;
}

static int run_upgrade(struct call *call)
{
    struct work work = {.upgrade = true, .caller = call->env};
    return read_upgrade(&work, call) < 0 ? complain(EXIT_COULD_NOT_RUN) : carry_out(&work, call);
}

const struct command command_install = {
    "install", "adopt or fetch the agents, and place their wrappers",
    "Usage: claude-sandbox install [--agent NAME=PATH]... [--fetch NAME[@VERSION]]...\n"
    "\n"
    "Copies the agents that it finds into " AGENTS_DIR ", places the\n"
    "wrappers in " WRAPPER_DIR ", moves unwrapped entries aside and turns off the agents' own\n"
    "updaters. An agent that is already installed is kept. Needs root.\n"
    "\n"
    "  --agent NAME=PATH       adopt this program, or this npm package's folder\n"
    "  --fetch NAME[@VERSION]  download the agent from npm\n"
    "\n"
    "Examples:\n"
    "  sudo claude-sandbox install\n"
    "  sudo claude-sandbox install --fetch claude --fetch codex@0.177.3\n"
    "  sudo claude-sandbox install --agent claude=/opt/tools/claude\n",
    run_install};

const struct command command_upgrade = {
    "upgrade", "swap an agent for another release",
    "Usage: claude-sandbox upgrade [NAME[@VERSION]]...\n"
    "       claude-sandbox upgrade NAME --from PATH\n"
    "\n"
    "Fetches the latest release from npm, or the one named, and switches to it in one step.\n"
    "Without a name, it upgrades every installed agent. Running agents carry on with the old\n"
    "release. Needs root.\n"
    "\n"
    "  --from PATH  copy this program, or this npm package's folder, instead\n"
    "\n"
    "Examples:\n"
    "  sudo claude-sandbox upgrade\n"
    "  sudo claude-sandbox upgrade codex@0.177.3\n",
    run_upgrade};
