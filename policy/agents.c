#include "policy/agents.h"

#include <errno.h>
#include <unistd.h>

#include "policy/agent_list.h"
#include "policy/agent_quirks.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/inside.h"
#include "policy/places.h"

#define DECLARE(name)                                                                              \
    extern const struct agent name##_row;                                                          \
    extern const struct agent_hooks name##_hooks;
#define ROW(name) &name##_row,
#define HOOKS(name) &name##_hooks,
EACH_BUILT_IN_AGENT(DECLARE)

static const struct agent *const built_in[] = {EACH_BUILT_IN_AGENT(ROW)};
static struct agent table[LENGTH(built_in) + DEFINED_AGENTS_MAX + 1];

/* Filled on first use: C cannot initialise an array from rows in other files. */
const struct agent *agent_table(void)
{
    if (!table->name)
        array_each (row, built_in)
            table[row - built_in] = **row;
    return table;
}

int agent_add(const struct agent *row)
{
    struct agent *place = table + LENGTH(built_in);
    while (place->name && !str_eq(place->name, row->name))
        place++;
    if (place == &table[LENGTH(table) - 1])
        return fail("%s: at most %d agents can be defined", row->defined_at, DEFINED_AGENTS_MAX);
    *place = *row;
    return 0;
}

bool agent_is_built_in(const char *name)
{
    array_each (row, built_in)
        if (str_eq((*row)->name, name))
            return true;
    return false;
}

const struct agent_hooks *agent_hooks(const struct agent *agent)
{
    static const struct agent_hooks none, *const hooks[] = {EACH_BUILT_IN_AGENT(HOOKS)};
    size_t index = (size_t)(agent - table);
    return index < LENGTH(hooks) ? hooks[index] : &none;
}

struct strings agent_names(void)
{
    struct strings names = {0};
    for (const struct agent *agent = agent_table(); agent->name; agent++)
        vec_push(&names, agent->name);
    return names;
}

const struct agent *agent_find(const char *name)
{
    for (const struct agent *agent = agent_table(); agent->name; agent++)
        if (str_eq(agent->name, name))
            return agent;
    struct strings names = agent_names();
    failure_set("there is no agent '%s'; the agents are %s", name, strings_join(&names, ", "));
    return NULL;
}

const char *agent_folder(const struct agent *agent)
{
    return path_join(AGENTS_DIR, agent->name);
}

bool agent_installed(const struct agent *agent)
{
    return is_program(path_join(agent_folder(agent), agent->command[0]));
}

const char *agent_install_command(const struct agent *agent)
{
    return agent->package ? strf("sudo claude-sandbox install --fetch %s", agent->name)
                          : "sudo claude-sandbox install";
}

bool agent_state_is_moved(const struct agent *agent, const struct host *host)
{
    const char *moved = agent->state_variable ? env_get(&host->env, agent->state_variable) : NULL;
    return moved && *moved;
}

const char *agent_state_folder(const struct agent *agent, const struct host *host)
{
    if (!agent_state_is_moved(agent, host))
        return path_join(host->home, agent->state_usual);
    const char *moved = host_path_entry(host, env_get(&host->env, agent->state_variable));
    return path_clean(path_join(host->cwd, moved));
}

bool agent_nests_state_in(const char *name)
{
    for (const struct agent *agent = agent_table(); agent->name; agent++)
        if (*name && str_eq(path_within(agent->state_usual, agent->state->path), name))
            return true;
    return false;
}

const char *agent_ide_folder(const struct agent *agent, const char *home)
{
    return agent->table->ide ? path_join(path_join(home, agent->state_usual), agent->table->ide)
                             : NULL;
}

const char *agent_file_path(const struct agent *agent, const struct agent_file *file,
                            const struct host *host, const char *cwd)
{
    const char *folder = file->place == IN_STATE  ? agent_state_folder(agent, host)
                         : file->place == IN_HOME ? host->home
                                                  : cwd;
    return path_join(folder, file->name);
}

/* An agent's sandbox makes a user namespace, and root without capabilities cannot map itself
 * into one. */
static bool can_nest(bool nested_namespaces, uid_t uid)
{
    return nested_namespaces && uid != 0;
}

bool own_sandbox_starts(const struct plan *plan)
{
    return can_nest(plan->nested_namespaces, plan->host->uid);
}

const char *own_sandbox_remedy(const struct plan *plan)
{
    return plan->host->uid == 0 ? "to have both, launch as an ordinary user with: "
                                  "nested-namespaces = on"
                                : "to have both, set: nested-namespaces = on";
}

bool agent_would_update(const struct plan *plan)
{
    const struct strings *arguments = &plan->request.argv;
    struct strings words = strings_from(plan->request.agent->updaters);
    return plan->request.start_agent && arguments->count == 1 &&
           strings_has(&words, arguments->at[0]);
}

int plan_agent_settings(struct plan *plan)
{
    const struct agent *agent = plan->request.agent;
    if (!agent)
        return 0;
    if (agent_hooks(agent)->adjust && agent_hooks(agent)->adjust(plan) < 0)
        return -1;
    /* The updater would fetch a copy into the sandbox's home, which no launch ever starts. */
    if (agent_would_update(plan))
        plan_notice(plan, "%s is read-only here; to update it, run: sudo claude-sandbox upgrade %s",
                    agent->name, agent->name);
    if (plan->state && agent_state_is_moved(agent, plan->host))
        env_set(&plan->env, agent->state_variable, agent_state_folder(agent, plan->host));
    return 0;
}

static int rewrite_nested(const struct agent *agent, struct strings *command)
{
    AUTO_JSON cJSON *plan = inside_plan();
    if (!plan)
        return -1;
    bool nested = json_is_true(plan, "nested_namespaces");
    const char *workspace = json_string(plan, "workspace");
    bool read_only = workspace && access(workspace, W_OK) < 0 && errno == EROFS;
    agent_hooks(agent)->rewrite(command, can_nest(nested, getuid()) ? OWN_SANDBOX_KEPT
                                         : read_only                ? OWN_SANDBOX_REPLACED_READ_ONLY
                                                                    : OWN_SANDBOX_REPLACED);
    return 0;
}

int agent_command(const struct agent *agent, const struct strings *arguments,
                  struct strings *command)
{
    if (!agent_installed(agent))
        return fail("%s is not installed; run: %s", agent->name, agent_install_command(agent));
    *command = (struct strings){0};
    for (const char *const *part = agent->command; *part; part++)
        vec_push(command, path_join(agent_folder(agent), *part));
    vec_each (argument, arguments)
        vec_push(command, *argument);
    return agent_hooks(agent)->rewrite && inside_sandbox() ? rewrite_nested(agent, command) : 0;
}

struct strings entry_names(void)
{
    struct strings names = agent_names();
    vec_push(&names, "claude-sandbox");
    return names;
}
