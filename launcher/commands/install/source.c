#include "launcher/commands/install/source.h"

#include <ctype.h>
#include <elf.h>
#include <unistd.h>

#include "launcher/commands/install/act_as.h"
#include "policy/base/file.h"
#include "policy/base/json.h"
#include "policy/base/path.h"
#include "policy/copies.h"

enum { MANIFEST_SIZE_MAX = 1 << 20, RELEASE_LENGTH_MAX = 64, PACKAGE_DEPTH_MAX = 4 };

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
                                       const char *package)
{
    for (const char *const *place = agent->shipped.native; *place; place++) {
        const char *given = path_join(package, *place), *path = canonical_path(given);
        if (path && source->owner == 0)
            source->owner = path_controller(given);
        if (path && is_native(path))
            return usable(source, path, agent->command[0]);
        if (path && holds_command(agent, path))
            return usable(source, path, ".");
    }
    failure_set("%s has no program for " NPM_PLATFORM " in the layout of a current release",
                package);
    return SOURCE_UNUSABLE;
}

static enum recognition inspect_scripted(struct source *source, const struct agent *agent,
                                         const cJSON *manifest, const char *package)
{
    for (const cJSON *needed = json_first(manifest, "dependencies"); needed;
         needed = needed->next) {
        if (needed->string && !is_folder(strf("%s/node_modules/%s", package, needed->string))) {
            failure_set("%s does not hold its own dependencies (%s)", package, needed->string);
            return SOURCE_UNUSABLE;
        }
    }
    const cJSON *scripts = cJSON_GetObjectItem(manifest, "bin");
    const char *script =
        cJSON_IsString(scripts) ? scripts->valuestring : json_string(scripts, agent->name);
    if (!script || !file_exists(AT_FDCWD, path_join(package, script))) {
        failure_set("%s lacks the script that starts %s", package, agent->name);
        return SOURCE_UNUSABLE;
    }
    source->script = strf("%s", script);
    return usable(source, package, path_join(path_parent(agent->command[1]), "package"));
}

static enum recognition inspect_package(struct source *source, const struct agent *agent,
                                        const char *path)
{
    for (int depth = 0; depth <= PACKAGE_DEPTH_MAX; depth++, path = path_parent(path)) {
        AUTO_JSON cJSON *manifest = read_manifest(path, "package.json");
        const char *name = json_string(manifest, "name");
        if (!name || !(str_eq(name, agent->package) || str_eq(name, agent->shipped.former_package)))
            continue;
        source->release = release_in(json_string(manifest, "version"));
        return agent->shipped.native ? inspect_native(source, agent, path)
                                     : inspect_scripted(source, agent, manifest, path);
    }
    return SOURCE_FOREIGN;
}

const char *source_defined_program(const struct agent *agent)
{
    const char *path = agent->shipped.native[0], *aside = entry_aside(path);
    return (!is_program(path) || is_wrapper(path)) && is_program(aside) ? aside : path;
}

/* Version managers' shims bear the agent's name too, but lead to a program with their own. */
static bool is_vendors(const struct agent *agent, const char *path)
{
    /* A defined agent's name may be an unrelated program's too. */
    if (agent->defined_at)
        return !agent->package && str_eq(path, canonical_path(source_defined_program(agent)));
    bool named = str_ends(path_parent(path), strf("/%s/versions", agent->name));
    for (const char *const *name = agent->shipped.program_names; *name; name++)
        named = named || str_ends(path, *name);
    return named && is_native(path);
}

static enum recognition inspect_program(struct source *source, const struct agent *agent,
                                        const char *path)
{
    const char *folder = path_parent(path_parent(path));
    AUTO_JSON cJSON *mark =
        agent->shipped.folder_mark ? read_manifest(folder, agent->shipped.folder_mark) : NULL;
    source->release = release_in(mark ? json_string(mark, "version") : path_name(path));
    if (mark && holds_command(agent, folder))
        return usable(source, folder, ".");
    return usable(source, path, agent->command[0]);
}

enum recognition source_inspect(struct source *source, const struct agent *agent, const char *path,
                                bool vouched)
{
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
    enum recognition found = inspect_package(source, agent, real);
    if (found != SOURCE_FOREIGN)
        return found;
    /* A folder such as /usr/local has a bin/NAME too. */
    if (vouched && (agent->command[1] || agent->shipped.folder_mark) &&
        holds_command(agent, real) &&
        (agent->command[1] || file_exists(AT_FDCWD, path_join(real, agent->shipped.folder_mark))))
        return usable(source, real, ".");
    if (agent->shipped.native && (vouched ? is_program(real) : is_vendors(agent, real)))
        return inspect_program(source, agent, real);
    if (agent->package)
        failure_set("%s is not %sthe npm package %s", path,
                    agent->shipped.native ? strf("%s's own program or ", agent->name) : "",
                    agent->package);
    else
        failure_set("%s is not a program", path);
    return SOURCE_FOREIGN;
}
