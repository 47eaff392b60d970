#include "policy/agent_note.h"

#include <ctype.h>

#include "policy/agent_quirks.h"
#include "policy/base/path.h"
#include "policy/net/policy.h"
#include "policy/plan/parts.h"

/* Of each of the note's four lists. */
enum { ITEMS_MAX = 8, ITEM_BYTES_MAX = 200 };

/* A folder's name may come from a sandbox. Only one plain word is shown, which can neither be a
 * sentence to the model nor mean something in Markdown, TOML or JSON. */
static bool is_plain(const char *item)
{
    for (const char *at = item; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("/._-+:*", *at))
            return false;
    return strlen(item) <= ITEM_BYTES_MAX;
}

static const char *listed(const struct strings *items)
{
    struct strings shown = {0};
    vec_each (item, items)
        if (shown.count < ITEMS_MAX && is_plain(*item))
            vec_push(&shown, strf("`%s`", *item));
    if (shown.count < items->count)
        vec_push(&shown, strf("%zu not named here", items->count - shown.count));
    return strings_join(&shown, ", ");
}

static const char *clause(const char *start, const struct strings *items, const char *end)
{
    return items->count ? strf("%s%s%s", start, listed(items), end) : "";
}

static void add_values(struct strings *items, const struct plan *plan, enum key key)
{
    vec_each (setting, &plan->config->of[key])
        strings_add_once(items, setting->value);
}

static const char *files_lines(const struct plan *plan)
{
    struct strings given = strings_from(LIST(plan->workspace)), writable = {0}, readable = {0};
    add_values(&given, plan, KEY_ALLOW_WRITE);
    add_values(&given, plan, KEY_ALLOW_READ);
    vec_each (path, &given) {
        const char *real = links_resolve(plan->links, *path).path;
        bool held = plan->workspace_read_only && path_within(real, plan->workspace);
        struct strings *list = plan_writes(plan, real) && !held ? &writable : &readable;
        if (plan_host_path(plan, real))
            vec_push(list, path == given.at && !is_plain(*path) ? "." : *path);
    }
    return strf("- %s`/tmp` and most of the home are temporary.\n"
                "- Read-only: %ssystem folders and toolchains. Other projects and credentials are "
                "hidden.\n",
                clause("Writable: ", &writable, ". "), clause("", &readable, ", "));
}

static const char *network_line(const struct plan *plan)
{
    const struct net_policy *net = plan->net;
    if (!net->jail)
        return "- Network: the host's, without limits.\n";
    struct strings allowed = {0}, denied = {0};
    vec_each (local, &net->local_ports)
        strings_add_once(&allowed, strf("localhost:%u", local->port));
    if (net->egress != EGRESS_NONE)
        add_values(&allowed, plan, KEY_ALLOW_IP);
    if (net->egress == EGRESS_ALLOWLIST)
        add_values(&allowed, plan, KEY_ALLOW_DOMAIN);
    add_values(&denied, plan, KEY_DENY_DOMAIN);
    const char *base = net->egress == EGRESS_PUBLIC
                           ? "the public internet; not private addresses or the host's localhost"
                       : net->egress == EGRESS_ALLOWLIST ? "only your own API"
                                                         : "none";
    return strf("- Network: %s.%s%s\n", base, clause(" Also allowed: ", &allowed, "."),
                clause(" Denied: ", &denied, "."));
}

int plan_agent_note(struct plan *plan)
{
    const struct agent *agent = plan->request.agent;
    if (agent && agent_hooks(agent)->warn)
        agent_hooks(agent)->warn(plan);
    if (!agent || !config_on(plan->config, KEY_TELL_AGENT))
        return 0;
    const char *note = strf(
        "# Your sandbox\n\n"
        "The user runs you in claude-sandbox, which limits every command.\n\n%s%s\n"
        "A denial looks like \"Read-only file system\", a missing file or variable, an unresolved "
        "name or a refused connection. It is no fault of the project: do not retry or work around "
        "it.\n\n"
        "- `claude-sandbox why TARGET` explains a path, HOST:PORT or variable.\n"
        "- `claude-sandbox ask [--write] TARGET \"REASON\"` requests access and waits; `--publish "
        "PORT` shows the user your server. First tell "
        "the user to run `claude-sandbox allow` on the host. No restart is needed.\n",
        files_lines(plan), network_line(plan));
    if (agent_hooks(agent)->tell)
        agent_hooks(agent)->tell(plan, note);
    else
        plan_add_file(plan, "/AGENTS.md", note, NOTE_WHY);
    return 0;
}
