#include <stdio.h>

#include "launcher/commands/grants/offers.h"

static struct strings published_ports(const struct running *run)
{
    struct strings ports = {0};
    vec_each (setting, &run->live.config->of[KEY_PUBLISH_PORT])
        strings_add_once(&ports, setting->value);
    return ports;
}

static void add_run(cJSON *json, const struct running *run)
{
    struct strings command = json_strings(run->json, "command"), ports = published_ports(run);
    json_add_string(json, "id", run->id);
    json_add_string(json, "agent", json_string(run->json, "agent"));
    json_add_strings(json, "command", &command);
    json_add_string(json, "workspace", run->live.workspace);
    cJSON_AddBoolToObject(json, "stopped", run->greeting.stopped);
    json_add_strings(json, "published_ports", &ports);
    cJSON *list = cJSON_AddArrayToObject(json, "grants");
    vec_each (grant, &run->grants) {
        cJSON *item = json_append_object(list);
        json_add_string(item, "key", config_key_name(grant->key));
        json_add_string(item, "value", grant->value);
    }
    list = cJSON_AddArrayToObject(json, "requests");
    struct offers offers = offers_waiting(run);
    vec_each (offer, &offers) {
        cJSON *item = json_append_object(list);
        bool asked = offer->kind == OFFER_ASKED;
        json_add_string(item, "kind", asked ? wish_kind_name(offer->wish.kind) : "confirm");
        json_add_string(item, "target", offer->wish.target);
        json_add_string(item, "text", offer->text);
    }
}

static void print_run(const struct running *run)
{
    printf("%s  %s%s  %s\n", text_inert(run->id), text_inert(running_name(run)),
           run->greeting.stopped ? " (stopped)" : "", text_inert(run->live.workspace));
    struct strings ports = published_ports(run);
    if (ports.count)
        printf("    publishes %s\n", strings_join(&ports, ", "));
    vec_each (grant, &run->grants)
        printf("    was granted %s\n", text_inert(config_line(grant->key, grant->value)));
    struct offers offers = offers_waiting(run);
    vec_each (offer, &offers)
        printf("    %s\n", offer_sentence(offer));
}

static int ps(struct call *call)
{
    bool as_json = false;
    const struct option options[] = {{"--json", .flag = &as_json}, {0}};
    struct host host;
    AUTO_RUNNINGS struct runnings runs = {0};
    if (call_options(call, options, OPERANDS_NONE) < 0 ||
        (inside_sandbox() && fail("the runs are out of a sandbox's reach; for this one, run: "
                                  "claude-sandbox policy show")) ||
        host_gather(&host, &call->env) < 0 || running_list(&host, &runs) < 0)
        return complain(EXIT_COULD_NOT_RUN);

    AUTO_JSON cJSON *json = cJSON_CreateObject();
    cJSON_AddNumberToObject(json, "version", 1);
    cJSON *list = cJSON_AddArrayToObject(json, "runs");
    vec_each (run, &runs) {
        if (as_json)
            add_run(json_append_object(list), run);
        else
            print_run(run);
    }
    if (as_json)
        json_print(json);
    else if (!runs.count)
        puts("No sandbox is running.");
    return EXIT_GOOD;
}

const struct command command_ps = {
    "ps",
    "list the running sandboxes, with their grants and requests",
    "Usage: claude-sandbox ps [--json]\n"
    "\n"
    "Lists your running sandboxes: id, agent and workspace, and below each its published ports,\n"
    "its grants and what waits for `claude-sandbox allow`.\n"
    "\n"
    "  --json  print the list as JSON\n"
    "\n"
    "Examples:\n"
    "  claude-sandbox ps\n"
    "  claude-sandbox ps --json | jq -r '.runs[].workspace'\n",
    ps,
};
