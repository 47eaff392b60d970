#include "launcher/commands/install/survey.h"

#include "launcher/commands/install/act_as.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/copies.h"
#include "policy/links.h"
#include "policy/places.h"

/* No sandbox may choose what every user runs from then on. */
static int check_not_planted(const char *path, uid_t user)
{
    ACT_AS(user);
    const char *home = canonical_path(home_of(user));
    if (!home)
        return 0;
    struct host host = {.uid = user, .home = home, .state_dir = path_join(home, USER_STATE_DIR)};
    struct links links;
    if (links_load(&links, &host) < 0)
        return -1;
    const char *place = links_writable_root(&links, path);
    return place ? fail("a sandbox has been able to write %s", place) : 0;
}

/* Each user's home is searched with that user's rights. */
static struct agent_copies find_all(const struct agent *agent, const struct strings *env)
{
    struct agent_copies all = {0};
    struct strings seen = {0};
    const uid_t users[] = {invoking_user(env), 0};
    array_each (user, users) {
        ACT_AS(*user);
        struct agent_copies copies = agent_copies(agent, home_of(*user), env_get(env, "PATH"));
        vec_each (copy, &copies) {
            if (copy->kind != COPY_IDE && !strings_has(&seen, copy->path) &&
                !strstr(copy->path, "/node_modules/.bin/"))
                vec_push(&all, *copy);
            vec_push(&seen, copy->path);
        }
    }
    return all;
}

static bool is_on_path(const char *folder, const struct strings *env)
{
    const char *path = env_get(env, "PATH");
    struct strings folders = str_split(strf("%s:" WRAPPER_DIR, path ? path : ""), ":");
    vec_each (entry, &folders) {
        const char *real = canonical_path(*entry);
        if (str_eq(real, folder))
            return true;
    }
    return false;
}

int survey_check_not_planted(const struct source *source, const struct strings *env)
{
    const uid_t users[] = {invoking_user(env), source->owner};
    array_each (user, users)
        if (check_not_planted(source->path, *user) < 0 ||
            check_not_planted(source->from, *user) < 0)
            return -1;
    return 0;
}

static int check_trusted(const struct source *source, const struct strings *env)
{
    /* What is on the caller's PATH, they trust already. */
    if (source->owner != 0 && source->owner != invoking_user(env) &&
        !is_on_path(path_parent(source->path), env))
        return fail("user %u controls it", source->owner);
    return survey_check_not_planted(source, env);
}

int survey_check_name(const struct agent *agent, const char *given)
{
    static const char *const folders[] = {
        WRAPPER_DIR, "/usr/local/sbin", "/usr/bin", "/usr/sbin", "/bin", "/sbin"};
    array_each (folder, folders) {
        const char *path = path_join(*folder, agent->name);
        struct source source;
        if (is_program(path) && !is_wrapper(path) &&
            !(given && str_eq(canonical_path(given), canonical_path(path))) &&
            source_inspect(&source, agent, path, false) == SOURCE_FOREIGN)
            return fail("%s: the wrapper would take the place of %s, which is another program; "
                        "remove that, or give the agent another name",
                        agent->defined_at, path);
    }
    return 0;
}

static bool is_newer(const struct source *a, const struct source *b)
{
    return !b->path || (a->release && b->release && strverscmp(a->release, b->release) > 0);
}

struct survey survey_agent(const struct agent *agent, const struct strings *env)
{
    struct survey survey = {0};
    struct strings system = strings_from(LIST(WRAPPER_DIR, "/usr/bin", "/bin"));
    struct agent_copies copies = find_all(agent, env);
    vec_each (copy, &copies) {
        struct source source;
        enum recognition found = source_inspect(&source, agent, copy->path, false);
        if (found == SOURCE_USABLE && check_trusted(&source, env) == 0) {
            if (is_newer(&source, &survey.best))
                survey.best = source;
        } else if (found != SOURCE_FOREIGN) {
            const char *next =
                found == SOURCE_USABLE ? "; if you trust it, name it with --agent" : "";
            vec_push(&survey.refused, strf("%s is not adopted: %s%s", copy->path, failure(), next));
        }
        /* The system's own folders come after the wrapper, and belong to its package manager. */
        const char *folder = path_parent(copy->path);
        if (copy->kind == COPY_ENTRY && !strings_has(&system, folder))
            vec_push(found == SOURCE_FOREIGN ? &survey.doubtful : &survey.entries, copy->path);
    }
    return survey;
}

struct strings survey_nodes(const struct strings *env)
{
    struct strings folders = {0};
    struct agent_copies copies = find_all(&(struct agent){.name = "node"}, env);
    vec_each (copy, &copies) {
        const char *real = canonical_path(copy->path);
        struct source source = {
            .path = copy->path, .from = real, .owner = path_controller(copy->path)};
        if (real && check_trusted(&source, env) == 0)
            vec_push(&folders, path_parent(copy->path));
    }
    return folders;
}
