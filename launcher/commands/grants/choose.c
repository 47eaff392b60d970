#include "launcher/commands/grants/choose.h"

#include <sys/stat.h>

#include "policy/advice.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/explain.h"
#include "policy/keys.h"
#include "policy/net/verdict.h"
#include "policy/plan/parts.h"
#include "policy/plan/sockets.h"
#include "policy/typed.h"
#include "verify/exposure.h"

/* With an allow-list, a name is first denied as such, and then as a private address. */
enum { REMEDIES_MAX = 2 };

static void add_setting(struct config *config, enum key key, struct setting setting)
{
    struct settings copy = {0};
    vec_each (old, &config->of[key])
        vec_push(&copy, *old);
    vec_push(&copy, setting);
    config->of[key] = copy;
}

int plan_network_only(struct session *session)
{
    session->plan = (struct plan){&session->host, &session->config, .request = session->request};
    return net_plan(&session->plan);
}

static int plan_again(const struct choice *choice, struct session *session)
{
    return choice->network_only ? plan_network_only(session) : session_plan(session);
}

static int plan_with(struct choice *choice, enum key key, const char *value)
{
    struct session *after = &choice->after;
    const char *lock = choice->before.config.locked_at[key];
    if (lock)
        return fail("%s is locked at %s", config_key_name(key), lock);
    if (!(value = key_clean(key, value)))
        return -1;
    if (!config_line(key, value))
        return fail("no line of the configuration can hold that name");
    choice->grant.key = key;
    choice->grant.value = value;
    *after = choice->before;
    add_setting(&after->config, key, (struct setting){value, GRANT_ORIGIN});
    return plan_again(choice, after);
}

static int plan_with_line(struct choice *choice, const char *line)
{
    int key = key_find(str_slice(line, strcspn(line, " =")));
    return key < 0 ? -1 : plan_with(choice, key, typed_unquote(str_trim(strchr(line, '=') + 1)));
}

/* ---- Paths ---- */

bool rows_fulfil(const struct plan *plan, struct wish wish)
{
    struct stat status;
    const char *real = canonical_path(wish.target);
    if (!real || !str_eq(plan_host_path(plan, real), real) || stat(real, &status) < 0)
        return false;
    return wish.kind == WISH_READ || plan_mount_at(plan, real)->kind == MOUNT_WRITE ||
           (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode));
}

/* By place and kind only: a search of the folder would take too long. */
static const char *path_risk(const struct choice *choice, mode_t mode)
{
    const struct plan *plan = &choice->after.plan;
    const char *path = choice->grant.path;
    if (S_ISSOCK(mode))
        return "it is a socket, so the sandbox can do all that the service behind it can; for a "
               "container engine, that is as good as the host";
    if (S_ISCHR(mode) || S_ISBLK(mode))
        return "it is a device, so the sandbox gets all that it holds or controls";
    if (folder_is_below(plan, path, ".ssh") || is_private_key(path))
        return "your private keys are as good as the host, and as every machine that they open; "
               "`ssh-agent = on` lets the sandbox use ssh keys without reading them";
    struct strings sockets = plan_shown_sockets(plan);
    vec_each (socket, &sockets)
        if (path_within(*socket, path))
            return strf("it holds the socket %s, whose service may be as good as the host",
                        *socket);

    struct subject subject = {.env = plan->host->env, .home = plan->host->home};
    exposure_brief(plan, &subject.brief);
    struct exposure exposure = exposure_of(&subject, choice->grant.value,
                                           choice->grant.key == KEY_ALLOW_WRITE, plan->workspace);
    if (exposure.cost == COST_NONE)
        return NULL;
    return strf(
        exposure.cost == COST_CODE
            ? "%s, so the host may run what the sandbox writes, which is as good as the host"
            : "%s, so the sandbox may read logins that are as good as the host",
        exposure.detail);
}

static enum chosen refuse_path(const struct choice *choice, const char *path)
{
    const struct plan *after = &choice->after.plan;
    vec_each (notice, &after->notices)
        if (!strings_has(&choice->before.plan.notices, *notice))
            return fail("%s", *notice);
    return fail("%s applies to it", plan_mount_at(after, path)->why);
}

static enum chosen choose_path(struct choice *choice, const struct plan *live, struct wish wish)
{
    struct resolved real = links_resolve(choice->before.plan.links, wish.target);
    if (real.suspect)
        return fail("a sandbox may have made the symlink %s; if you mean %s, name that",
                    real.suspect, real.path);
    if (real.closed)
        return fail("you may not look into %s", real.closed);
    if (!real.exists)
        return fail("it does not exist%s", wish.kind == WISH_WRITE ? "; make it first" : "");
    if (rows_fulfil(live, wish)) {
        failure_set("%s", plan_mount_at(live, real.path)->why);
        return CHOSEN_NEEDLESS;
    }
    enum key key = S_ISSOCK(real.mode)                        ? KEY_ALLOW_SOCKET
                   : S_ISCHR(real.mode) || S_ISBLK(real.mode) ? KEY_ALLOW_DEVICE
                   : wish.kind == WISH_WRITE                  ? KEY_ALLOW_WRITE
                                                              : KEY_ALLOW_READ;
    choice->grant.path = real.path;
    if (plan_with(choice, key, wish.target) < 0)
        return CHOSEN_REFUSED;
    if (!rows_fulfil(&choice->after.plan, wish))
        return refuse_path(choice, real.path);
    choice->risk = path_risk(choice, real.mode);
    return CHOSEN_LINE;
}

