/* `policy show` and `policy check`. */
#include <stdio.h>
#include <strings.h>

#include "launcher/command.h"
#include "launcher/commands/why.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/inside.h"
#include "policy/typed.h"

enum { INPUT_MAX = 4 << 20 };

static const char *field(const cJSON *object, const char *key)
{
    const char *value = json_string(object, key);
    return text_inert(value ? value : "none");
}

static const cJSON *first_of(const cJSON *plan, const char *key)
{
    const cJSON *list = cJSON_GetObjectItemCaseSensitive(plan, key);
    return list ? list->child : NULL;
}

static void print_plan(const cJSON *plan)
{
    const cJSON *network = cJSON_GetObjectItemCaseSensitive(plan, "network");
    bool jailed = json_is_true(network, "jail");
    printf("Agent      %s\nUser       %s\nWorkspace  %s\nNetwork    %s\n", field(plan, "agent"),
           field(plan, "user"), field(plan, "workspace"),
           jailed ? strf("egress = %s", field(network, "egress"))
                  : "the host's: egress-jail is off");

    printf("\nSettings\n%s", first_of(plan, "settings") ? "" : "  all at their defaults\n");
    for (const cJSON *row = first_of(plan, "settings"); row; row = row->next)
        printf("  %-48s  %s\n", strf("%s = %s", field(row, "key"), field(row, "value")),
               field(row, "origin"));

    puts("\nFiles (nothing else exists inside)");
    for (const cJSON *row = first_of(plan, "mounts"); row; row = row->next) {
        const char *path = field(row, "path"), *source = json_string(row, "source");
        if (source && !str_eq(source, json_string(row, "path")))
            path = strf("%s -> %s", path, text_inert(source));
        printf("  %-8s%-40s  %s\n", field(row, "kind"), path, field(row, "why"));
    }

    struct strings names = json_strings(plan, "environment"),
                   notices = json_strings(plan, "notices");
    printf("\nVariables\n  %s\n", text_inert(strings_join(&names, " ")));
    vec_each (notice, &notices)
        printf("%s  %s\n", notice == notices.at ? "\nNotices\n" : "", text_inert(*notice));
}

static cJSON *current_plan(const struct call *call, const char *agent)
{
    if (inside_sandbox())
        return session_check_agent(agent, true) < 0 ? NULL : inside_plan();
    struct session session;
    if (session_open(&session, call, agent) < 0 || session_plan(&session) < 0)
        return NULL;
    return plan_json(&session.plan);
}

static int show(struct call *call)
{
    const char *agent = NULL;
    bool as_json = false;
    const struct option options[] = {
        {"--agent", .value = &agent}, {"--json", .flag = &as_json}, {0}};
    AUTO_JSON cJSON *plan = NULL;
    if (call_options(call, options, OPERANDS_NONE) < 0 || !(plan = current_plan(call, agent)))
        return complain(EXIT_COULD_NOT_RUN);
    if (as_json)
        json_print(plan);
    else
        print_plan(plan);
    return EXIT_GOOD;
}

/* 1 if the line's expectation is met, 0 after printing the miss, -1 if the line is malformed. */
static int judge(const struct plan *plan, const struct typed_line *line)
{
    static const struct {
        const char *word;
        bool allowed;
        const char *access;
    } kinds[] = {
        {"allow", true, NULL},
        {"deny", false, NULL},
        {"write", true, "write"},
        {"read-only", true, "read"},
    };
    size_t length = strcspn(line->text, " \t=");
    const char *word = str_slice(line->text, length), *rest = line->text + length;
    const char *target = typed_unquote(rest + strspn(rest, " \t="));
    array_each (kind, kinds) {
        if (strcasecmp(word, kind->word) != 0 || !*target)
            continue;
        /* A name that does not exist yet would be taken for a host. */
        if (kind->access && !strchr("/.~", *target))
            target = strf("./%s", target);
        AUTO_JSON cJSON *answer = why_on_host(plan, target, true);
        if (!answer)
            return fail("%s: %s", line->origin, failure());
        bool allowed = json_is_true(answer, "allowed");
        if (allowed == kind->allowed &&
            (!kind->access || str_eq(kind->access, json_string(answer, "access"))))
            return 1;
        printf("%s: expected %s, but %s\n", text_inert(line->origin), kind->word,
               why_sentence(answer));
        return 0;
    }
    return fail("%s: a line is allow, deny, write or read-only, then a target", line->origin);
}

/* Unlike a launch, this takes a pipe too, as in --expect /dev/stdin. */
static const char *read_input(const char *path, size_t *size)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    if (fd >= 0)
        return read_fd(fd, path, INPUT_MAX, size);
    failure_set_errno("cannot open %s", path);
    return NULL;
}

