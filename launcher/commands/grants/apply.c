#include "launcher/commands/grants/apply.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "launcher/stages/review/stage.h"
#include "launcher/stages/stages.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/git/plan.h"
#include "policy/plan/published.h"
#include "sandbox/broker/update.h"
#include "sandbox/child.h"
#include "sandbox/root/graft.h"

static struct namespaces namespaces_of(const struct running *run)
{
    return (struct namespaces){run->fds.at[GREETING_USER_NAMESPACE],
                               run->fds.at[GREETING_MOUNT_NAMESPACE]};
}

/* The launch's settings, and one for each of the run's grants. */
static struct config *config_with_grants(const struct running *run)
{
    struct config *config = arena_alloc(sizeof *config), old = config_published(run->json);
    *config = old;
    for (enum key key = 0; key < KEY_COUNT; key++) {
        config->of[key] = (struct settings){0};
        vec_each (setting, &old.of[key])
            if (!str_eq(setting->origin, GRANT_ORIGIN))
                vec_push(&config->of[key], *setting);
    }
    vec_each (grant, &run->grants)
        vec_push(&config->of[grant->key], {grant->value, GRANT_ORIGIN});
    return config;
}

static int publish(struct running *run, struct net_policy *net)
{
    return running_publish(run, config_with_grants(run), net);
}

struct update {
    int (*make)(const struct update *update);
    struct running *run;
    struct choice *choice; /* to grant */
    struct wish wish;      /* to revoke */
};

static int make_undisturbed(void *context)
{
    const struct update *update = context;
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    setsid();
    return update->make(update);
}

/* A mount that the published plan lacks could not be revoked, and its guards would not be renewed.
 * So a child in a session of its own does both, and finishes even if this command is killed. */
static int make_whole(struct update update)
{
    int result = child_call(make_undisturbed, &update);
    return running_reread(update.run) < 0 ? -1 : result;
}

/* ---- Granting ---- */

static int plan_addition(struct addition *addition, const struct running *run,
                         const struct choice *choice)
{
    return grant_addition(addition, &run->live, &choice->before.plan, &choice->after.plan,
                          choice->grant.path);
}

int grant_check(const struct running *run, const struct choice *choice)
{
    struct wish live;
    if (!wish_of_line(&live, config_line(choice->grant.key, choice->grant.value)))
        return fail("a process gets its variables when it starts");
    return choice->grant.path ? plan_addition(&(struct addition){0}, run, choice) : 0;
}

