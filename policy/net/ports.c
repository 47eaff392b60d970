#include "policy/net/ports.h"

#include <sys/stat.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/net/values.h"
#include "policy/net/verdict.h"
#include "policy/plan.h"

enum { PORTS_MAX = 128, LOCK_FILE_MAX = 1 << 16 };

static uint16_t port_number(const char *text)
{
    uint64_t port;
    return text && str_number(text, UINT16_MAX, &port) ? port : 0;
}

const struct local_port *ports_find_local(const struct net_policy *net, uint16_t port)
{
    vec_each (local, &net->local_ports)
        if (local->port == port)
            return local;
    return NULL;
}

static void add_local(struct net_policy *net, const struct address *address, uint16_t port,
                      const char *why)
{
    vec_each (local, &net->local_ports)
        if (local->port == port && address_eq(&local->address, address))
            return;
    if (port)
        vec_push(&net->local_ports, (struct local_port){*address, port, why});
}

static void add_localhost(struct net_policy *net, uint16_t port, const char *why)
{
    add_local(net, &loopback4, port, why);
    add_local(net, &loopback6, port, why);
}

const struct callback_port *ports_find_callback(const struct net_policy *net, uint16_t port)
{
    vec_each (callback, &net->callback_ports)
        if (callback->port <= port && port <= callback->last)
            return ports_find_local(net, port) ? NULL : callback;
    return NULL;
}

/* "PORT" or "FIRST-LAST". A part that is no port becomes 0. */
static struct callback_port read_range(const char *value)
{
    const char *dash = strchr(value, '-');
    uint16_t first = port_number(dash ? str_slice(value, (size_t)(dash - value)) : value);
    return (struct callback_port){.port = first, .last = dash ? port_number(dash + 1) : first};
}

/* A range gives way to a local port within it. A single port cannot. */
static int add_callbacks(struct net_policy *net, const struct config *config, enum key key)
{
    vec_each (setting, &config->of[key]) {
        struct callback_port row = read_range(setting->value);
        row.hold = key == KEY_CALLBACK_PORT ? HOLD_ALWAYS : HOLD_PUBLISHED;
        row.why = setting_why(key, setting);
        const struct local_port *local = ports_find_local(net, row.port);
        if (row.port == row.last && local)
            return fail("port %u would lead both ways, by %s and by %s; remove one of them",
                        row.port, local->why, row.why);
        if (row.port < row.last || !ports_find_callback(net, row.port))
            vec_push(&net->callback_ports, row);
    }
    return 0;
}

/* The variable is the caller's, so it counts as a line of theirs, and a lock stops it. */
static void add_endpoint(struct net_policy *net, const struct config *config, const char *variable,
                         const char *url)
{
    static const struct address any4 = IPV4(0, 0, 0, 0);
    if (!net->hosts.count)
        net->hosts = known_hosts_read();
    struct target target;
    if (target_parse(net, url, &target) < 0)
        return; /* the agent will say what is wrong with it */
    const char *why = strf("the agent's endpoint ($%s)", variable);
    bool any = target.has_address && address_eq(&target.address, &any4);
    if (any || (target.has_address && target.kind == ADDRESS_LOOPBACK)) {
        if (config->locked_at[KEY_LOCAL_PORT])
            return;
        if (any || target.name)
            add_localhost(net, target.port, why);
        if (!any)
            add_local(net, &target.address, target.port, why);
    } else if (config->locked_at[KEY_ALLOW_IP]) {
        if (target.name && !config->locked_at[KEY_ALLOW_DOMAIN])
            rules_add_host(&net->allowed, &net->resolv, target.name, target.port, why);
        return;
    } else if (target.name) {
        rules_add_host(&net->internal, &net->resolv, target.name, target.port, why);
    } else {
        rules_add_prefix(&net->internal, &target.address, ADDRESS_BITS, target.port, why);
    }
    vec_push(&net->endpoints,
             (struct endpoint){variable, target_text(&target),
                               target.has_address && target.kind != ADDRESS_PUBLIC});
}

static bool ide_has_workspace(const struct plan *plan, const char *lock)
{
    size_t size;
    const char *text = read_file(AT_FDCWD, lock, LOCK_FILE_MAX, &size);
    AUTO_JSON cJSON *json = text ? json_parse(text, size, lock) : NULL;
    struct strings folders = json_strings(json, "workspaceFolders");
    vec_each (folder, &folders) {
        const char *real = canonical_path(*folder);
        if (real && path_within(plan->host->cwd, real))
            return true;
    }
    return false;
}

