/* Finds out what was asked for: an agent, by the name that the shim was called with, or a command.
 */
#include <stdio.h>
#include <unistd.h>

#include "launcher/command.h"
#include "launcher/commands/open.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/browser.h"
#include "policy/places.h"

extern const struct command command_run, command_shell, command_install, command_upgrade,
    command_uninstall, command_verify, command_doctor, command_policy, command_why, command_log,
    command_review, command_diff, command_rollback, command_clean, command_companion,
    command_isolate, command_gh_auth, command_glab_auth, command_git_credential, command_probe,
    command_ps, command_allow, command_ask;

/* A command without a summary is internal, and is not listed. */
static const struct command *const commands[] = {
    &command_run,       &command_shell,
    &command_install,   &command_upgrade,
    &command_uninstall, &command_verify,
    &command_doctor,    &command_policy,
    &command_why,       &command_log,
    &command_ps,        &command_allow,
    &command_ask,       &command_review,
    &command_diff,      &command_rollback,
    &command_clean,     &command_companion,
    &command_isolate,   &command_gh_auth,
    &command_glab_auth, &command_git_credential,
    &command_probe,
};

static void list_commands(FILE *out)
{
    struct strings names = agent_names();
    fprintf(out,
            "Usage: %s [ARGUMENT...]    the agent, in the sandbox\n"
            "       claude-sandbox COMMAND [--help]\n"
            "       claude-sandbox --version\n\nCommands:\n",
            strings_join(&names, " | "));
    array_each (command, commands)
        if ((*command)->summary)
            fprintf(out, "  %-11s%s\n", (*command)->name, (*command)->summary);
}

static const struct command *find_command(const char *name)
{
    const char *nearest = "run";
    array_each (command, commands) {
        if (str_eq((*command)->name, name))
            return *command;
        if ((*command)->summary &&
            str_distance(name, (*command)->name) < str_distance(name, nearest))
            nearest = (*command)->name;
    }
    const char *hint = "";
    if (agent_find(name))
        hint = strf("; to start it in the sandbox, just type %s", name);
    else if (name[0] == '-')
        hint = "; options come after the command";
    else if (str_distance(name, nearest) <= strlen(name) / 2)
        hint = strf("; the nearest is '%s'", nearest);
    failure_set("there is no command '%s'%s (see claude-sandbox --help)", name, hint);
    return NULL;
}

static void print_help(const char *help)
{
    const char *mark = strstr(help, "{agents}");
    struct strings names = agent_names();
    const char *last = names.at[--names.count];
    if (mark)
        printf("%.*s%s or %s", (int)(mark - help), help, strings_join(&names, ", "), last);
    fputs(mark ? mark + strlen("{agents}") : help, stdout);
}

static bool asks_for_help(const char *word)
{
    return str_eq(word, "--help") || str_eq(word, "-h");
}

static int dispatch(char **argv, struct call *call)
{
    const char *name = argv[1];
    if (!name) {
        list_commands(stderr);
        return EXIT_COULD_NOT_RUN;
    }
    struct strings version_words = strings_from(LIST("--version", "version", "-V"));
    if (strings_has(&version_words, name)) {
        puts("claude-sandbox " CLAUDE_SANDBOX_VERSION);
        return EXIT_GOOD;
    }
    bool help = asks_for_help(name) || str_eq(name, "help");
    if (help && (!argv[2] || argv[2][0] == '-' || str_eq(argv[2], "help"))) {
        list_commands(stdout);
        return EXIT_GOOD;
    }
    call->command = find_command(help ? argv[2] : name);
    if (!call->command)
        return complain(EXIT_COULD_NOT_RUN);
    call->args = strings_from((const char *const *)argv + 2);

    /* After the first operand, --help may belong to the command that is to be run. */
    bool runs_operand = call->command == &command_run || call->command == &command_isolate ||
                        call->command == &command_shell;
    for (char **word = argv + 2; *word && !str_eq(*word, "--"); word++) {
        if (runs_operand && **word != '-')
            break;
        help = help || asks_for_help(*word);
        word += str_eq(*word, "--agent") && word[1] && word[1][0] != '-';
    }
    if (!help)
        return call->command->run(call);
    print_help(call->command->help ? call->command->help : "");
    return EXIT_GOOD;
}

static struct strings caller_environment(void)
{
    struct strings env = {0};
    for (char **entry = environ; entry && *entry; entry++) {
        const char *plain = str_after(*entry, CALLER_PREFIX);
        vec_push(&env, plain ? plain : *entry);
    }
    clearenv();
    return env;
}

/* Opens /dev/null for a closed stdin, stdout or stderr, or the next open file would take its
 * number. */
static int fill_standard_descriptors(void)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            return fail_errno("cannot open /dev/null");
    return 0;
}

int main(int argc, char **argv)
{
    if (argc < 1 || fill_standard_descriptors() < 0)
        return complain(EXIT_SANDBOX_FAILED);
    struct call call = {.env = caller_environment()};
    const char *name = path_name(argv[0]);
    call.args = strings_from((const char *const *)argv + 1);
    config_load_agents();
    /* An installed agent's definition may be gone. */
    if (agent_find(name) || (*name && *name != '.' && is_folder(path_join(AGENTS_DIR, name))))
        return start_agent(name, &call);
    int status = str_eq(name, BROWSER_NAME) ? open_url(&call) : dispatch(argv, &call);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        failure_set_errno("cannot write the output");
        return complain(EXIT_COULD_NOT_RUN);
    }
    return status;
}