/* Both records come first, so that they are there whatever the sandbox does next. */
static int record_writable(const struct running *run, const struct plan *after,
                           const struct addition *addition)
{
    struct plan part = grant_review_plan(after, addition);
    AUTO_CLOSE int state = open(after->host->state_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct message_fds pending = {0};
    if (records_save_links(after, state) < 0 || review_begin_grant(&part, run->id, &pending) < 0)
        return -1;
    return running_add_review(run, &pending);
}

static int mount_grant(struct running *run, struct choice *choice)
{
    struct grant *grant = &choice->grant;
    struct namespaces sandbox = namespaces_of(run);
    struct addition addition;
    if (plan_addition(&addition, run, choice) < 0 ||
        (grant->key == KEY_ALLOW_WRITE && record_writable(run, &choice->after.plan, &addition) < 0))
        return -1;
    if (!(grant->identity = graft_attach(&sandbox, &run->live, &addition.tree, &addition.links)))
        return -1;
    vec_each (row, &addition.tree.mounts)
        if (!str_eq(row->path, grant->path))
            vec_push(&grant->inner, row->path);
    grant->covered = rows_within(&run->live, grant->path);
    rows_replace(&run->live, grant->path, &addition.tree.mounts);
    vec_each (link, &addition.links)
        rows_replace(&run->live, link->path, &(struct mounts){link, 1, 1});
    return 0;
}

static void tell_consequences(const struct choice *choice)
{
    const struct plan *before = &choice->before.plan, *after = &choice->after.plan;
    vec_each (notice, &after->notices)
        if (!strings_has(&before->notices, *notice))
            say("%s", *notice);
    /* By name, since a secret's stand-in differs from plan to plan. */
    vec_each (variable, &after->env)
        if (choice->grant.key == KEY_ALLOW_SOCKET &&
            !env_get(&before->env, str_slice(*variable, strcspn(*variable, "="))))
            say("a launch would also set %s; inside, set it yourself", *variable);
    if (choice->grant.key != KEY_ALLOW_WRITE)
        return;
    struct strings names;
    if (after->git->repos.count && !str_eq(config_value(after->config, KEY_GIT), "direct") &&
        list_folder(AT_FDCWD, choice->grant.path, &names) == 0 && !names.count)
        say("of a git worktree made there in this run, the host gets only the branch; for a "
            "lasting one, add --save and start again");
    vec_each (folder, &after->git->folders)
        if (path_within(*folder, choice->grant.path) && !plan_writes(after, *folder))
            say("%s stays read-only in this run: commit on the host, or add --save and start again",
                *folder);
}

static int add_grant(const struct update *update)
{
    struct running *run = update->run;
    struct choice *choice = update->choice;
    struct net_policy *net = choice->grant.path ? NULL : choice->after.plan.net;
    if (net ? broker_replace_policy(run->fds.at[GREETING_BROKER], net) < 0
            : mount_grant(run, choice) < 0)
        return -1;
    vec_push(&run->grants, choice->grant);
    if (!net)
        patterns_republish(run->json, &choice->after.plan);
    if (publish(run, net) < 0)
        return fail("%s; the supervisor does not know of the grant, so end the run", failure());
    tell_consequences(choice);
    return 0;
}

int grant_apply(struct running *run, struct choice *choice)
{
    return make_whole((struct update){add_grant, run, .choice = choice});
}

/* ---- Revoking ---- */

static struct grants without(const struct grants *grants, const struct grant *dropped)
{
    struct grants rest = {0};
    vec_each (grant, grants)
        if (grant != dropped)
            vec_push(&rest, *grant);
    return rest;
}

static int revoke_network(struct running *run, const struct grant *grant)
{
    struct session session;
    if (running_session(run, &session) < 0)
        return -1;
    run->grants = without(&run->grants, grant);
    session.config = *config_with_grants(run);
    if (plan_network_only(&session) < 0 ||
        broker_replace_policy(run->fds.at[GREETING_BROKER], session.plan.net) < 0)
        return -1;
    return publish(run, session.plan.net);
}

/* After this, only what hides a file is still needed of its guards. */
static int take_writing_back(struct running *run, struct grant *grant)
{
    struct namespaces sandbox = namespaces_of(run);
    if (graft_make_read_only(&sandbox, grant->path, grant->identity) < 0)
        return -1;
    grant->key = KEY_ALLOW_READ;
    struct mounts rows = rows_within(&run->live, grant->path), kept = {0};
    vec_each (row, &rows) {
        if (row->kind == MOUNT_WRITE) {
            row->kind = MOUNT_READ;
            row->why = setting_why(grant->key, &(struct setting){.origin = GRANT_ORIGIN});
        }
        if (row->kind != MOUNT_PROTECT && row->kind != MOUNT_PIN)
            vec_push(&kept, *row);
    }
    rows_replace(&run->live, grant->path, &kept);
    return publish(run, NULL);
}

static int revoke_path(struct running *run, struct grant *grant)
{
    if (grant->key == KEY_ALLOW_WRITE && take_writing_back(run, grant) < 0)
        return -1;
    struct mounts rows = rows_within(&run->live, grant->path);
    vec_each (row, &rows)
        if (row->kind == MOUNT_HIDE)
            return fail("%s stays readable until the run ends, because unmounting it would show %s",
                        grant->path, row->path);
    struct namespaces sandbox = namespaces_of(run);
    rows_replace(&run->live, grant->path, &grant->covered);
    if (graft_remove(&sandbox, &run->live, grant->path, grant->identity, &grant->inner) < 0)
        return -1;
    run->grants = without(&run->grants, grant);
    return publish(run, NULL);
}

/* Mounts come off in the reverse of their order. */
static struct grant *newest_named(const struct running *run, struct wish wish, const char *folder)
{
    struct grant *found = NULL;
    vec_each (grant, &run->grants)
        if (folder ? grant->path && path_within(grant->path, folder)
                   : wish_names(wish, grant->key, grant->value))
            found = grant;
    return found;
}

static int remove_grants(const struct update *update)
{
    struct running *run = update->run;
    struct wish wish = update->wish;
    struct grant *grant = newest_named(run, wish, NULL);
    const char *folder = grant ? grant->path : NULL;
    for (const struct grant *later = grant; folder && later->value; later++)
        if (later->path && path_within(folder, later->path) && !str_eq(folder, later->path))
            return fail("it lies in %s, which was granted later; revoke that", later->path);
    int count = 0;
    for (; (grant = newest_named(run, wish, folder)); count++)
        if (grant->path ? revoke_path(run, grant) < 0 : revoke_network(run, grant) < 0)
            return -1;
    return count;
}

int grant_revoke(struct running *run, struct wish wish)
{
    return make_whole((struct update){remove_grants, run, .wish = wish});
}
