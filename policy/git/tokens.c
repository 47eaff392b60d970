#include "policy/git/tokens.h"

#include <ctype.h>

#include "policy/base/stored.h"

enum { HOST_MAX = 253 };

static const struct stored_format format = {1, 1 << 20,
                                            "remove it, then run gh-auth or glab-auth again"};

const struct forge forge_github = {"github", "github.com", "gh-auth", "x-access-token",
                                   "settings/personal-access-tokens/new"};
const struct forge forge_gitlab = {"gitlab", "gitlab.com", "glab-auth", "oauth2",
                                   "-/user_settings/personal_access_tokens"};

const char *token_host(const char *typed)
{
    char *host = str_trim(typed);
    for (char *c = host; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    if (str_after(host, "https://"))
        host += strlen("https://");
    if (str_ends(host, "/"))
        host[strlen(host) - 1] = '\0';
    if (str_ends(host, ":443"))
        host[strlen(host) - strlen(":443")] = '\0';
    size_t name = strspn(host, "abcdefghijklmnopqrstuvwxyz0123456789.-");
    uint64_t port = 0;
    if (isalnum((unsigned char)*host) && name <= HOST_MAX &&
        (!host[name] || (host[name] == ':' && str_number(host + name + 1, UINT16_MAX, &port))))
        return host;
    /* It is not repeated: it may be a token in the wrong place. */
    failure_set(
        "that is not a host name such as gitlab.example.com; a token is typed at the prompt "
        "or piped in, never given as an argument");
    return NULL;
}

bool token_is_valid(const char *secret)
{
    for (const char *c = secret; *c; c++)
        if (!isalnum((unsigned char)*c) && !strchr("-_.~+/=:", *c))
            return false;
    return *secret && strlen(secret) <= TOKEN_MAX;
}

static int read_token(struct tokens *tokens, const cJSON *item)
{
    const char *forge = json_string(item, "forge"), *host = json_string(item, "host");
    const char *secret = json_string(item, "token");
    bool github = str_eq(forge, forge_github.name);
    if ((!github && !str_eq(forge, forge_gitlab.name)) || !host || !(host = token_host(host)) ||
        !secret || !token_is_valid(secret))
        return -1;
    vec_push(tokens, {github ? &forge_github : &forge_gitlab, host, strf("%s", secret)});
    return 0;
}

int tokens_read(struct tokens *tokens, const char *path)
{
    AUTO_JSON cJSON *json = NULL;
    enum stored_state state = stored_load(&json, &format, path);
    if (state != STORED_GOOD)
        return state == STORED_MISSING ? 0 : -1;
    const cJSON *list = cJSON_GetObjectItemCaseSensitive(json, "tokens"), *item = NULL;
    bool good = cJSON_IsArray(list);
    cJSON_ArrayForEach(item, list)
    {
        good = good && read_token(tokens, item) == 0;
    }
    return good ? 0 : stored_fail_member(&format, path, "tokens");
}

const char *tokens_text(const struct tokens *tokens)
{
    AUTO_JSON cJSON *json = stored_new(&format);
    cJSON *list = cJSON_AddArrayToObject(json, "tokens");
    vec_each (token, tokens) {
        cJSON *item = json_append_object(list);
        json_add_string(item, "forge", token->forge->name);
        json_add_string(item, "host", token->host);
        json_add_string(item, "token", token->secret);
    }
    return strf("%s\n", json_text(json, true));
}

const struct token *tokens_find(const struct tokens *tokens, const char *host)
{
    vec_each (token, tokens)
        if (str_eq(token->host, host))
            return token;
    return NULL;
}
