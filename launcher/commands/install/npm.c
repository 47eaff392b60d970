#include "launcher/commands/install/npm.h"

#include "launcher/commands/install/node.h"
#include "launcher/commands/install/store.h"
#include "launcher/commands/install/subprocess.h"

#define NPM_PREFIX STAGING_DIR "/npm"

/* In the staging folder npm meets no project's .npmrc, and leaves nothing in root's home. */
static const char *run_npm(const char *const *arguments, const struct strings *caller)
{
    struct strings env = strings_from(caller->at);
    const char *npm = node_npm(&env);
    if (!npm)
        return NULL;
    struct strings argv = strings_from(LIST(npm));
    strings_extend(&argv, strings_from(arguments));
    strings_extend(&argv, str_split("--global --ignore-scripts --no-audit --no-fund "
                                    "--no-update-notifier --loglevel=error --logs-max=0 "
                                    "--cache=" STAGING_DIR "/npm-cache",
                                    " "));
    env_set(&env, "NODE_DISABLE_COMPILE_CACHE", "1");
    return subprocess_run(
        &(struct subprocess){.argv = argv.at, .env = env, .cwd = STAGING_DIR, .talks = true});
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
