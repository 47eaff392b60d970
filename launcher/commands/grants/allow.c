#include <signal.h>
#include <stdio.h>
#include <strings.h>
#include <termios.h>
#include <unistd.h>

#include "launcher/commands/grants/apply.h"
#include "launcher/commands/grants/offers.h"
#include "launcher/commands/grants/save.h"
#include "policy/base/file.h"
#include "policy/base/path.h"

struct orders {
    const char *run;
    bool save, write, publish, revoke, yes;
    struct session own;    /* of a launch from here and now */
    const char *confirmed; /* the line and the risk that the user last agreed to */
    /* While an offer is granted: the path that its question named, or the rule that it showed. */
    bool offered;
    const char *shown;
};

/* Undoes what a sandbox may have left set to make a question unreadable: the character set, the
 * colours, held-back drawing, no line wrap, and its own text below the cursor. */
static void reset_terminal(void)
{
    fflush(stdout);
    if (isatty(STDERR_FILENO))
        fputs("\x0f\x1b(B\x1b[0m\x1b[?2026l\x1b[?7h\x1b[J", stderr);
}

/* Only a whole line counts, and nothing that was typed before the question. */
static bool user_agrees(const char *question, bool in_full)
{
    char line[64] = "";
    tcflush(STDIN_FILENO, TCIFLUSH);
    fflush(stdout);
    fprintf(stderr, "%s %s ", question, in_full ? "Type yes:" : "[y/N]");
    if (read(STDIN_FILENO, line, sizeof line - 1) <= 0 || !str_ends(line, "\n")) {
        tcflush(STDIN_FILENO, TCIFLUSH);
        fputc('\n', stderr);
        return false;
    }
    const char *answer = str_trim(line);
    return strcasecmp(answer, "yes") == 0 || (!in_full && strcasecmp(answer, "y") == 0);
}

static const char *line_of(const struct grant *grant)
{
    return config_line(grant->key, grant->value);
}

static const char *warning_of(const struct choice *choice)
{
    const struct grant *grant = &choice->grant;
    return strf("%s: %s", grant->path ? grant->path : line_of(grant), choice->risk);
}

static bool needs_confirming(const struct orders *orders, const struct choice *choice)
{
    return choice->risk && !str_eq(orders->confirmed, warning_of(choice));
}

static int confirm(struct orders *orders, const struct choice *choice)
{
    if (!orders->yes)
        reset_terminal();
    say("%s", warning_of(choice));
    if (!orders->yes && !isatty(STDIN_FILENO))
        return fail("that needs confirming; run this in a terminal, or add --yes");
    if (!orders->yes && !user_agrees("Grant it all the same?", true))
        return fail("it was not confirmed");
    orders->confirmed = warning_of(choice);
    return 0;
}

static int say_needless(const char *who, struct wish wish)
{
    puts(text_inert(strf("%s may %s already [%s]", who, wish_words(wish), failure())));
    return 0;
}

static int save_grant(const struct orders *orders, const char *workspace, const struct grant *grant)
{
    const struct config *config = &orders->own.config;
    if (save_line(&orders->own.host, workspace, grant->key, grant->value) < 0)
        return -1;
    if (grant->key == KEY_ALLOW_DOMAIN && !config->of[KEY_ALLOW_DOMAIN].count &&
        !str_eq(config_value(config, KEY_EGRESS), "allowlist"))
        say("that line turns the allow-list on for every launch in this workspace; if only one "
            "agent should have it, move the line to that agent's section");
    if (!orders->run && !path_within(orders->own.host.cwd, workspace))
        say("only a launch in %s reads that section, not one from here", workspace);
    return 0;
}

/* An [agent] section may deny what a launch without an agent gets. */
static enum chosen choose_for_any_launch(struct choice *choice, const struct session *own,
                                         struct wish wish)
{
    *choice = (struct choice){.before = *own};
    enum chosen chosen = choose(choice, NULL, wish);
    struct strings names = agent_names();
    vec_each (name, &names) {
        if (chosen != CHOSEN_NEEDLESS || wish.kind != WISH_CONNECT)
            break;
        choice->before = (struct session){.host = own->host, .request.agent = agent_find(*name)};
        chosen = config_load(&choice->before.config, &own->host, *name) < 0
                     ? CHOSEN_REFUSED
                     : choose(choice, NULL, wish);
    }
    return chosen;
}

/* `session` is that of a new launch. */
static int save_for_later(struct orders *orders, const struct session *session, struct wish wish)
{
    struct choice choice;
    enum chosen chosen = choose_for_any_launch(&choice, session, wish);
    if (chosen != CHOSEN_LINE)
        return chosen == CHOSEN_NEEDLESS ? say_needless("a new launch", wish) : -1;
    if (needs_confirming(orders, &choice) && confirm(orders, &choice) < 0)
        return -1;
    return save_grant(orders, choice.after.plan.workspace, &choice.grant);
}

