#include "launcher/commands/install/source.h"

#include <ctype.h>
#include <elf.h>
#include <unistd.h>

#include "launcher/commands/install/identity.h"
#include "policy/base/file.h"
#include "policy/base/json.h"
#include "policy/base/path.h"
#include "policy/copies.h"
#include "policy/places.h"

#ifdef __aarch64__
#define PLATFORM "linux-arm64"
#define TRIPLE "aarch64-unknown-linux-musl"
#else
#define PLATFORM "linux-x64"
#define TRIPLE "x86_64-unknown-linux-musl"
#endif

enum { MANIFEST_SIZE_MAX = 1 << 20, RELEASE_LENGTH_MAX = 64, PACKAGE_DEPTH_MAX = 4 };

/* How each agent is shipped. */
static const struct shape {
    const char *agent;
    const char *former_package;
    /* In its npm package, the places that may hold its native program, or the folder that does.
     * The platform's package lies within it or, with some package managers, beside it. */
    const char *const *native;
    const char *const *program_names; /* how the real path of a vendor's lone program ends */
    const char *folder_mark;          /* the file that marks a folder which must stay together */
} shapes[] = {
    {
        .agent = "claude",
        .native =
            LIST("bin/claude.exe", "node_modules/@anthropic-ai/claude-code-" PLATFORM "/claude",
                 "../claude-code-" PLATFORM "/claude"),
        .program_names = LIST("/claude", "/.claude.unwrapped"),
    },
    {
        .agent = "codex",
        .native = LIST("node_modules/@openai/codex-" PLATFORM "/vendor/" TRIPLE,
                       "../codex-" PLATFORM "/vendor/" TRIPLE, "vendor/" TRIPLE),
        .program_names = LIST("/codex", "/codex-" TRIPLE, "/.codex.unwrapped"),
        .folder_mark = "codex-package.json",
    },
    {.agent = "pi", .former_package = "@mariozechner/pi-coding-agent"},
};

bool release_is_plain(const char *release)
{
    for (const char *at = release; *at; at++)
        if (!isalnum((unsigned char)*at) && (at == release || !strchr(".+-", *at)))
            return false;
    return *release && strlen(release) <= RELEASE_LENGTH_MAX;
}

const char *release_in(const char *text)
{
    struct strings words = str_split(text ? text : "", " \t\r\n");
    vec_each (word, &words) {
        const char *number = *word + (**word == 'v');
        if (isdigit((unsigned char)*number) && strchr(number, '.') && release_is_plain(number))
            return number;
    }
    return NULL;
}

bool is_native(const char *path)
{
    char magic[SELFMAG];
    AUTO_CLOSE int fd = is_program(path) ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    return fd >= 0 && read(fd, magic, SELFMAG) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0;
}

static cJSON *read_manifest(const char *folder, const char *name)
{
    size_t size = 0;
    const char *text = read_file(AT_FDCWD, path_join(folder, name), MANIFEST_SIZE_MAX, &size);
    return text ? json_parse(text, size, name) : NULL;
}

static bool holds_command(const struct agent *agent, const char *folder)
{
    for (const char *const *part = agent->command; *part; part++)
        if (!file_exists(AT_FDCWD, path_join(folder, *part)))
            return false;
    return true;
}

static enum recognition usable(struct source *source, const char *from, const char *to)
{
    source->from = from;
    source->to = to;
    return SOURCE_USABLE;
}

static enum recognition inspect_native(struct source *source, const struct agent *agent,
                                       const struct shape *shape, const char *package)
{
    for (const char *const *place = shape->native; *place; place++) {
        const char *given = path_join(package, *place), *path = canonical_path(given);
        if (path && source->owner == 0)
            source->owner = path_controller(given);
        if (path && is_native(path))
            return usable(source, path, agent->command[0]);
        if (path && holds_command(agent, path))
            return usable(source, path, ".");
    }
    failure_set("%s has no program for " PLATFORM " in the layout of a current release", package);
    return SOURCE_UNUSABLE;
}

