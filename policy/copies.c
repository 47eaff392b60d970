#include "policy/copies.h"

#include <elf.h>
#include <glob.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/places.h"

enum { SHIM_SIZE_MAX = 4 << 20, NPMRC_SIZE_MAX = 1 << 20 };

/* Patterns; a relative one is below the home. sudo hides the user's PATH, hence this list. */
static const char *const entry_folders[] = {
    ".local/bin",
    "bin",
    ".npm-global/bin",
    ".npm-packages/bin",
    "{.nvm,.config/nvm}/versions/node/*/bin",
    "{.fnm,.local/share/fnm}/node-versions/*/installation/bin",
    "{.asdf/installs/nodejs,.local/share/mise/installs/node,.nodenv/versions}/*/bin",
    "{.volta,.bun,.yarn,.cargo,.linuxbrew,n}/bin",
    ".local/share/pnpm",
    "/usr/local/share/nvm/versions/node/*/bin",
    "/usr/local/share/npm-global/bin",
    "/home/linuxbrew/.linuxbrew/bin",
    WRAPPER_DIR,
    "/usr/bin",
};

/* No wildcard directly in the home: glob would follow every symlink there, to dead mounts too. */
#define EXTENSIONS                                                                                 \
    "{.{vscode,cursor,windsurf,antigravity}{,-oss,-remote,-server}{,-insiders,-next,-nightly},"    \
    ".local/share/code-server}/extensions"

bool is_wrapper(const char *path)
{
    ARENA_SCOPE;
    size_t size = 0;
    const char *bytes = read_file(AT_FDCWD, path, SHIM_SIZE_MAX, &size);
    return bytes && str_after(bytes, ELFMAG) &&
           memmem(bytes, size, SUPERVISOR_PATH, sizeof SUPERVISOR_PATH);
}

const char *entry_aside(const char *path)
{
    return path_join(path_parent(path), strf(".%s.unwrapped", path_name(path)));
}

static void add_folder(struct strings *folders, const char *folder)
{
    AUTO_FREE char *real = folder[0] == '/' ? realpath(folder, NULL) : NULL;
    if (real && !path_within(real, LIBEXEC_DIR))
        strings_add_once(folders, strf("%s", real));
}

static void add_matches(struct strings *folders, const char *home, const char *pattern)
{
    glob_t found = {0};
    if (glob(path_join(path_as_pattern(home), pattern), GLOB_BRACE, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            add_folder(folders, found.gl_pathv[i]);
    globfree(&found);
}

static void add_npm_prefix(struct strings *folders, const char *home)
{
    const char *text = read_file(AT_FDCWD, path_join(home, ".npmrc"), NPMRC_SIZE_MAX, NULL);
    struct strings lines = str_split(text ? text : "", "\r\n");
    vec_each (line, &lines) {
        struct strings parts = str_split(*line, "=");
        if (parts.count != 2 || !str_eq(str_trim(parts.at[0]), "prefix"))
            continue;
        const char *prefix = str_trim(parts.at[1]), *below = str_after(prefix, "~/");
        below = below ? below : str_after(prefix, "${HOME}/");
        add_folder(folders, path_join(below ? path_join(home, below) : prefix, "bin"));
    }
}

static void add_copy(struct agent_copies *copies, enum copy_kind kind, const char *path)
{
    if (is_program(path) && !is_wrapper(path))
        vec_push(copies, (struct agent_copy){kind, path});
}

struct agent_copies agent_copies(const struct agent *agent, const char *home,
                                 const char *search_path)
{
    struct strings folders = {0}, bundles = {0};
    struct strings on_path = str_split(search_path ? search_path : "", ":");
    vec_each (folder, &on_path)
        add_folder(&folders, *folder);
    add_npm_prefix(&folders, home);
    array_each (pattern, entry_folders)
        add_matches(&folders, home, *pattern);
    if (agent->shipped.own_folder)
        add_matches(&folders, home, agent->shipped.own_folder);
    if (agent->shipped.in_extension)
        add_matches(&bundles, home, path_join(EXTENSIONS, agent->shipped.in_extension));

    struct agent_copies copies = {0};
    vec_each (folder, &folders) {
        add_copy(&copies, COPY_ENTRY, path_join(*folder, agent->name));
        add_copy(&copies, COPY_ASIDE, entry_aside(path_join(*folder, agent->name)));
    }
    vec_each (folder, &bundles)
        add_copy(&copies, COPY_IDE, path_join(*folder, agent->name));
    return copies;
}