/* The run may have it from a grant or from its command line, which a new launch lacks. */
static int save_what_run_has(struct orders *orders, const struct host *host, struct wish wish)
{
    struct session session = {.host = *host};
    return config_load(&session.config, host, NULL) < 0 ? -1
                                                        : save_for_later(orders, &session, wish);
}

/* Locks and guards that were configured since the launch bind a grant too. */
static int add_new_limits(struct session *session)
{
    static const enum key guards[] = {KEY_HIDE, KEY_PROTECT};
    const struct agent *agent = session->request.agent;
    struct config now, *config = &session->config;
    if (config_load(&now, &session->host, agent ? agent->name : NULL) < 0)
        return -1;
    for (enum key key = 0; key < KEY_COUNT; key++)
        if (!config->locked_at[key])
            config->locked_at[key] = now.locked_at[key];
    array_each (key, guards) {
        struct strings known = {0};
        vec_each (setting, &config->of[*key])
            vec_push(&known, setting->value);
        vec_each (setting, &now.of[*key])
            if (!strings_has(&known, setting->value))
                vec_push(&config->of[*key], *setting);
    }
    return 0;
}

static int grant_to(struct orders *orders, struct running *run, struct wish wish)
{
    const struct host *host = &orders->own.host;
    AUTO_CLOSE int lock = running_lock(run, host);
    struct choice choice = {0};
    if (lock < 0 || running_session(run, &choice.before) < 0 || add_new_limits(&choice.before) < 0)
        return -1;
    enum chosen chosen = choose(&choice, &run->live, wish);
    if (chosen == CHOSEN_REFUSED)
        return -1;
    if (chosen == CHOSEN_NEEDLESS) {
        say_needless("the sandbox", wish);
        close_fd(&lock);
        return orders->save ? save_what_run_has(orders, &choice.before.host, wish) : 0;
    }
    if (orders->offered && choice.grant.path && !str_eq(choice.grant.path, orders->shown))
        return fail("since the question, it has come to lead to %s", choice.grant.path);

    const char *obstacle = grant_check(run, &choice) < 0 ? strf("%s", failure()) : NULL;
    if (obstacle && !orders->save)
        return fail("that needs a restart, because %s. Add --save, and start the sandbox again",
                    obstacle);
    /* The user may take long, and the files may change meanwhile, so all is decided again. */
    if (needs_confirming(orders, &choice)) {
        close_fd(&lock);
        return confirm(orders, &choice) < 0 ? -1 : grant_to(orders, run, wish);
    }
    /* The sandbox chose the name, and its owner the address. */
    if (orders->offered && choice.leads_to && !str_eq(choice.leads_to, orders->shown)) {
        close_fd(&lock);
        orders->shown = choice.leads_to;
        return user_agrees(text_inert(strf("%s is no public host: it leads to %s. Let it connect "
                                           "all the same?",
                                           wish.target, choice.leads_to)),
                           false)
                   ? grant_to(orders, run, wish)
                   : fail("it was not confirmed");
    }
    if (!obstacle && grant_apply(run, &choice) < 0)
        return -1;
    if (!obstacle)
        puts(text_inert(strf("granted to %s: %s", running_title(run), line_of(&choice.grant))));
    if (orders->save && save_grant(orders, run->live.workspace, &choice.grant) < 0)
        return obstacle ? -1 : fail("it is granted, but was not saved: %s", failure());
    return obstacle ? fail("that needs a restart, because %s. Start the sandbox again", obstacle)
                    : 0;
}

static void wake_askers(const struct running *run)
{
    struct offers offers = offers_waiting(run);
    vec_each (offer, &offers)
        if (offer_is_granted(offer, run))
            (void)running_answer(run, offer->number, true);
}

/* "KEY (ORIGIN)" of the setting that has given it since the launch, or null. */
static const char *given_at_launch(const struct running *run, struct wish wish)
{
    for (enum key key = 0; key < KEY_COUNT; key++)
        vec_each (setting, &run->live.config->of[key])
            if (!str_eq(setting->origin, GRANT_ORIGIN) && wish_names(wish, key, setting->value))
                return setting_why(key, setting);
    return NULL;
}

static void tell_what_stays(const struct running *run, const char *path)
{
    const char *real = canonical_path(path);
    if (real && str_eq(plan_host_path(&run->live, real), real)) {
        const struct mount *around = plan_mount_at(&run->live, real);
        say("it stays in view as a part of %s, by %s", around->path, around->why);
    }
    if (run->live.nested_namespaces)
        say("with nested-namespaces, a process that has made a mount namespace keeps its own copy");
}

