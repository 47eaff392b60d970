#include "launcher/commands/install/npm.h"

#include "launcher/commands/install/helper.h"
#include "launcher/commands/install/node.h"
#include "launcher/commands/install/store.h"
#include "policy/base/json.h"

#define NPM_PREFIX STAGING_DIR "/npm"

/* In the staging folder npm meets no project's .npmrc, and leaves nothing in root's home. */
static const char *run_npm(const char *const *arguments, const struct strings *caller)
{
    struct strings env = strings_from(caller->at), argv = {0};
    const char *npm = node_npm(&env);
    if (!npm)
        return NULL;
    vec_push(&argv, npm);
    struct strings own = strings_from(arguments);
    struct strings common = str_split("--global --ignore-scripts --no-audit --no-fund "
                                      "--no-update-notifier --loglevel=error --logs-max=0 "
                                      "--cache=" STAGING_DIR "/npm-cache",
                                      " ");
    vec_each (word, &own)
        vec_push(&argv, *word);
    vec_each (word, &common)
        vec_push(&argv, *word);
    env_set(&env, "NODE_DISABLE_COMPILE_CACHE", "1");
    return helper_run(
        &(struct helper){.argv = argv.at, .env = env, .cwd = STAGING_DIR, .talks = true});
}

const char *npm_resolve(const struct agent *agent, const char *wanted, const struct strings *env)
{
    const char *request = strf("%s@%s", agent->package, wanted);
    say("looking up %s", request);
    const char *answer =
        run_npm(LIST("view", request, "version", "--json=false", "--fetch-retries=0"), env);
    if (!answer) {
        failure_set("cannot look up %s: %s", request, failure());
        return NULL;
    }
    if (release_is_plain(answer))
        return answer;
    failure_set("%s names %s; give a whole release number", request,
                *answer ? "several releases" : "no release");
    return NULL;
}

int npm_fetch(struct source *source, const struct agent *agent, const char *release,
              const struct strings *env)
{
    const char *request = strf("%s@%s", agent->package, release);
    const char *prefix = "--prefix=" NPM_PREFIX;
    say("fetching %s", request);
    if (!run_npm(LIST("install", request, "--include=optional", prefix), env))
        return fail("cannot fetch %s: %s", request, failure());
    const char *package = strf(NPM_PREFIX "/lib/node_modules/%s", agent->package);
    if (source_inspect(source, agent, package, false) != SOURCE_USABLE)
        return fail("cannot use %s: %s", request, failure());
    source->path = "npm";
    return 0;
}
