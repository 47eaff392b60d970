/* The topics that are tried from inside. */
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "probes/live.h"
#include "probes/network.h"
#include "verify/doctor/doctor.h"

/* False when doctor itself was started inside, and so knows nothing of the host. */
static bool knows_host(const struct subject *subject)
{
    return subject->brief.search_path;
}

static struct finding *with(struct finding *line, struct tried tried)
{
    line->command = tried.command;
    line->exit_code = tried.code;
    line->errors = tried.code ? tried.errors : NULL;
    return line;
}

static void suggest(struct finding *line, enum key key, const char *value)
{
    const char *text = config_line(key, value);
    if (text)
        strings_add_once(&line->fix, text);
}

/* No agent takes part in a launch by doctor, so whatever stops a probe there is ours. */
static const char *culprit(const struct subject *subject)
{
    const char *agent = agent_sandbox_around(subject);
    if (agent)
        return strf("%s's own sandbox is around this command, and may be what blocks it", agent);
    if (subject->agent && knows_host(subject))
        return strf("blocked by claude-sandbox, not by %s's own settings", subject->agent->name);
    return "blocked by claude-sandbox";
}

static void try_ssh_agent(const struct subject *subject, struct findings *lines)
{
    const char *socket = env_get(&subject->env, "SSH_AUTH_SOCK");
    bool shared = subject_set_to(subject, KEY_SSH_AGENT, "1");
    struct tried tried = live_ssh_agent(socket);
    struct finding *line;
    if (!tried.code)
        line = doctor_say(lines, TOPIC_SSH_AGENT, STATUS_OK, "%s", tried.result);
    else if (shared && socket && !agent_sandbox_around(subject))
        line = doctor_say(lines, TOPIC_SSH_AGENT, STATUS_ABSENT,
                          "its socket is shared, but no agent answers there");
    else if (subject->brief.ssh_socket || (shared && socket))
        line = doctor_say(lines, TOPIC_SSH_AGENT, STATUS_FAILED, "%s", culprit(subject));
    else
        line = doctor_say(lines, TOPIC_SSH_AGENT, STATUS_ABSENT, "%s",
                          knows_host(subject) || shared ? "none runs on the host"
                                                        : "none is shared; the host may have one");
    if (tried.code && !shared && (subject->brief.ssh_socket || !knows_host(subject)))
        suggest(line, KEY_SSH_AGENT, "on");
    if (line->status != STATUS_ABSENT || socket)
        with(line, tried);
}

static void say_loopback(const struct subject *subject, struct findings *lines, enum topic topic,
                         struct tried tried)
{
    if (!tried.code) {
        with(doctor_say(lines, topic, STATUS_OK, "%s", tried.result), tried);
    } else if (subject_set_to(subject, KEY_EGRESS_JAIL, "0") && !agent_sandbox_around(subject)) {
        const char *cause = "the jail is off, so this is the host's loopback and firewall";
        suggest(with(doctor_say(lines, topic, STATUS_FAILED, "%s", cause), tried), KEY_EGRESS_JAIL,
                "on");
    } else {
        with(doctor_say(lines, topic, STATUS_FAILED, "%s", culprit(subject)), tried);
    }
}

static void try_loopback(const struct subject *subject, struct findings *lines)
{
    AUTO_CLOSE int listener = -1;
    say_loopback(subject, lines, TOPIC_LOOPBACK_BIND, live_loopback_bind(&listener));
    if (listener >= 0)
        say_loopback(subject, lines, TOPIC_LOOPBACK_FETCH, live_loopback_fetch(listener));
    else
        doctor_say(lines, TOPIC_LOOPBACK_FETCH, STATUS_ABSENT, "there is no server to fetch from");
}

struct engine {
    enum topic topic;
    const char *const *argv;
    const char *variable;
    const char *socket;       /* on the host, or null */
    const char *usual_socket; /* to suggest when the host is unknown */
};