static bool is_users_config(const struct host *host, const char *file)
{
    const char *real = canonical_path(file);
    const char *users = canonical_path(path_join(host->config_dir, "config"));
    return real && str_eq(real, users);
}

/* Returns an exit status, with a failure unless that is good. */
static int read_configuration(struct session *session, const char *file, const char *agent)
{
    const struct host *host = &session->host;
    if (!file && inside_sandbox()) {
        failure_set("your configuration is not visible inside the sandbox; name a FILE, or run "
                    "policy check outside");
        return EXIT_COULD_NOT_RUN;
    }
    if (!file)
        return config_load(&session->config, host, agent) < 0 ? EXIT_FINDING : EXIT_GOOD;

    size_t size;
    const char *text = read_input(file, &size);
    if (!text)
        return EXIT_COULD_NOT_RUN;
    struct config_scope scope = {host->home, agent, host->cwd, host};
    vec_push(&session->config.files, file);
    bool may_lock = !is_users_config(host, file);
    return config_read_text(&session->config, &scope, file, text, size, may_lock) < 0 ? EXIT_FINDING
                                                                                      : EXIT_GOOD;
}

static int check_table(const struct plan *plan, const char *table)
{
    size_t size, met = 0;
    const char *text = read_input(table, &size);
    struct typed_lines lines;
    if (!text || typed_lines(table, text, size, &lines) < 0)
        return complain(EXIT_COULD_NOT_RUN);
    if (!lines.count) {
        say("%s holds no expectation", table);
        return EXIT_COULD_NOT_RUN;
    }
    vec_each (line, &lines) {
        int result = judge(plan, line);
        if (result < 0)
            return complain(EXIT_COULD_NOT_RUN);
        met += (size_t)result;
    }
    printf("%zu of %zu expectations met\n", met, lines.count);
    return met == lines.count ? EXIT_GOOD : EXIT_FINDING;
}

static int check(struct call *call)
{
    const char *agent = NULL, *table = NULL;
    const struct option options[] = {
        {"--agent", .value = &agent}, {"--expect", .value = &table}, {0}};
    struct session session = {0};
    if (call_options(call, options, OPERANDS_WORDS) < 0 ||
        (call->args.count > 1 && fail("policy check takes one file")) ||
        (agent && !(session.request.agent = agent_find(agent))) ||
        host_gather(&session.host, &call->env) < 0)
        return complain(EXIT_COULD_NOT_RUN);

    int status = read_configuration(&session, call->args.count ? call->args.at[0] : NULL, agent);
    if (status != EXIT_GOOD)
        return complain(status);
    if (session_plan(&session) < 0)
        return complain(EXIT_FINDING);

    const struct strings notes[] = {session.plan.notices, plan_idle_paths(&session.plan)};
    array_each (list, notes)
        vec_each (note, list)
            printf("note: %s\n", text_inert(*note));
    const struct strings *files = &session.config.files;
    printf("valid: %s\n",
           files->count ? text_inert(strings_join(files, ", ")) : "no file, so the defaults");
    return table ? check_table(&session.plan, table) : EXIT_GOOD;
}

static int policy(struct call *call)
{
    const char *verb = call->args.count ? call->args.at[0] : "";
    if (!str_eq(verb, "show") && !str_eq(verb, "check")) {
        say("policy needs show or check; see claude-sandbox policy --help");
        return EXIT_COULD_NOT_RUN;
    }
    call->args = strings_from(call->args.at + 1);
    return str_eq(verb, "show") ? show(call) : check(call);
}

const struct command command_policy = {
    "policy",
    "show the plan of a launch, or check a configuration",
    "Usage: claude-sandbox policy show [--agent NAME] [--json]\n"
    "       claude-sandbox policy check [FILE] [--agent NAME] [--expect TABLE]\n"
    "\n"
    "show prints what a launch from this folder would set up; inside a sandbox, what this one "
    "did.\n"
    "check reads FILE alone, or else every layer, as a launch does, without using the network. It\n"
    "exits 1 if the configuration is invalid or an expectation is missed.\n"
    "\n"
    "  --agent NAME    for a run of {agents}\n"
    "  --json          print the plan as JSON\n"
    "  --expect TABLE  a file of lines: allow TARGET, deny TARGET, write PATH or read-only PATH\n"
    "\n"
    "Examples:\n"
    "  claude-sandbox policy show --agent claude\n"
    "  claude-sandbox policy check team.conf --expect expected.txt\n",
    policy,
};
