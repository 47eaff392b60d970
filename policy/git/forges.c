#include "policy/git/forges.h"

#include "policy/base/path.h"
#include "policy/credentials/plan.h"
#include "policy/credentials/secret.h"
#include "policy/git/includes.h"
#include "policy/tools/formats.h"

/* How each forge's command-line client keeps its logins. */
static const struct client {
    const struct forge *forge;
    const char *program, *folder, *folder_variable, *file;
    const char *hosts_key; /* the mapping that holds the hosts; null for the whole file */
    const char *token_key;
    const char *preamble;
} clients[] = {
    {&forge_github, "gh", "gh", "GH_CONFIG_DIR", "hosts.yml", NULL, "oauth_token", ""},
    {&forge_gitlab, "glab", "glab-cli", "GLAB_CONFIG_DIR", "config.yml", "hosts", "token",
     "git_protocol: https\ncheck_update: false\nhosts:\n"},
};

struct tokens forge_logins(const struct forge *forge, const cJSON *file)
{
    const struct client *client = &clients[forge == &forge_gitlab];
    struct tokens logins = {0};
    const cJSON *first = client->hosts_key ? json_first(file, client->hosts_key) : file->child;
    for (const cJSON *item = first; item && item->string; item = item->next) {
        const char *host = token_host(item->string), *secret = json_copy(item, client->token_key);
        if (host)
            vec_push(&logins, {forge, host, secret && token_is_valid(secret) ? secret : NULL});
    }
    return logins;
}

static const char *host_file(const struct plan *plan, const struct client *client)
{
    const char *folder = env_get(&plan->host->env, client->folder_variable);
    return folder && *folder == '/' ? path_join(folder, client->file)
                                    : user_config_file(plan, client->folder, client->file);
}

static void add_host_logins(struct plan *plan, const struct client *client, struct tokens *tokens)
{
    const char *yaml = plan_read(plan, host_file(plan, client));
    AUTO_JSON cJSON *file = yaml ? yaml_parse(yaml, host_file(plan, client)) : NULL;
    if (yaml && !file)
        plan_notice(plan, "forge = host: %s's logins are left out: %s", client->program, failure());
    struct tokens logins = file ? forge_logins(client->forge, file) : (struct tokens){0};
    vec_each (login, &logins) {
        if (tokens_find(tokens, login->host))
            continue;
        if (login->secret)
            vec_push(tokens, *login);
        else if (client->forge == &forge_github || !str_eq(login->host, client->forge->host))
            /* glab lists gitlab.com whether or not there is a login. */
            plan_notice(plan,
                        "forge = host: %s keeps its token for %s in a keyring, which stays "
                        "outside; give the sandbox one with: claude-sandbox %s %s",
                        client->program, login->host, client->forge->command, login->host);
    }
}

/* Copies, since both clients write to their files as they run. */
static void add_client_file(struct plan *plan, const struct client *client, const char *name,
                            const char *content)
{
    const char *path = strf("%s/.config/%s/%s", plan->home, client->folder, name);
    if (plan_mount_at(plan, path)->kind == MOUNT_SCRATCH)
        plan_add(plan,
                 (struct mount){
                     .kind = MOUNT_COPY, .path = path, .content = content, .why = "forge token"});
}

static void add_client(struct plan *plan, const struct client *client, const struct tokens *tokens)
{
    struct buffer hosts = {0};
    const char *indent = client->hosts_key ? "  " : "";
    vec_each (token, tokens)
        if (token->forge == client->forge)
            buffer_addf(&hosts, "%s\"%s\":\n%s  %s: \"%s\"\n%s  git_protocol: https\n", indent,
                        token->host, indent, client->token_key, token->secret, indent);
    if (!hosts.count)
        return;
    add_client_file(plan, client, client->file, strf("%s%s", client->preamble, hosts.at));
    if (client->forge == &forge_github) /* or gh 2.40 and later go online to migrate it */
        add_client_file(plan, client, "config.yml", "version: \"1\"\n");
}

static bool has_ssh(const struct plan *plan)
{
    return env_get(&plan->env, "SSH_AUTH_SOCK") || env_get(&plan->env, "GIT_SSH_COMMAND") ||
           plan_host_path(plan, path_join(plan->home, ".ssh"));
}

/* GitHub's own servers have their API on other names. Any other forge has it on the same. */
static struct strings hosts_of(const struct token *token)
{
    struct strings hosts = strings_from(LIST(token->host));
    if (token->forge == &forge_github &&
        (str_eq(token->host, forge_github.host) || str_ends(token->host, ".ghe.com"))) {
        vec_push(&hosts, strf("api.%s", token->host));
        vec_push(&hosts, strf("uploads.%s", token->host));
    }
    return hosts;
}

/* plan_keeper then puts the stand-in in place of the token in each file. */
static int hand_to_keeper(struct plan *plan, const struct token *token)
{
    const struct config *config = plan->config;
    const struct setting *push = config_last(config, KEY_ALLOW_PUSH);
    if (!credentials_stay_outside(config)) {
        if (push && secret_host_clean(token->host))
            keeper_add_host(plan, token->host, false, setting_why(KEY_ALLOW_PUSH, push));
        return 0;
    }
    const char *why = setting_why(KEY_CREDENTIALS, config_last(config, KEY_CREDENTIALS));
    if (!secret_host_clean(token->host))
        return fail("%s cannot keep the token for %s outside: %s", why, token->host, failure());
    return keeper_add_credential(plan, (struct credential){strf("the token for %s", token->host),
                                                           stand_in_for(token->secret),
                                                           token->secret, hosts_of(token), why});
}

/* The broker refuses ssh to such a host, since the keeper could not read it. */
static bool has_rules(const struct plan *plan, const char *host)
{
    const struct request_rules *rules = &plan->keeper->filters->rules;
    bool found = request_rule_for(rules, &(struct web_request){.host = host}) != NULL;
    vec_each (rule, &rules->pushes)
        found |= str_eq(rule->host, host);
    return found;
}

int git_plan_forges(struct plan *plan, struct strings *https_hosts)
{
    struct tokens tokens = {0};
    if (!config_on(plan->config, KEY_NO_FORGE)) {
        if (tokens_read(&tokens, path_join(plan->host->state_dir, TOKENS_FILE)) < 0)
            return -1;
        array_each (client, clients) {
            if (str_eq(config_value(plan->config, KEY_FORGE), "host"))
                add_host_logins(plan, client, &tokens);
            add_client(plan, client, &tokens);
        }
    }
    if (tokens.count)
        plan_add_file(plan, INSIDE_TOKENS, tokens_text(&tokens), "forge token");
    struct strings hosts = {0};
    vec_each (token, &tokens) {
        if (hand_to_keeper(plan, token) < 0)
            return -1;
        vec_push(&hosts, token->host);
    }
    /* Even with no token: a public clone then works, and a push says what is missing. */
    array_each (client, clients)
        vec_push(&hosts, client->forge->host);
    vec_each (host, &hosts)
        if (!has_ssh(plan) || has_rules(plan, *host))
            strings_add_once(https_hosts, *host);
    return 0;
}
