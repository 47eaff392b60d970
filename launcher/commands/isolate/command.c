/* claude-sandbox isolate: the steps in order, and the report. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "launcher/commands/isolate/isolate.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/inside.h"
#include "verify/audit/identity.h"
#include "verify/audit/report.h"
#include "verify/audit/watch.h"

enum { REPORT_VERSION = 1 };

struct audit {
    struct isolation isolation;
    cJSON *report;
    struct strings findings;
    struct secrets secrets;
    struct VEC(struct watch) watches;
    int report_stream, report_folder; /* with --report, one of them is open */
    int status;                       /* the first exit status that was not 0 */
    bool stopped;                     /* nothing more is to run */
};

/* For >(...), bash gives a name in /dev/fd and zsh one in /proc/self/fd. */
static const char *descriptor_named(const char *path)
{
    if (str_eq(path, "/dev/stdout"))
        return "1";
    if (str_eq(path, "/dev/stderr"))
        return "2";
    const char *number = str_after(path, "/dev/fd/");
    return number ? number : str_after(path, "/proc/self/fd/");
}

/* Opens the report before the run, so that a bad path fails early and the tool cannot redirect it.
 */
static int open_report(struct audit *audit)
{
    struct isolation *isolation = &audit->isolation;
    if (!isolation->report)
        return 0;
    const char *typed = str_eq(isolation->report, "-") ? "/dev/stdout" : isolation->report;
    const char *path = isolation->report = isolation_host_path(&isolation->host, typed);
    const char *descriptor = descriptor_named(path);
    uint64_t fd;
    struct stat status;
    if (descriptor && str_number(descriptor, INT32_MAX, &fd))
        audit->report_stream = fcntl((int)fd, F_DUPFD_CLOEXEC, 3);
    else if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode))
        audit->report_stream = open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC);
    else if (access(path_parent(path), W_OK) == 0)
        audit->report_folder = open(path_parent(path), O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (audit->report_stream < 0 && audit->report_folder < 0)
        return fail_errno("--report: cannot write %s", path);
    return 0;
}

static int begin_watches(struct audit *audit)
{
    const struct isolation *isolation = &audit->isolation;
    struct strings roots = isolation->watches;
    if (!roots.count && !isolation->no_watch)
        roots = watch_usual_roots(isolation->host.home, path_name(isolation->command.at[0]));
    vec_each (root, &roots) {
        struct watch watch;
        if (watch_begin(&watch, *root) < 0)
            return -1;
        vec_push(&audit->watches, watch);
    }
    return 0;
}

static void set_member(cJSON *report, const char *key, cJSON *value)
{
    cJSON_ReplaceItemInObjectCaseSensitive(report, key, value);
}

static void note_status(struct audit *audit, int status)
{
    if (!audit->status)
        audit->status = status;
}

/* Records the run's inputs and identifies the tool, and compares each with --expect. */
static int examine(struct audit *audit)
{
    struct attempt run = {.isolation = &audit->isolation, .purpose = PURPOSE_RUN};
    struct attempt probe = {.isolation = &audit->isolation, .purpose = PURPOSE_IDENTIFY};
    if (attempt_plan(&run) < 0)
        return -1;
    vec_each (notice, &run.plan.notices)
        say("%s", *notice);
    set_member(audit->report, "inherited",
               inherited_json(&audit->isolation, &run.plan, &audit->secrets));
    expectations_compare(&audit->isolation, &run.plan, NULL, &audit->findings);
    if ((audit->stopped = audit->findings.count))
        return 0;

    struct attempt_result result;
    if (attempt_plan(&probe) < 0 || attempt_run(&probe, &result) < 0)
        return -1;
    cJSON *tool = result.record;
    if (tool) {
        set_member(audit->report, "tool", tool);
        expectations_compare(&audit->isolation, &run.plan, tool, &audit->findings);
    } else {
        note_status(audit, result.status ? result.status : EXIT_SANDBOX_FAILED);
        vec_push(&audit->findings, "the command was not started");
    }
    audit->stopped = audit->findings.count || result.interrupted;
    return 0;
}