static enum recognition inspect_scripted(struct source *source, const struct agent *agent,
                                         const cJSON *manifest, const char *package)
{
    const cJSON *needed;
    cJSON_ArrayForEach(needed, cJSON_GetObjectItem(manifest, "dependencies"))
    {
        if (needed->string && !is_folder(strf("%s/node_modules/%s", package, needed->string))) {
            failure_set("%s does not hold its own dependencies (%s)", package, needed->string);
            return SOURCE_UNUSABLE;
        }
    }
    const char *script = json_string(cJSON_GetObjectItem(manifest, "bin"), agent->name);
    if (!script || !file_exists(AT_FDCWD, path_join(package, script))) {
        failure_set("%s lacks the script that starts %s", package, agent->name);
        return SOURCE_UNUSABLE;
    }
    source->script = strf("%s", script);
    return usable(source, package, path_join(path_parent(agent->command[1]), "package"));
}

static enum recognition inspect_package(struct source *source, const struct agent *agent,
                                        const struct shape *shape, const char *path)
{
    for (int depth = 0; depth <= PACKAGE_DEPTH_MAX; depth++, path = path_parent(path)) {
        AUTO_JSON cJSON *manifest = read_manifest(path, "package.json");
        const char *name = json_string(manifest, "name");
        if (!name || !(str_eq(name, agent->package) || str_eq(name, shape->former_package)))
            continue;
        source->release = release_in(json_string(manifest, "version"));
        return shape->native ? inspect_native(source, agent, shape, path)
                             : inspect_scripted(source, agent, manifest, path);
    }
    return SOURCE_FOREIGN;
}

/* Version managers' shims bear the agent's name too, but lead to a program with their own. */
static bool is_vendors(const struct shape *shape, const char *path)
{
    bool named = str_ends(path_parent(path), strf("/%s/versions", shape->agent));
    for (const char *const *name = shape->program_names; *name; name++)
        named = named || str_ends(path, *name);
    return named && is_native(path);
}

static enum recognition inspect_program(struct source *source, const struct agent *agent,
                                        const struct shape *shape, const char *path)
{
    const char *folder = path_parent(path_parent(path));
    AUTO_JSON cJSON *mark = shape->folder_mark ? read_manifest(folder, shape->folder_mark) : NULL;
    source->release = release_in(mark ? json_string(mark, "version") : path_name(path));
    if (mark && holds_command(agent, folder))
        return usable(source, folder, ".");
    return usable(source, path, agent->command[0]);
}

enum recognition source_inspect(struct source *source, const struct agent *agent, const char *path,
                                bool vouched)
{
    static const struct shape package_only = {0};
    const struct shape *shape = &package_only;
    array_each (row, shapes)
        if (str_eq(row->agent, agent->name))
            shape = row;

    *source = (struct source){.path = path, .owner = path_controller(path)};
    ACT_AS(source->owner);
    const char *real = canonical_path(path);
    if (!real) {
        failure_set_errno("cannot read %s", path);
        return SOURCE_FOREIGN;
    }
    if (is_wrapper(real)) {
        failure_set("%s is claude-sandbox's own wrapper", path);
        return SOURCE_FOREIGN;
    }
    enum recognition found = inspect_package(source, agent, shape, real);
    if (found != SOURCE_FOREIGN)
        return found;
    /* A folder such as /usr/local has a bin/claude too. */
    if (vouched && (agent->command[1] || shape->folder_mark) && holds_command(agent, real) &&
        (agent->command[1] || file_exists(AT_FDCWD, path_join(real, shape->folder_mark))))
        return usable(source, real, ".");
    if (shape->native && (vouched ? is_program(real) : is_vendors(shape, real)))
        return inspect_program(source, agent, shape, real);
    failure_set("%s is not %sthe npm package %s", path,
                shape->native ? strf("%s's own program or ", agent->name) : "", agent->package);
    return SOURCE_FOREIGN;
}