/* ---- The network ---- */

static const char *host_risk(const char *text)
{
    static const struct {
        uint16_t port;
        const char *service;
    } remote_controls[] = {
        {2375, "Docker's API"},         {2376, "Docker's API"},    {6000, "the X server"},
        {9222, "a browser's debugger"}, {9229, "Node's debugger"},
    };
    struct target target;
    if (target_parse(&(struct net_policy){0}, text, &target) < 0)
        return NULL;
    if (target.has_address && target.kind == ADDRESS_METADATA)
        return "a cloud's metadata service hands out credentials that are as good as the host";
    array_each (row, remote_controls)
        if (row->port == target.port)
            return strf("that is the port of %s, which is as good as the host", row->service);
    return NULL;
}

static bool is_name(const char *text)
{
    struct target target;
    return target_parse(&(struct net_policy){0}, text, &target) == 0 && target.name;
}

static enum chosen choose_host(struct choice *choice, struct wish wish)
{
    struct net_answer answer;
    if (net_explain(choice->before.plan.net, wish.target, false, &answer) < 0)
        return CHOSEN_REFUSED;
    if (answer.allowed) {
        failure_set("%s", answer.rule);
        return CHOSEN_NEEDLESS;
    }
    for (int tries = 0; !answer.allowed; tries++) {
        if (!answer.allow || tries == REMEDIES_MAX)
            return fail("%s", answer.rule);
        if (plan_with_line(choice, answer.allow) < 0)
            return CHOSEN_REFUSED;
        /* Whoever owns the name chooses its address. */
        if (!wish_names(wish, choice->grant.key, choice->grant.value))
            return fail("it leads to %s; if you mean that, run: %s", answer.rule,
                        allow_command(answer.allow));
        if (choice->grant.key == KEY_ALLOW_IP && is_name(wish.target))
            choice->leads_to = answer.rule;
        if (net_explain(choice->after.plan.net, wish.target, false, &answer) < 0)
            return CHOSEN_REFUSED;
    }
    choice->risk = host_risk(wish.target);
    return CHOSEN_LINE;
}

static enum chosen choose_port(struct choice *choice, struct wish wish)
{
    const struct plan *plan = &choice->before.plan;
    if (!plan->net->jail) {
        failure_set("%s", plan->net->egress_why);
        return CHOSEN_NEEDLESS;
    }
    vec_each (setting, &plan->config->of[KEY_PUBLISH_PORT]) {
        if (str_eq(setting->value, wish.target)) {
            failure_set("%s", setting_why(KEY_PUBLISH_PORT, setting));
            return CHOSEN_NEEDLESS;
        }
    }
    return plan_with(choice, KEY_PUBLISH_PORT, wish.target) < 0 ? CHOSEN_REFUSED : CHOSEN_LINE;
}

static enum chosen choose_variable(struct choice *choice, struct wish wish)
{
    AUTO_JSON cJSON *answer =
        explain(&choice->before.plan, (struct query){QUERY_VARIABLE, wish.target}, true);
    const char *line = json_copy(answer, "allow");
    if (answer && !line)
        failure_set("%s", json_string(answer, "rule"));
    if (json_is_true(answer, "allowed"))
        return CHOSEN_NEEDLESS;
    return !line || plan_with_line(choice, line) < 0 ? CHOSEN_REFUSED : CHOSEN_LINE;
}

enum chosen choose(struct choice *choice, const struct plan *live, struct wish wish)
{
    /* Only a launch can start to carry a repository, so one in a granted folder is read-only. */
    struct config *config = &choice->before.config;
    if (live && wish.kind == WISH_WRITE && !str_eq(config_value(config, KEY_GIT), "direct"))
        add_setting(config, KEY_GIT, (struct setting){"read-only", GRANT_ORIGIN});
    choice->network_only = live && (wish.kind == WISH_CONNECT || wish.kind == WISH_PUBLISH);
    if (plan_again(choice, &choice->before) < 0)
        return CHOSEN_REFUSED;
    switch (wish.kind) {
    case WISH_CONNECT:
        return choose_host(choice, wish);
    case WISH_PUBLISH:
        return choose_port(choice, wish);
    case WISH_VARIABLE:
        return choose_variable(choice, wish);
    default:
        return choose_path(choice, live ? live : &choice->before.plan, wish);
    }
}