static int attempt(struct audit *audit, enum purpose purpose, uint64_t number)
{
    struct attempt attempt = {.isolation = &audit->isolation, .purpose = purpose, .number = number};
    struct attempt_result result;
    if (attempt_plan(&attempt) < 0 || attempt_run(&attempt, &result) < 0)
        return -1;
    const char *who = purpose == PURPOSE_VALIDATE   ? "the validator: "
                      : audit->isolation.repeat > 1 ? strf("run %ju: ", (uintmax_t)number)
                                                    : "";
    struct strings findings = json_strings(result.record, "findings");
    cJSON_DeleteItemFromObjectCaseSensitive(result.record, "findings");
    if (result.line)
        vec_push(&findings, strf("--fail-on matched this line on stderr: %s", result.line));
    if (!result.record)
        vec_push(&findings, "the sandbox ended without a record of the run");
    else if (purpose == PURPOSE_VALIDATE && result.status)
        vec_push(&findings, strf("status %d, so the command was not run", result.status));
    vec_each (finding, &findings)
        vec_push(&audit->findings, strf("%s%s", who, *finding));

    /* Ctrl-C in raw mode reaches only the command. */
    audit->stopped = !result.record || result.interrupted || result.status == 128 + SIGINT ||
                     (purpose == PURPOSE_VALIDATE && findings.count);
    if (purpose == PURPOSE_RUN || !result.record)
        note_status(audit, result.status);
    if (audit->stopped && !findings.count && number < audit->isolation.repeat)
        vec_push(&audit->findings, "interrupted before the last run");
    if (result.record && purpose == PURPOSE_VALIDATE)
        set_member(audit->report, "validation", result.record);
    else if (result.record)
        cJSON_AddItemToArray(cJSON_GetObjectItem(audit->report, "runs"), result.record);
    return 0;
}

static int run_steps(struct audit *audit)
{
    if (begin_watches(audit) < 0 || examine(audit) < 0 ||
        (audit->isolation.validator && !audit->stopped && attempt(audit, PURPOSE_VALIDATE, 0) < 0))
        return -1;
    for (uint64_t number = 1; number <= audit->isolation.repeat && !audit->stopped; number++)
        if (attempt(audit, PURPOSE_RUN, number) < 0)
            return -1;
    return 0;
}

static int deliver(struct audit *audit)
{
    cJSON *report = audit->report, *runs = cJSON_GetObjectItem(report, "runs");
    if (runs->child)
        set_member(report, "times", audit_times(runs));
    cJSON *watches = cJSON_AddArrayToObject(report, "watch");
    vec_each (watch, &audit->watches)
        watch_end(watch, watches, &audit->findings);
    note_status(audit, audit->findings.count || !runs->child ? EXIT_FINDING : EXIT_GOOD);
    json_add_strings(report, "findings", &audit->findings);
    cJSON_AddNumberToObject(report, "status", audit->status);
    secrets_scrub(&audit->isolation.private, report);
    secrets_scrub(&audit->secrets, report);

    const char *path = audit->isolation.report;
    const char *text = path ? strf("%s\n", json_text(report, true)) : audit_text(report);
    struct strings findings = path ? json_strings(report, "findings") : (struct strings){0};
    vec_each (finding, &findings)
        say("%s", *finding);
    if (audit->report_folder >= 0)
        return replace_file(audit->report_folder, path_name(path), text, strlen(text), 0600);
    if (write_all(path ? audit->report_stream : STDERR_FILENO, text, strlen(text)) < 0)
        return fail_errno("cannot write the report");
    return 0;
}

static int identify_inside(const struct call *call)
{
    if (call->args.count != 3 || !inside_sandbox()) {
        say(IDENTIFY_INSIDE " is for isolate's own use");
        return EXIT_SANDBOX_FAILED;
    }
    AUTO_JSON cJSON *tool = identify(call->args.at[1], call->args.at[2], &call->env);
    if (!tool)
        return complain(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE);
    json_print(tool);
    return EXIT_GOOD;
}

