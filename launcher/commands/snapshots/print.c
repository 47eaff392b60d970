#include "launcher/commands/snapshots/print.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "policy/base/file.h"

int take_status(struct buffer *text)
{
    return text->count && text->at[--text->count] == '0' ? EXIT_GOOD : EXIT_FINDING;
}

/* The SGR code for a line of a patch, or null. */
static const char *colour_of(const char *line, bool *in_hunk)
{
    if (str_after(line, "diff --git ")) {
        *in_hunk = false;
        return "1";
    }
    if (str_after(line, "@@ ")) {
        *in_hunk = true;
        return "36";
    }
    if (*line != '+' && *line != '-')
        return NULL;
    return !*in_hunk ? "1" : *line == '+' ? "32" : "31";
}

static void print_to(FILE *out, const struct buffer *text, bool coloured)
{
    bool in_hunk = false;
    for (const char *at = text->at, *end = at + text->count; at < end && !ferror(out); at++) {
        ARENA_SCOPE;
        const char *colour = coloured ? colour_of(at, &in_hunk) : NULL;
        if (colour)
            fprintf(out, "\033[%sm", colour);
        for (;; at++) {
            const char *start = at;
            while (at < end && *at != '\n' && *at != '\t')
                at++;
            fputs(text_inert_bytes(start, (size_t)(at - start)), out);
            if (at == end || *at == '\n')
                break;
            fputc('\t', out);
        }
        fputs(colour ? "\033[m\n" : "\n", out);
    }
}

void print_inert(const struct buffer *text)
{
    print_to(stdout, text, false);
}

/* Without the folders that a sandbox could write: a project's .venv/bin may now hold a `less`. */
static const char *trusted_path(const struct host *host, struct links *links)
{
    struct strings folders = str_split(host_path(host), ":"), trusted = {0};
    vec_each (folder, &folders) {
        struct resolved real =
            **folder == '/' ? links_resolve(links, *folder) : (struct resolved){0};
        if (real.path && !real.suspect && !links_writable_root(links, real.path))
            vec_push(&trusted, real.path);
    }
    vec_push(&trusted, "/usr/bin");
    return strings_join(&trusted, ":");
}

/* Null if there is none. */
static FILE *start_pager(const struct host *host, struct links *links, pid_t *pid)
{
    struct strings env = strings_from(host->env.at);
    env_set(&env, "PATH", trusted_path(host, links));
    if (!env_get(&env, "LESS"))
        env_set(&env, "LESS", "FRX");
    const char *command = env_get(&env, "PAGER");
    if (!command && find_program("less", env_get(&env, "PATH")))
        command = "less -R";
    int ends[2];
    if (!command || !*command || pipe2(ends, O_CLOEXEC) < 0)
        return NULL;
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, ends[0], STDIN_FILENO);
    command = strf("cd / || exit\n%s", command);
    int error = posix_spawn(pid, "/bin/sh", &files, NULL, (char *const *)LIST("sh", "-c", command),
                            (char *const *)env.at);
    posix_spawn_file_actions_destroy(&files);
    close(ends[0]);
    if (error)
        close(ends[1]);
    return error ? NULL : fdopen(ends[1], "w");
}

void print_paged(const struct buffer *text, const struct host *host, struct links *links)
{
    bool terminal = isatty(STDOUT_FILENO) && !str_eq(env_get(&host->env, "TERM"), "dumb");
    const char *no_colour = env_get(&host->env, "NO_COLOR");
    bool coloured = terminal && !(no_colour && *no_colour);
    pid_t pid = 0;
    FILE *pager = terminal ? start_pager(host, links, &pid) : NULL;
    int status = 0;
    if (pager) {
        /* The pager takes Ctrl-C for itself, and may be left before the end. */
        signal(SIGINT, SIG_IGN);
        signal(SIGPIPE, SIG_IGN);
        print_to(pager, text, coloured);
        fclose(pager);
        TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    }
    if (!pager || shell_status(status) == EXIT_NOT_FOUND)
        print_to(stdout, text, coloured);
}