static void say_engine_failed(const struct subject *subject, struct findings *lines,
                              const struct engine *engine, struct tried tried)
{
    const char *socket = engine->socket ? engine->socket : engine->usual_socket;
    struct finding *line;
    if (!engine->socket && knows_host(subject)) {
        line =
            doctor_say(lines, engine->topic, STATUS_ABSENT, "the host has no socket of its daemon");
    } else if (file_exists(AT_FDCWD, socket) && !agent_sandbox_around(subject)) {
        line = doctor_say(lines, engine->topic, STATUS_WARNING,
                          "%s is shared, so look at the daemon, your access to it, and %s", socket,
                          engine->variable);
    } else {
        line = doctor_say(lines, engine->topic, STATUS_FAILED,
                          "%s; the socket is control of the host, so prefer a companion command",
                          culprit(subject));
        if (!file_exists(AT_FDCWD, socket))
            suggest(line, KEY_ALLOW_SOCKET, socket);
    }
    with(line, tried);
}

static void try_engine(const struct subject *subject, struct findings *lines,
                       const struct engine *engine)
{
    const char *program = find_program(engine->argv[0], env_get(&subject->env, "PATH"));
    const char *address = env_get(&subject->env, engine->variable);
    if (!program) {
        doctor_say(lines, engine->topic, STATUS_ABSENT, "not on PATH");
    } else if (knows_host(subject) && subject_can_change(subject, program)) {
        /* This run gets no exit review, so nothing that an earlier one left may run in it. */
        doctor_say(lines, engine->topic, STATUS_WARNING,
                   "not run, because a sandbox could have written %s", program);
    } else if (subject->brief.mark && address && *address && !str_after(address, "unix:")) {
        doctor_say(lines, engine->topic, STATUS_ABSENT,
                   "verify dials no remote daemon; claude-sandbox doctor does");
    } else {
        /* Podman retries for most of a second, which verify does not have. */
        const char *socket = engine->socket ? engine->socket : engine->usual_socket;
        struct tried tried = subject->brief.mark ? live_connect(socket) : (struct tried){0};
        if (!tried.code)
            tried = live_program(program, engine->argv, &subject->env);
        if (tried.code)
            say_engine_failed(subject, lines, engine, tried);
        else
            with(
                doctor_say(lines, engine->topic, STATUS_OK, "its daemon answers: %s", tried.result),
                tried);
    }
}

static void try_engines(const struct subject *subject, struct findings *lines)
{
    const char *runtime = geteuid() ? strf("/run/user/%u", geteuid()) : "/run";
    const struct engine engines[] = {
        {TOPIC_DOCKER, LIST("docker", "version", "--format", "{{.Server.Version}}"), "DOCKER_HOST",
         subject->brief.docker_socket, "/var/run/docker.sock"},
        {TOPIC_PODMAN, LIST("podman", "--remote", "version", "--format", "{{.Server.Version}}"),
         "CONTAINER_HOST", subject->brief.podman_socket, path_join(runtime, "podman/podman.sock")},
    };
    array_each (engine, engines)
        try_engine(subject, lines, engine);
}

static void look_at_container(const struct subject *subject, struct findings *lines)
{
    (void)subject;
    if (proc_is_outer())
        doctor_say(lines, TOPIC_CONTAINER, STATUS_WARNING,
                   "it refuses a fresh /proc, so ps shows its processes under other numbers: %s",
                   FRESH_PROC_ADVICE);
    else
        doctor_say(lines, TOPIC_CONTAINER, STATUS_OK,
                   "nothing keeps a fresh /proc from the sandbox");
}

static void try_dns(const struct subject *subject, struct findings *lines)
{
    const char *resolver = json_string(cJSON_GetObjectItem(subject->plan, "network"), "resolver");
    if (subject_set_to(subject, KEY_EGRESS_JAIL, "0") || !resolver) {
        doctor_say(lines, TOPIC_DNS, STATUS_OK, "the jail is off: the host's resolvers are used");
    } else {
        struct tried tried = live_resolver(strf("%s:53", resolver));
        with(doctor_say(lines, TOPIC_DNS, tried.code ? STATUS_FAILED : STATUS_OK, "%s",
                        tried.code ? culprit(subject) : tried.result),
             tried);
    }
}