static int run(struct call *call)
{
    const char *first = call->args.count ? call->args.at[0] : NULL;
    if (str_eq(first, IDENTIFY_INSIDE))
        return identify_inside(call);
    if (str_eq(first, "prune")) {
        call->args = strings_from(call->args.at + 1);
        return isolate_prune(call);
    }

    signal(SIGCHLD, SIG_DFL); /* if ignored, no child could be waited for */
    AUTO_JSON cJSON *report = cJSON_CreateObject();
    struct audit audit = {.report = report, .report_stream = -1, .report_folder = -1};
    if (isolation_read(&audit.isolation, call) < 0 || open_report(&audit) < 0)
        return complain(EXIT_SANDBOX_FAILED);
    cJSON_AddNumberToObject(report, "version", REPORT_VERSION);
    json_add_strings(report, "command", &audit.isolation.command);
    cJSON_AddNullToObject(report, "tool");
    cJSON_AddNullToObject(report, "inherited");
    cJSON_AddNullToObject(report, "validation");
    cJSON_AddArrayToObject(report, "runs");
    cJSON_AddNullToObject(report, "times");
    if (run_steps(&audit) < 0) {
        vec_push(&audit.findings, strf("%s", failure()));
        audit.status = EXIT_SANDBOX_FAILED;
    }
    return deliver(&audit) < 0 ? complain(EXIT_SANDBOX_FAILED) : audit.status;
}

const struct command command_isolate = {
    .name = "isolate",
    .summary = "run any tool with throwaway state, and audit it",
    .help =
        "Usage: claude-sandbox isolate [OPTION...] -- COMMAND [ARGUMENT...]\n"
        "       claude-sandbox isolate prune ROOT --marker FILE --path DIR [--delete] [--json]\n\n"
        "Runs the command with a throwaway home and working folder and no network, and reports\n"
        "what ran, what it inherited, what it wrote and whom it tried to reach. Exits with the\n"
        "command's status, or 1 if a check failed. prune lists the folders in ROOT whose marker\n"
        "FILE holds exactly DIR, and removes them with --delete.\n\n"
        "In and out:\n"
        "  --file PATH[=INSIDE]   copy a file or folder in (INSIDE: relative, or ~/...)\n"
        "  --env NAME[=VALUE]     bring a variable in\n"
        "  --read PATH            show a path of the host, read-only\n"
        "  --read-cwd             run in the current folder, read-only\n"
        "  --write-cwd            run in the current folder, writable\n"
        "  --domain NAME          allow that domain\n"
        "  --local-port PORT      allow that port on the host's loopback\n"
        "  --network              allow the public internet\n"
        "  --keep INSIDE[=PATH]   copy an output out\n"
        "The report:\n"
        "  --report FILE          write it there as JSON, in place of text on stderr\n"
        "  --private STRING       name the written files that hold it\n"
        "  --private-env NAME     the same, for a variable's value\n"
        "  --version-flag WORD    how to ask for the version (--version); '' does not ask\n"
        "  --repeat N             run N times, each with its own state\n"
        "Checks:\n"
        "  --watch DIR            fail if it changes on the host (the tool's usual folders)\n"
        "  --no-watch             watch nothing\n"
        "  --expect NAME=VALUE    fail first unless a variable, file:PATH, version or sha256 is "
        "so\n"
        "  --fail-on PREFIX       fail if a line on stderr starts so\n"
        "  --validate SCRIPT      first run this shell line, offline; stop if it fails\n\n"
        "Examples:\n"
        "  claude-sandbox isolate --file package.json --domain registry.example.com \\\n"
        "      --keep package-lock.json -- npm install --package-lock-only\n"
        "  claude-sandbox isolate --env ANTHROPIC_API_KEY --domain api.anthropic.com \\\n"
        "      --report audit.json -- claude -p 'Say hello'\n",
    .run = run,
};
