#include "launcher/commands/install/store.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "launcher/commands/install/act_as.h"
#include "launcher/commands/install/subprocess.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/base/tree.h"

#define BUILD_DIR STAGING_DIR "/build"
#define LANDING_DIR STAGING_DIR "/landing"

enum { START_SECONDS = 120 };

int store_open(void)
{
    if (!is_program(SHIM_PATH))
        return fail(SHIM_PATH " is missing; install the package, or run: sudo packaging/install");
    store_tidy();
    if ((mkdir(AGENTS_DIR, 0755) < 0 && errno != EEXIST) || mkdir(STAGING_DIR, 0700) < 0)
        return fail_errno("cannot create " STAGING_DIR);
    return 0;
}

/* The owner's rights do the reading. The copy is theirs for a moment, but in a folder that they
 * cannot reach: we hold the only way in. */
static int copy_in(const char *from, uid_t owner, const char *to)
{
    if (mkdir(LANDING_DIR, 0700) < 0 || chown(LANDING_DIR, owner, (gid_t)-1) < 0)
        return fail_errno("cannot create " LANDING_DIR);
    AUTO_CLOSE int landing = open_exact(AT_FDCWD, LANDING_DIR, O_PATH, 0);
    int result = landing;
    if (landing >= 0) {
        ACT_AS(owner);
        const char *real = canonical_path(from);
        result = copy_tree(AT_FDCWD, real ? real : from, landing, "copy");
    }
    const char *target = path_clean(path_join(BUILD_DIR, to));
    AUTO_CLOSE int parent = result < 0 ? -1 : make_folders(AT_FDCWD, path_parent(target), 0755);
    if (parent < 0)
        return -1;
    if (renameat(landing, "copy", parent, path_name(target)) < 0 || rmdir(LANDING_DIR) < 0)
        return fail_errno("cannot create %s", target);
    return interruptions_check();
}

/* Gives all to root, for everyone to read. A link that leads out would bring in what a user can
 * change. */
static int seal(const char *path)
{
    ARENA_SCOPE;
    struct stat status;
    if (lstat(path, &status) < 0 || lchown(path, 0, 0) < 0)
        return fail_errno("cannot give %s to root", path);
    if (S_ISLNK(status.st_mode)) {
        const char *target = read_link(AT_FDCWD, path);
        if (!target)
            return -1;
        /* The folder is renamed later, so a link that leaves it by name and returns is out too. */
        const char *real = canonical_path(path);
        const char *end = real ? real : path_clean(path_join(path_parent(path), target));
        const char *top = canonical_path(BUILD_DIR);
        if (target[0] == '/' || !top || !path_within(end, real ? top : BUILD_DIR))
            return fail("its link %s leads out of it, to %s", path_name(path), target);
        return real || unlink(path) == 0 ? 0 : fail_errno("cannot remove %s", path);
    }
    if (chmod(path, S_ISDIR(status.st_mode) || status.st_mode & S_IXUSR ? 0755 : 0644) < 0)
        return fail_errno("cannot set the mode of %s", path);
    struct strings names = {0};
    if (S_ISDIR(status.st_mode) && list_folder(AT_FDCWD, path, &names) < 0)
        return -1;
    vec_each (name, &names)
        if (seal(path_join(path, *name)) < 0)
            return -1;
    return 0;
}

static int add_node(const struct agent *agent, const struct source *source, const struct node *node)
{
    const char *script = path_join(path_name(source->to), source->script);
    if (symlink(script, path_join(BUILD_DIR, agent->command[1])) < 0)
        return fail_errno("cannot link %s", agent->command[1]);
    const char *libraries = path_join(path_parent(path_parent(agent->command[0])), "lib");
    vec_each (library, &node->libraries)
        if (copy_in(*library, node->owner, path_join(libraries, path_name(*library))) < 0)
            return -1;
    return copy_in(node->program, node->owner, agent->command[0]);
}

/* As nobody: it may be a user's code, and it must work for every user. */
static const char *ask_release(const struct agent *agent, const char *folder)
{
    struct strings argv = {0};
    for (const char *const *part = agent->command; *part; part++)
        vec_push(&argv, path_join(folder, *part));
    vec_push(&argv, "--version");
    /* Some agents make their folders even for --version. The name is one that store_tidy clears. */
    const char *home = strf(AGENTS_DIR "/%s-home", agent->name);
    if (remove_tree(AT_FDCWD, home) < 0)
        return NULL;
    if (mkdir(home, 0700) < 0 || chown(home, UID_NOBODY, (gid_t)-1) < 0) {
        failure_set_errno("cannot create %s", home);
        return NULL;
    }
    struct strings env = strings_from(
        LIST(strf("HOME=%s", home), "PATH=/usr/bin:/bin", "NODE_DISABLE_COMPILE_CACHE=1"));
    return subprocess_run(&(struct subprocess){
        .argv = argv.at, .env = env, .user = UID_NOBODY, .seconds = START_SECONDS});
}

