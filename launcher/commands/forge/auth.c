/* gh-auth and glab-auth: give the sandbox a token of its own. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <termios.h>
#include <unistd.h>

#include "launcher/command.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/git/tokens.h"
#include "policy/inside.h"
#include "policy/links.h"
#include "policy/typed.h"

static struct termios saved_modes;

static void restore_and_die(int number)
{
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &saved_modes); // NOLINT(bugprone-signal-handler,cert-*)
    signal(number, SIG_DFL);
    raise(number);
}

static const char *type_unseen(const struct forge *forge, const char *host)
{
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    array_each (number, endings)
        signal(*number, restore_and_die);
    signal(SIGTSTP, SIG_IGN); /* the shell would turn the echo back on */
    struct termios modes = saved_modes;
    modes.c_lflag = (modes.c_lflag & ~(tcflag_t)ECHO) | ECHONL | ICANON;
    if (tcsetattr(STDIN_FILENO, TCSAFLUSH, &modes) < 0) {
        failure_set_errno("cannot turn the terminal's echo off");
        return NULL;
    }
    fprintf(stderr,
            "The agent can read this token. Make one for just the repositories that it needs:\n"
            "  https://%s/%s\nToken for %s (not shown): ",
            host, forge->new_token_page, host);
    char *line = arena_alloc(TOKEN_MAX + 2);
    ssize_t got = read(STDIN_FILENO, line, TOKEN_MAX + 1);
    if (got < 0)
        failure_set_errno("cannot read the token");
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &saved_modes);
    return got < 0 ? NULL : line;
}

static const char *read_token(const struct forge *forge, const char *host)
{
    size_t size = 0;
    const char *text = tcgetattr(STDIN_FILENO, &saved_modes) == 0
                           ? type_unseen(forge, host)
                           : read_fd(STDIN_FILENO, "the token", TOKEN_MAX, &size);
    if (!text)
        return NULL;
    struct typed_lines lines = {0};
    if (typed_lines("the token", text, size ? size : strlen(text), &lines) < 0)
        return NULL;
    const char *secret = lines.count ? typed_unquote(lines.at[0].text) : "";
    if (lines.count == 1 && token_is_valid(secret))
        return secret;
    failure_set("%s; nothing was changed",
                lines.count
                    ? "that is not a token: it must be one word of letters, digits and -_.~+/=:"
                    : "no token was given");
    return NULL;
}

/* A null secret removes the host's token. */
static int store(const struct host *user, struct token token)
{
    const char *path = path_join(user->state_dir, TOKENS_FILE);
    AUTO_CLOSE int state =
        make_folders(AT_FDCWD, links_resolve(&(struct links){0}, user->state_dir).path, 0700);
    AUTO_CLOSE int folder = state < 0 ? -1 : open_exact(state, ".", O_RDONLY | O_DIRECTORY, 0);
    if (folder < 0)
        return -1;
    if (flock(folder, LOCK_EX) < 0)
        return fail_errno("cannot lock %s", user->state_dir);
    struct tokens old = {0}, new = {0};
    if (tokens_read(&old, path) < 0)
        return -1;
    if (!token.secret && !tokens_find(&old, token.host))
        return fail("the sandbox has no token for %s", token.host);
    vec_each (other, &old)
        if (!str_eq(other->host, token.host))
            vec_push(&new, *other);
    if (token.secret)
        vec_push(&new, token);
    const char *text = tokens_text(&new);
    return replace_file(folder, TOKENS_FILE, text, strlen(text), 0600);
}

static int list_hosts(const struct host *user, const struct forge *forge)
{
    struct tokens tokens = {0};
    if (tokens_read(&tokens, path_join(user->state_dir, TOKENS_FILE)) < 0)
        return -1;
    vec_each (token, &tokens)
        if (token->forge == forge)
            puts(token->host);
    return 0;
}

/* GitLab's tokens, and the 40 hex digits of older forges, would pass for a host's name. */
static bool looks_like_token(const char *word)
{
    return str_after(word, "glpat-") || strspn(word, "0123456789abcdef") >= 40;
}

static int authorize(struct call *call, const struct forge *forge)
{
    bool remove = false, list = false;
    const struct option options[] = {{"--remove", .flag = &remove}, {"--list", .flag = &list}, {0}};
    struct host user;
    if (call_options(call, options, OPERANDS_WORDS) < 0 || host_gather(&user, &call->env) < 0)
        return -1;
    if (inside_sandbox())
        return fail("run %s in a terminal outside the sandbox", forge->command);
    if (list && (remove || call->args.count))
        return fail("--list takes neither --remove nor a host");
    if (list)
        return list_hosts(&user, forge);
    const char *typed = call->args.count ? call->args.at[0] : forge->host;
    bool misplaced = call->args.count > 1 || looks_like_token(typed);
    struct token token = {forge, .host = token_host(misplaced ? "" : typed)};
    if (!token.host || (!remove && !(token.secret = read_token(forge, token.host))) ||
        store(&user, token) < 0)
        return -1;
    say(remove ? "removed the token for %s; a running sandbox keeps it until it ends"
               : "stored the token for %s; sandboxes have it from their next launch",
        token.host);
    return 0;
}

static int run_gh_auth(struct call *call)
{
    return authorize(call, &forge_github) < 0 ? complain(EXIT_COULD_NOT_RUN) : EXIT_GOOD;
}

static int run_glab_auth(struct call *call)
{
    return authorize(call, &forge_gitlab) < 0 ? complain(EXIT_COULD_NOT_RUN) : EXIT_GOOD;
}

#define HELP(command, client, host, other_host)                                                    \
    "Usage: claude-sandbox " command " [--remove | --list] [HOST]\n\n"                             \
    "Stores a token that git and " client " use in the sandbox. It is typed unseen or piped in.\n" \
    "HOST is " host " unless given.\n\n"                                                           \
    "  --remove  forget the token for HOST\n"                                                      \
    "  --list    print the hosts that have a token\n\n"                                            \
    "Examples:\n"                                                                                  \
    "  claude-sandbox " command "\n"                                                               \
    "  claude-sandbox " command " " other_host " < token.txt\n"

const struct command command_gh_auth = {
    .name = "gh-auth",
    .summary = "give the sandbox a GitHub token of its own",
    .help = HELP("gh-auth", "gh", "github.com", "github.example.com"),
    .run = run_gh_auth,
};

const struct command command_glab_auth = {
    .name = "glab-auth",
    .summary = "give the sandbox a GitLab token of its own",
    .help = HELP("glab-auth", "glab", "gitlab.com", "gitlab.example.com"),
    .run = run_glab_auth,
};