static void look_at_path(const struct subject *subject, struct findings *lines)
{
    struct strings unseen = {0};
    vec_each (program, &subject->brief.programs)
        if (!is_program(*program))
            vec_push(&unseen, *program);
    if (!knows_host(subject))
        return;
    if (!unseen.count) {
        doctor_say(lines, TOPIC_PATH_ENTRIES, STATUS_OK, "all %zu that hold programs are visible",
                   subject->brief.programs.count);
        return;
    }
    vec_each (program, &unseen) {
        const char *folder = path_parent(*program), *target = read_link(AT_FDCWD, *program);
        struct finding *line = doctor_say(lines, TOPIC_PATH_ENTRIES, STATUS_WARNING,
                                          "%s is invisible inside", target ? *program : folder);
        folder = target ? path_parent(path_clean(path_join(folder, target))) : folder;
        if (!path_within(subject->home, folder))
            suggest(line, KEY_ALLOW_READ, folder);
    }
}

static void look_at_hooks(const struct subject *subject, struct findings *lines)
{
    static const struct {
        const char *file, *command;
    } managers[] = {{".pre-commit-config.yaml", "pre-commit install"},
                    {"lefthook.yml", "lefthook install"},
                    {".overcommit.yml", "overcommit --install"}};
    const char *git = subject_git_folder(subject);
    if (!git) {
        doctor_say(lines, TOPIC_GIT_HOOKS, STATUS_ABSENT, "the workspace is no repository");
        return;
    }
    const char *hooks = path_join(git, "hooks"), *command = NULL;
    array_each (manager, managers)
        if (file_exists(AT_FDCWD, path_join(subject->workspace, manager->file)) &&
            !file_exists(AT_FDCWD, path_join(hooks, "pre-commit")))
            command = manager->command;
    doctor_say(lines, TOPIC_GIT_HOOKS, command ? STATUS_WARNING : STATUS_OK,
               "a hook added to %s inside does not last, since the host would run it; to keep one, "
               "run `%s` on the host",
               hooks, command ? command : managers[0].command);
}

static void try_borrowed_objects(const struct subject *subject, struct findings *lines)
{
    if (knows_host(subject) && !subject->brief.borrowed.count)
        doctor_say(lines, TOPIC_GIT_OBJECTS, STATUS_ABSENT, "none are borrowed");
    vec_each (store, &subject->brief.borrowed) {
        struct tried tried = live_folder(path_join(*store, "pack"));
        if (!tried.code) {
            with(doctor_say(lines, TOPIC_GIT_OBJECTS, STATUS_OK, "%s is visible", *store), tried);
            continue;
        }
        struct finding *line = doctor_say(
            lines, TOPIC_GIT_OBJECTS, STATUS_FAILED,
            "git borrows from %s, which is invisible inside; show it only if you made this clone",
            *store);
        suggest(with(line, tried), KEY_ALLOW_READ, *store);
    }
}

static void look_at_proxy(const struct subject *subject, struct findings *lines)
{
    const cJSON *network = cJSON_GetObjectItem(subject->plan, "network");
    const char *proxy = json_string(network, "proxy");
    if (in_proxy_mode(subject))
        doctor_say(lines, TOPIC_PROXY, STATUS_WARNING,
                   "the kernel cannot redirect connections, so only programs that obey "
                   "$HTTPS_PROXY or $SOCKS_PROXY have a network, and none has UDP; if the kernel "
                   "has the modules, run on the host: sudo modprobe -a nfnetlink_log nf_tables "
                   "nft_log nft_tproxy");
    else if (!proxy)
        doctor_say(lines, TOPIC_PROXY, STATUS_ABSENT, "none is set");
    if (!proxy)
        return;
    if (cJSON_IsTrue(cJSON_GetObjectItem(network, "proxy_resolves_unchecked")))
        doctor_say(lines, TOPIC_PROXY, STATUS_WARNING,
                   "a name that only %s can resolve may be an internal one, and only an allowlist "
                   "(allow-domain) keeps those out",
                   proxy);
    else
        doctor_say(lines, TOPIC_PROXY, STATUS_OK, "only allowed names go through %s", proxy);
}

void doctor_inside(const struct subject *subject, struct findings *lines)
{
    static void (*const topics[])(const struct subject *, struct findings *) = {
        try_ssh_agent, try_loopback,  try_engines,   look_at_container, try_dns,
        look_at_path,  look_at_hooks, look_at_proxy, doctor_agent,      try_borrowed_objects,
    };
    array_each (topic, topics)
        (*topic)(subject, lines);
}