static int revoke_from(const struct orders *orders, struct running *run, struct wish wish)
{
    AUTO_CLOSE int lock = running_lock(run, &orders->own.host);
    int count = lock < 0 ? -1 : grant_revoke(run, wish);
    if (count > 0)
        puts(text_inert(strf("revoked from %s: %s", running_title(run), wish.target)));
    if (count > 0 && wish.kind <= WISH_WRITE)
        tell_what_stays(run, wish.target);
    const char *setting = count ? NULL : given_at_launch(run, wish);
    return setting ? fail("%s has that from its launch, by %s, and keeps it until it ends",
                          running_title(run), setting)
                   : count;
}

static int refused(const struct orders *orders, struct wish wish)
{
    say("cannot %s %s: %s", orders->revoke ? "revoke" : "allow", wish.target, failure());
    return EXIT_FINDING;
}

/* From the home folder, or with workspace-root, a launch works elsewhere than in this folder. */
static const char *own_workspace(const struct orders *orders)
{
    struct session session = orders->own;
    return session_plan(&session) < 0 ? orders->own.host.cwd : session.plan.workspace;
}

static int revoke_wish(const struct orders *orders, struct runnings *runs, struct wish wish)
{
    int status = EXIT_GOOD;
    bool any = false;
    struct strings workspaces = {0};
    vec_each (run, runs)
        strings_add_once(&workspaces, run->live.workspace);
    if (!runs->count)
        vec_push(&workspaces, own_workspace(orders));
    vec_each (workspace, &workspaces) {
        int count = orders->save ? unsave_lines(&orders->own.host, *workspace, wish) : 0;
        if (count < 0)
            status = refused(orders, wish);
        any = any || count;
    }
    vec_each (run, runs) {
        int count = revoke_from(orders, run, wish);
        if (count < 0)
            status = refused(orders, wish);
        any = any || count;
    }
    if (any)
        return status;
    failure_set("there is no such grant; `claude-sandbox ps` lists them");
    return refused(orders, wish);
}

static int grant_wish(struct orders *orders, struct runnings *runs, struct wish wish)
{
    int status = EXIT_GOOD;
    if (!runs->count && save_for_later(orders, &orders->own, wish) < 0)
        status = refused(orders, wish);
    vec_each (run, runs) {
        if (grant_to(orders, run, wish) < 0)
            status = refused(orders, wish);
        wake_askers(run);
    }
    return status;
}

/* ---- Without a target ---- */

static int decide(struct orders *orders, struct running *run, const struct offer *offer)
{
    bool is_path = offer->kind != OFFER_QUESTION && offer->wish.kind <= WISH_WRITE;
    const char *real = is_path ? canonical_path(offer->wish.target) : NULL;
    orders->offered = true;
    orders->shown = real ? real : offer->kind == OFFER_DENIED ? offer->text : offer->wish.target;
    const char *question =
        offer->kind == OFFER_QUESTION
            ? "Agree?"
            : strf("Let it %s%s?", wish_words(offer->wish),
                   real && !str_eq(real, offer->wish.target) ? strf(", which is %s", real) : "");
    bool agreed = user_agrees(text_inert(question), false);
    int status = agreed && offer->kind != OFFER_QUESTION && grant_to(orders, run, offer->wish) < 0
                     ? refused(orders, offer->wish)
                     : EXIT_GOOD;
    if (offer->number && running_answer(run, offer->number, agreed && status == EXIT_GOOD) < 0 &&
        offer->kind == OFFER_QUESTION)
        return complain(EXIT_FINDING);
    return status;
}

static int make_offers(struct orders *orders, struct runnings *runs)
{
    int status = EXIT_GOOD;
    bool any = false;
    vec_each (run, runs) {
        struct offers offers = offers_waiting(run);
        offers_add_denied(&offers, run, &orders->own.host);
        vec_each (offer, &offers) {
            if (offer_is_granted(offer, run))
                continue;
            if (!any && isatty(STDIN_FILENO))
                reset_terminal();
            any = true;
            printf("%s %s\n", text_inert(running_title(run)), offer_sentence(offer));
            if (isatty(STDIN_FILENO))
                status |= decide(orders, run, offer);
            else
                printf("    %s\n", offer->kind == OFFER_QUESTION
                                       ? "run claude-sandbox allow in a terminal"
                                       : wish_command(offer->wish, "allow"));
        }
        wake_askers(run);
    }
    if (!any)
        puts("Nothing was asked for, and no connection was denied. To grant a path, name it.");
    return status;
}

/* ---- The command ---- */

