#include <stdarg.h>
#include <stdio.h>

#include "policy/base/file.h"
#include "verify/doctor/doctor.h"

static const struct {
    const char *id, *name;
} topics[TOPIC_END] = {
    [TOPIC_SSH_AGENT] = {"ssh-agent", "SSH agent"},
    [TOPIC_LOOPBACK_BIND] = {"loopback-bind", "loopback bind"},
    [TOPIC_LOOPBACK_FETCH] = {"loopback-fetch", "loopback fetch"},
    [TOPIC_DOCKER] = {"docker", "docker"},
    [TOPIC_PODMAN] = {"podman", "podman"},
    [TOPIC_KERNEL] = {"kernel", "kernel"},
    [TOPIC_USER_NAMESPACES] = {"user-namespaces", "user namespaces"},
    [TOPIC_LAUNCH] = {"launch", "launch"},
    [TOPIC_CONTAINER] = {"container", "container"},
    [TOPIC_INSTALL] = {"install", "install"},
    [TOPIC_PATH_ORDER] = {"path-order", "PATH order"},
    [TOPIC_UNWRAPPED] = {"unwrapped", "unwrapped agents"},
    [TOPIC_CONFIGURATION] = {"configuration", "configuration"},
    [TOPIC_DNS] = {"dns", "DNS"},
    [TOPIC_PATH_ENTRIES] = {"path-entries", "PATH entries"},
    [TOPIC_GIT_HOOKS] = {"git-hooks", "git hooks"},
    [TOPIC_MCP] = {"mcp", "MCP servers"},
    [TOPIC_DENIALS] = {"denials", "recent denials"},
    [TOPIC_PROXY] = {"proxy", "proxy"},
    [TOPIC_AGENT_SANDBOX] = {"agent-sandbox", "agent's sandbox"},
    [TOPIC_AGENT_APPROVAL] = {"agent-approval", "agent's approvals"},
    [TOPIC_GIT_OBJECTS] = {"git-objects", "git objects"},
    [TOPIC_TOOL_SETTINGS] = {"tool-settings", "tools' settings"},
    [TOPIC_GIT_PROGRAMS] = {"git-programs", "git's programs"},
    [TOPIC_AGENT_FILES] = {"agent-files", "agent's files"},
    [TOPIC_ENVIRONMENTS] = {"environments", "environments"},
    [TOPIC_SERVERS] = {"servers", "running servers"},
    [TOPIC_NIX] = {"nix", "nix"},
};

struct finding *doctor_say(struct findings *lines, enum topic topic, enum status status,
                           const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = NULL;
    if (vasprintf(&text, format, arguments) < 0)
        text = NULL;
    va_end(arguments);
    vec_push(lines, (struct finding){.id = topics[topic].id,
                                     .name = topics[topic].name,
                                     .status = status,
                                     .evidence = strf("%s", text ? text : format),
                                     .entry = topic});
    return &lines->at[lines->count - 1];
}

void doctor_finish(struct findings *lines, const char *why_missing)
{
    struct findings ordered = {0};
    for (int topic = 1; topic < TOPIC_END; topic++) {
        size_t before = ordered.count;
        vec_each (line, lines)
            if (line->entry == topic)
                vec_push(&ordered, *line);
        if (ordered.count == before)
            doctor_say(&ordered, topic, STATUS_ABSENT, "%s", why_missing);
    }
    *lines = ordered;
}

const char *troubleshooting_page(void)
{
    const char *packaged = "/usr/share/claude-sandbox/troubleshooting.md";
    return file_exists(AT_FDCWD, packaged) ? packaged
                                           : "/usr/local/share/claude-sandbox/troubleshooting.md";
}