/* An IDE that crashed leaves its lock file behind, so the latest one wins. */
static uint16_t newest_ide(const struct plan *plan, const char *folder)
{
    struct strings names = {0};
    uint16_t port = 0;
    time_t newest = 0;
    if (list_folder(AT_FDCWD, folder, &names) < 0)
        return 0;
    vec_each (name, &names) {
        const char *lock = path_join(folder, *name);
        struct stat status;
        if (str_ends(lock, ".lock") && stat(lock, &status) == 0 && status.st_mtime >= newest &&
            ide_has_workspace(plan, lock)) {
            newest = status.st_mtime;
            port = port_number(str_slice(*name, strlen(*name) - strlen(".lock")));
        }
    }
    return port;
}

/* An IDE leaves PORT.lock in a folder that no sandbox can write. Its terminals also get the port
 * in a variable, which tells two windows on one project apart. */
static void add_ide(struct net_policy *net, struct plan *plan)
{
    const struct agent *agent = plan->request.agent;
    const char *folder = agent_ide_folder(agent, plan->host->home);
    const char *why = setting_why(KEY_IDE, config_last(plan->config, KEY_IDE));
    uint16_t port = port_number(env_get(&plan->host->env, agent->ide_variable));
    if (port && !file_exists(AT_FDCWD, strf("%s/%u.lock", folder, port)))
        port = 0;
    if (!port)
        port = newest_ide(plan, folder);
    if (!port)
        return;
    add_localhost(net, port, why);
    /* With this, the agent does not look for the IDE among its own ancestors. */
    env_set(&plan->env, agent->ide_variable, strf("%u", port));
}

int ports_plan(struct net_policy *net, struct plan *plan)
{
    const struct config *config = plan->config;
    const struct agent *agent = plan->request.agent;
    if (config->of[KEY_LOCAL_PORT].count + config->of[KEY_CALLBACK_PORT].count > PORTS_MAX)
        return fail("local-port and callback-port name more than %d ports; remove some", PORTS_MAX);
    vec_each (setting, &config->of[KEY_LOCAL_PORT])
        add_localhost(net, port_number(setting->value), setting_why(KEY_LOCAL_PORT, setting));
    const struct setting *model = config_last(config, KEY_LOCAL_MODEL_PORT);
    if (model)
        add_localhost(net, port_number(model->value), setting_why(KEY_LOCAL_MODEL_PORT, model));

    for (const char *const *name = agent ? agent->endpoints : NULL; name && *name; name++) {
        const char *url = env_get(&plan->host->env, *name);
        if (url && *url)
            add_endpoint(net, config, *name, url);
    }
    if (agent && agent->ide_variable && config_on(config, KEY_IDE))
        add_ide(net, plan);

    if (!net->jail) {
        net->local_ports.count = 0; /* there is only one loopback */
        return 0;
    }
    if (add_callbacks(net, config, KEY_CALLBACK_PORT) < 0 ||
        add_callbacks(net, config, KEY_PUBLISH_PORT) < 0)
        return -1;
    for (const char *const *text = agent ? agent->login_ports : NULL; text && *text; text++) {
        uint16_t port = port_number(*text);
        if (!ports_find_local(net, port) && !ports_find_callback(net, port))
            vec_push(&net->callback_ports, {port, port, HOLD_LOGIN, "the agent's login"});
    }
    return 0;
}

const char *net_clean_ports(const char *value)
{
    struct callback_port range = read_range(value);
    if (range.port && range.port <= range.last)
        return range.port == range.last ? strf("%u", range.port)
                                        : strf("%u-%u", range.port, range.last);
    failure_set("'%.200s' is not a port from 1 to 65535, or a range such as 3000-3010%s", value,
                strchr(value, ':') ? " (a port has the same number on the host's loopback)" : "");
    return NULL;
}

void ports_add_json(const struct net_policy *net, cJSON *json)
{
    cJSON *single = cJSON_AddArrayToObject(json, "callback_ports");
    cJSON *ranges = cJSON_AddArrayToObject(json, "published_ports");
    vec_each (callback, &net->callback_ports) {
        bool range = callback->hold == HOLD_PUBLISHED;
        cJSON *row = json_append_object(range ? ranges : single);
        cJSON_AddNumberToObject(row, range ? "first" : "port", callback->port);
        if (range)
            cJSON_AddNumberToObject(row, "last", callback->last);
        else
            cJSON_AddBoolToObject(row, "login", callback->hold == HOLD_LOGIN);
        json_add_string(row, "why", callback->why);
    }
}
