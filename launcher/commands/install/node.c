#include "launcher/commands/install/node.h"

#include "launcher/commands/install/act_as.h"
#include "launcher/commands/install/store.h"
#include "launcher/commands/install/subprocess.h"
#include "policy/base/file.h"
#include "policy/base/path.h"

#define NODE_RELEASE_MIN "22.19.0"

enum { NODE_SECONDS = 30 };

/* Any other library of the system's may be gone after its next upgrade. */
static const char *const lasting_libraries[] = {
    "libc.so",  "libm.so",     "libdl.so",     "libpthread.so",
    "librt.so", "libgcc_s.so", "libstdc++.so", "libatomic.so",
};

static const char *ask(const struct node *node, const char *variable)
{
    struct subprocess subprocess = {.argv = LIST(node->program, "--version"),
                                    .env = strings_from(LIST(variable)),
                                    .user = node->owner,
                                    .seconds = NODE_SECONDS};
    return subprocess_run(&subprocess);
}

static bool list_libraries(struct node *node)
{
    const char *own = path_join(path_parent(path_parent(node->program)), "lib");
    const char *listing = ask(node, "LD_TRACE_LOADED_OBJECTS=1");
    struct strings lines = str_split(listing ? listing : "", "\n");
    vec_each (line, &lines) {
        /* NAME => PATH (ADDRESS) */
        const char *path = strstr(*line, " => /"), *end = strrchr(*line, ' ');
        if (!path || end < path + 4)
            continue;
        path = path_clean(str_slice(path + 4, (size_t)(end - path - 4)));
        bool lasting = false;
        array_each (name, lasting_libraries)
            lasting = lasting || str_after(path_name(path), *name);
        if (str_eq(path_parent(path), own) && !str_eq(own, "/usr/lib"))
            vec_push(&node->libraries, path);
        else if (!lasting)
            return false;
    }
    return listing;
}

static bool try_node(struct node *node, const char *folder)
{
    const char *path = path_join(folder, "node");
    *node = (struct node){.owner = path_controller(path)};
    if (node->owner == 0 && !root_alone_controls(path))
        node->owner = UID_NOBODY;
    {
        ACT_AS(node->owner);
        const char *real = is_program(path) ? canonical_path(path) : NULL;
        if (!real || !str_eq(path_name(real), "node") || !is_native(real))
            return false;
        node->program = real;
    }
    const char *release = release_in(ask(node, "LANG=C"));
    return release && strverscmp(release, NODE_RELEASE_MIN) >= 0 && list_libraries(node);
}

static int fetch_node(const struct strings *env)
{
    /* Through the staging folder, so that an interrupted download is cleared away with it. */
    struct subprocess subprocess = {.argv = LIST(LIBEXEC_DIR "/fetch-node", NODE_DIR),
                                    .env = strings_from(env->at),
                                    .talks = true};
    env_set(&subprocess.env, "FETCH_NODE_WORK", STAGING_DIR);
    if (!subprocess_run(&subprocess))
        return fail("there is no Node " NODE_RELEASE_MIN " or later to use, and %s", failure());
    return 0;
}

int node_choose(struct node *node, const struct source *source, const struct strings *folders,
                const struct strings *env)
{
    /* npm's global packages lie in PREFIX/lib/node_modules, and its Node in PREFIX/bin. */
    const char *modules = strstr(source->from, "/lib/node_modules/");
    if (modules && try_node(node, strf("%.*s/bin", (int)(modules - source->from), source->from)))
        return 0;
    vec_each (folder, folders)
        if (try_node(node, *folder))
            return 0;
    if (fetch_node(env) < 0)
        return -1;
    return try_node(node, NODE_DIR "/bin") ? 0 : fail("the Node in " NODE_DIR " cannot be copied");
}

const char *node_npm(struct strings *env)
{
    const char *npm = subprocess_find("npm", env);
    if (!is_program(NODE_DIR "/bin/npm") && npm && subprocess_find("node", env))
        return npm;
    if (fetch_node(env) < 0)
        return NULL;
    env_set(env, "PATH", strf(NODE_DIR "/bin:%s", env_get(env, "PATH")));
    return NODE_DIR "/bin/npm";
}
