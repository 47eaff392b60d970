/* Programs that would turn one keyword into any command. The tables catch the common mistakes; they
 * cannot know every program. */
#include <unistd.h>

#include "policy/base/path.h"
#include "policy/companion.h"

#define NPM LIST("npm", "npm-cli.js")
#define READS_TASKS "runs whatever the project's files say, and the sandbox can edit those"

static const struct runner {
    const char *const *names;
    const char *const *subcommands; /* null for every use */
    const char *unless;             /* an option that makes those harmless */
    const char *reason;
} runners[] = {
    {LIST("eval", "exec", "source", ".", "command", "builtin", "xargs", "parallel", "watch"),
     .reason = "runs whatever it is given"},
    {LIST("env", "sudo", "doas", "su", "runuser", "nice", "ionice", "nohup", "setsid", "timeout",
          "time", "stdbuf", "flock", "chroot", "unshare", "nsenter", "taskset", "script", "strace",
          "busybox"),
     .reason = "starts another program, which would not be checked"},
    {LIST("make", "gmake", "bmake", "just", "task", "rake", "ninja", "cmake", "ctest", "meson",
          "scons", "bazel", "gradle", "gradlew", "mvn", "mvnw", "ant", "sbt", "tox", "nox",
          "invoke", "pytest", "grunt", "gulp", "npx", "pnpx", "bunx", "uvx", "yarn", "pnpm", "bun",
          "deno", "direnv", "pre-commit"),
     .reason = READS_TASKS},
    {NPM,
     LIST("run", "run-script", "rum", "urn", "exec", "x", "test", "tst", "t", "start", "stop",
          "restart", "explore", "install-test", "it", "install-ci-test", "cit"),
     .reason = READS_TASKS},
    {NPM,
     LIST("install", "i", "add", "ci", "update", "rebuild", "link", "pack", "publish", "version"),
     "--ignore-scripts", "runs the scripts in package.json unless --ignore-scripts is given"},
    {LIST("cargo"), LIST("run", "r", "build", "b", "test", "t", "bench", "check", "c", "install"),
     .reason = READS_TASKS},
    {LIST("go"), LIST("run", "test", "generate", "tool"), .reason = READS_TASKS},
    {LIST("uv", "poetry", "pipenv", "pdm", "hatch", "pipx", "conda", "pixi", "mise", "asdf",
          "bundle", "composer", "nix", "dotnet"),
     LIST("run", "run-script", "exec", "x", "develop", "shell", "test"), .reason = READS_TASKS},
};

/* These may run a script, and nothing else. */
static const struct interpreter {
    const char *const *names;
    const char *switches; /* those that take no value and bring in no other code */
    const char *descriptor_option;
} interpreters[] = {
    {LIST("sh", "bash", "rbash", "dash", "ash", "zsh", "ksh", "mksh", "csh", "tcsh"), "efuvx",
     NULL},
    {LIST("python", "pypy"), "BEIOPSsu", NULL},
    {LIST("perl", "ruby"), "w", NULL},
    /* Node would resolve /dev/fd/N to a name that cannot be opened. */
    {LIST("node", "nodejs"), "", "--preserve-symlinks-main"},
    {LIST("fish", "php", "lua", "luajit", "tclsh", "Rscript", "pwsh", "expect"), "", NULL},
};

/* python3.11 is python. */
static bool is_named(const char *program, const char *const *names)
{
    for (; *names; names++) {
        const char *rest = str_after(path_name(program), *names);
        if (rest && !rest[strspn(rest, "0123456789.-")])
            return true;
    }
    return false;
}

static const struct interpreter *find_interpreter(const char *program)
{
    array_each (interpreter, interpreters)
        if (is_named(program, interpreter->names))
            return interpreter;
    return NULL;
}

/* An option's value cannot be told from a subcommand, so every word is taken for one. Only when one
 * of these comes first are the others sure to be operands, as the x in npm view x. */
static bool asks_npm_registry(const struct strings *command, const char *program)
{
    struct strings subcommands =
        strings_from(LIST("view", "info", "show", "search", "owner", "dist-tag", "deprecate"));
    return is_named(program, NPM) && command->count > 1 &&
           strings_has(&subcommands, command->at[1]);
}

static int check_runners(const struct strings *command, const char *program)
{
    if (asks_npm_registry(command, program))
        return 0;
    array_each (runner, runners) {
        if (!is_named(program, runner->names) || strings_has(command, runner->unless))
            continue;
        const char *const *subcommand = runner->subcommands;
        while (subcommand && *subcommand && !strings_has(command, *subcommand))
            subcommand++;
        if (!subcommand || *subcommand)
            return fail("'%s%s%s' is a general runner: it %s. Put the exact commands in a script, "
                        "and add that",
                        path_name(program), subcommand ? " " : "", subcommand ? *subcommand : "",
                        runner->reason);
    }
    return 0;
}

int companion_check_command(const struct strings *command, const char *real_program, size_t *script)
{
    *script = 0;
    /* Under another name, busybox is that program. */
    if (check_runners(command, command->at[0]) < 0 ||
        (!is_named(real_program, LIST("busybox")) && check_runners(command, real_program) < 0))
        return -1;
    const struct interpreter *interpreter = find_interpreter(command->at[0]);
    if (!interpreter && !(interpreter = find_interpreter(real_program)))
        return 0;
    const char *name = path_name(command->at[0]);
    for (size_t i = 1; i < command->count; i++) {
        const char *word = command->at[i];
        if (word[0] != '-' && word[0] != '+') {
            *script = i;
            return 0;
        }
        if (!word[1] || word[1 + strspn(word + 1, interpreter->switches)])
            return fail("'%s %s' is a general runner: it can run code that is in no checked file. "
                        "Put the exact commands in a script, and add that",
                        name, word);
    }
    return fail("a bare '%s' is a general runner: it runs whatever it is given. Name a script "
                "after it",
                name);
}

bool companion_is_interpreter(const char *program)
{
    return find_interpreter(program);
}

const char *companion_descriptor_option(const char *program)
{
    const struct interpreter *interpreter = find_interpreter(program);
    return interpreter ? interpreter->descriptor_option : NULL;
}

struct strings companion_shebang(int fd)
{
    char start[256 + 1] = {0}; /* as much as the kernel reads */
    const char *line = pread(fd, start, sizeof start - 1, 0) > 0 ? str_after(start, "#!") : NULL;
    return str_split(line ? str_slice(line, strcspn(line, "\n")) : "", " \t");
}