static const char *move_to_free_name(const char *from, const char *stem)
{
    const char *path = path_join(AGENTS_DIR, stem);
    for (int number = 2; file_exists(AT_FDCWD, path); number++)
        path = strf(AGENTS_DIR "/%s_%d", stem, number);
    if (rename(from, path) == 0)
        return path;
    failure_set_errno("cannot create %s", path);
    return NULL;
}

int store_add(struct recorded_agent *added, const struct agent *agent, const struct source *source,
              const struct node *node)
{
    if (remove_tree(AT_FDCWD, BUILD_DIR) < 0 || remove_tree(AT_FDCWD, LANDING_DIR) < 0 ||
        copy_in(source->from, source->owner, source->to) < 0 ||
        (node && add_node(agent, source, node) < 0) || seal(BUILD_DIR) < 0)
        return -1;
    const char *trial = move_to_free_name(BUILD_DIR, strf("%s-new", agent->name));
    if (!trial)
        return -1;
    const char *answer = ask_release(agent, trial);
    if (!answer)
        return fail("the copy does not start: %s", failure());
    const char *release = source->release ? source->release : release_in(answer);
    release = release ? release : "unknown";
    const char *folder = move_to_free_name(trial, strf("%s-%s", agent->name, release));
    if (!folder)
        return -1;
    *added = (struct recorded_agent){path_name(folder), release, source->path};
    /* Else a power cut could leave the link without the files. */
    AUTO_CLOSE int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 || syncfs(fd) < 0 ? fail_errno("cannot write %s to disk", folder) : 0;
}

int store_activate(const struct agent *agent, const char *folder)
{
    const char *link = strf(AGENTS_DIR "/%s-link", agent->name), *active = agent_folder(agent);
    if (symlink(folder, link) < 0)
        return fail_errno("cannot create %s", link);
    /* A plain folder there was laid out by hand. */
    if (rename(link, active) < 0 &&
        (errno != EISDIR || renameat2(AT_FDCWD, link, AT_FDCWD, active, RENAME_EXCHANGE) < 0))
        return fail_errno("cannot replace %s", active);
    if (is_folder(link) && !move_to_free_name(link, strf("%s-old", agent->name)))
        return -1;
    return 0;
}

struct recorded_agent store_current(const struct record *record, const struct agent *agent)
{
    const char *folder = read_link(AT_FDCWD, agent_folder(agent));
    const struct recorded_agent *row = folder ? record_agent(record, folder) : NULL;
    return row ? *row : (struct recorded_agent){folder, "unknown", "unknown"};
}

/* The kernel refuses to open a running program for writing, in whatever namespace it runs. */
static bool is_running(const char *program)
{
    AUTO_CLOSE int fd = open(program, O_WRONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    return fd < 0 && errno == ETXTBSY;
}

void store_tidy(void)
{
    struct strings names;
    remove_tree(AT_FDCWD, STAGING_DIR);
    list_folder(AT_FDCWD, AGENTS_DIR, &names);
    for (const struct agent *agent = agent_table(); agent->name; agent++) {
        const char *active = read_link(AT_FDCWD, agent_folder(agent));
        vec_each (name, &names) {
            const char *path = path_join(AGENTS_DIR, *name);
            if (!str_after(*name, strf("%s-", agent->name)) ||
                (active && str_eq(*name, path_name(active))))
                continue;
            if (read_link(AT_FDCWD, path) || !is_running(path_join(path, agent->command[0])))
                remove_tree(AT_FDCWD, path);
        }
    }
}

int store_remove(void)
{
    struct strings names;
    /* The links first: an agent is whole or absent. */
    for (const struct agent *agent = agent_table(); agent->name; agent++)
        unlink(agent_folder(agent));
    list_folder(AT_FDCWD, AGENTS_DIR, &names);
    vec_each (name, &names)
        if (remove_tree(AT_FDCWD, path_join(AGENTS_DIR, *name)) < 0)
            return -1;
    rmdir(AGENTS_DIR);
    return remove_tree(AT_FDCWD, NODE_DIR);
}
