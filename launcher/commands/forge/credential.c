/* Git's credential helper inside the sandbox. It hands a token to the host that it is for, over
 * https only, and says what to do when there is none. */
#include <stdio.h>
#include <unistd.h>

#include "launcher/command.h"
#include "policy/base/file.h"
#include "policy/git/tokens.h"

enum { REQUEST_MAX = 1 << 20 };

static const char *how_to_authorize(const char *host)
{
    if (str_eq(host, forge_github.host))
        return "claude-sandbox gh-auth";
    if (str_eq(host, forge_gitlab.host))
        return "claude-sandbox glab-auth";
    return strf("claude-sandbox gh-auth %s (for GitLab: glab-auth)", host);
}

static int run(struct call *call)
{
    const char *action = call->args.count ? call->args.at[0] : "";
    const char *text = read_fd(STDIN_FILENO, "git's request", REQUEST_MAX, NULL);
    struct tokens tokens = {0};
    if (!text || tokens_read(&tokens, INSIDE_TOKENS) < 0)
        return complain(EXIT_COULD_NOT_RUN);
    struct strings request = str_split(text, "\n");
    const char *host = env_get(&request, "host");
    if (!host || !(host = token_host(host)) || !str_eq(env_get(&request, "protocol"), "https"))
        return EXIT_GOOD;

    const struct token *token = tokens_find(&tokens, host);
    if (str_eq(action, "get") && token)
        printf("username=%s\npassword=%s\n", token->forge->git_user, token->secret);
    else if (str_eq(action, "get"))
        say("the sandbox has no token for %s. Unless no-forge is set, the user can give it one: "
            "run %s outside the sandbox, then start it again",
            host, how_to_authorize(host));
    else if (str_eq(action, "erase") && token &&
             str_eq(env_get(&request, "password"), token->secret))
        say("%s refused the sandbox's token. The user can replace it: run %s outside the sandbox, "
            "then start it again",
            host, how_to_authorize(host));
    return EXIT_GOOD;
}

const struct command command_git_credential = {.name = "git-credential", .run = run};