/* Moves the runs that are meant to the front, so that `all` still owns each. */
static size_t pick_runs(struct runnings *all, const char *folder, const char *id)
{
    size_t count = 0;
    vec_each (run, all) {
        if (running_is_meant(run, folder, id)) {
            struct running moved = *run;
            *run = all->at[count];
            all->at[count++] = moved;
        }
    }
    return count;
}

/* Returns how many runs did not answer, and may have been meant too. */
static int find_runs(const struct orders *orders, struct runnings *all, struct runnings *meant,
                     bool needed)
{
    int silent = running_list(&orders->own.host, all);
    if (silent < 0)
        return -1;
    size_t count = pick_runs(all, orders->own.host.cwd, orders->run);
    if (!count && all->count && !orders->run)
        count = pick_runs(all, own_workspace(orders), NULL);
    *meant = (struct runnings){all->at, count, count};
    if (!count && silent && (needed || orders->run))
        return fail("no sandbox here answers");
    if (!count && orders->run)
        return fail("there is no run %s; `claude-sandbox ps` lists them", orders->run);
    if (!count && needed)
        return fail("no sandbox is running in this folder; %s",
                    all->count ? "`claude-sandbox ps` lists the others, and --run names one"
                               : "with --save, a target holds from the next launch on");
    return orders->run ? 0 : silent;
}

static int read_orders(struct orders *orders, struct call *call)
{
    const struct option options[] = {{"--run", .value = &orders->run},
                                     {"--save", .flag = &orders->save},
                                     {"--write", .flag = &orders->write},
                                     {"--publish", .flag = &orders->publish},
                                     {"--revoke", .flag = &orders->revoke},
                                     {"--yes", .flag = &orders->yes},
                                     {0}};
    if (call_options(call, options, OPERANDS_WORDS) < 0)
        return -1;
    if (inside_sandbox())
        return fail("a sandbox cannot grant itself anything; to ask the user, run: claude-sandbox "
                    "ask TARGET REASON");
    if (!call->args.count && (orders->write || orders->publish || orders->revoke || orders->yes))
        return fail("that option needs a target; see claude-sandbox allow --help");
    return session_open(&orders->own, call, NULL);
}

static int allow(struct call *call)
{
    struct orders orders = {0};
    struct VEC(struct wish) wishes = {0};
    if (read_orders(&orders, call) < 0)
        return complain(EXIT_COULD_NOT_RUN);
    const struct host *host = &orders.own.host;
    vec_each (text, &call->args) {
        struct wish wish;
        if (wish_read(&wish, *text, orders.write, orders.publish, host->home, host->cwd) < 0)
            return complain(EXIT_COULD_NOT_RUN);
        vec_push(&wishes, wish);
    }
    AUTO_RUNNINGS struct runnings all = {0};
    struct runnings runs;
    int silent = find_runs(&orders, &all, &runs, !orders.save || !wishes.count);
    if (silent < 0)
        return complain(EXIT_COULD_NOT_RUN);

    /* If the caller ignores SIGCHLD, no child could be waited for. */
    signal(SIGCHLD, SIG_DFL);
    setvbuf(stdout, NULL, _IOLBF, 0);
    int status = wishes.count ? EXIT_GOOD : make_offers(&orders, &runs);
    vec_each (wish, &wishes)
        status |= (orders.revoke ? revoke_wish(&orders, &runs, *wish)
                                 : grant_wish(&orders, &runs, *wish));
    if (!silent || !orders.revoke)
        return status;
    say("a run that does not answer keeps its grants");
    return EXIT_FINDING;
}

const struct command command_allow = {
    "allow",
    "grant a path, host or port to a running sandbox",
    "Usage: claude-sandbox allow [--run ID] [--save] [--write] [--publish] [--revoke] [--yes]\n"
    "                            [TARGET...]\n"
    "\n"
    "Grants each TARGET, written as for why, to the sandboxes that run in this workspace, until\n"
    "they end. Without one, offers what they asked for or were denied. Exits 1 if a target was\n"
    "refused or needs a restart.\n"
    "\n"
    "  --run ID   only this run, from any folder; ps lists them\n"
    "  --save     also for later runs: adds the line to this workspace's section of your config\n"
    "  --write    the path becomes writable\n"
    "  --publish  TARGET is a port or range inside, to be reached on the host's loopback\n"
    "  --revoke   takes a grant back and ends its connections; with --save, removes the line too\n"
    "  --yes      confirms a grant that is as good as the host\n"
    "\n"
    "Examples:\n"
    "  claude-sandbox allow\n"
    "  claude-sandbox allow localhost:5432 ../protos\n"
    "  claude-sandbox allow --save --write ../lib\n"
    "  claude-sandbox allow --publish 3000\n",
    allow,
};
