/* The only global gitconfig that the sandbox has: the user's settings by allow-list, with no
 * credential and no path to a file that is hidden there. */
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/credentials/secret.h"
#include "policy/git/parts.h"
#include "policy/plan/parts.h"
#include "policy/tools/filter.h"
#include "policy/tools/gaps.h"
#include "policy/tools/programs.h"

#define CURATED_PARTS INSIDE_DIR "/gitconfig"
#define HELPER SUPERVISOR_PATH " git-credential"
#define WHY "curated gitconfig"

/* Left out on purpose: credential.*, http's headers, cookies, proxies and client keys, sendemail.*,
 * and the programs that belong to the host's desktop (editors, pagers, diff tools, askpass). */
static const char *const *const carried = LIST(
    "user.name", "user.email", "user.useconfigonly", "author.*", "committer.*", "alias.*",
    "advice.*", "am.*", "apply.*", "blame.*", "branch.*", "checkout.*", "clean.*", "clone.*",
    "color.*", "color.*.*", "column.*", "commit.cleanup", "commit.status", "commit.verbose",
    "core.abbrev", "core.autocrlf", "core.commentchar", "core.commitgraph", "core.compression",
    "core.eol", "core.filemode", "core.ignorecase", "core.preloadindex", "core.quotepath",
    "core.safecrlf", "core.symlinks", "core.untrackedcache", "core.whitespace", "diff.algorithm",
    "diff.color*", "diff.context", "diff.indentheuristic", "diff.ignoresubmodules",
    "diff.mnemonicprefix", "diff.noprefix", "diff.rename*", "diff.submodule",
    "diff.wserrorhighlight", "diff.*.xfuncname", "diff.*.wordregex", "feature.*", "fetch.*",
    "filter.*.*", "format.pretty", "format.signoff", "gc.*", "gpg.format", "grep.*",
    "help.autocorrect", "http.postbuffer", "http.version", "http.lowspeed*", "i18n.*", "index.*",
    "lfs.concurrenttransfers", "lfs.fetch*", "lfs.locksverify", "lfs.*.locksverify", "log.date",
    "log.decorate", "log.follow", "log.abbrevcommit", "merge.autostash", "merge.conflictstyle",
    "merge.ff", "merge.log", "merge.rename*", "pack.*", "pretty.*", "protocol.version",
    "protocol.*.allow", "pull.*", "push.autosetupremote", "push.default", "push.followtags",
    "push.recursesubmodules", "push.useforceifincludes", "rebase.*", "remote.pushdefault",
    "rerere.*", "safe.*", "stash.*", "status.*", "submodule.*", "tag.sort", "transfer.*",
    "versionsort.*", "worktree.*", "alias.*.command", "hook.*", "hook.*.*", "trailer.*",
    "trailer.*.*", "init.default*", "init.templatedir", "core.hookspath", "core.protect*",
    "core.fsync*", "core.commentstring", "core.checkroundtripencoding", "fetch.*.*", "fsck.*",
    "merge.*.name", "merge.*.driver", "merge.*.recursive", "merge.verifysignatures",
    "gpg.mintrustlevel", "protocol.allow", "receive.deny*", "receive.fsckobjects", "notes.*");

/* Settings whose value is a command. Without a hook or a filter, a safeguard is off. */
static const char *const *const guarding_commands =
    LIST("hook.*.command", "filter.*.clean", "filter.*.smudge", "filter.*.process");
static const char *const *const other_commands =
    LIST("trailer.*.cmd", "trailer.*.command", "merge.*.driver", "alias.*", "alias.*.command");

static const char *const *const rewrites = LIST("url.*.insteadof", "url.*.pushinsteadof");

static const char *const *const signing =
    LIST("commit.gpgsign", "tag.gpgsign", "tag.forcesignannotated", "push.gpgsign");

/* Settings that name a file, whose content is copied in. A config that a sandbox could have written
 * might name a secret, and so might its symlink: then the file's name must hold the hint. */
static const struct file_setting {
    const char *const *keys;
    const char *fallback, *hint;
} file_settings[] = {
    {LIST("core.excludesfile"), "ignore", "ignore"},
    {LIST("core.attributesfile"), "attributes", "attributes"},
    {LIST("commit.template"), NULL, "gitmessage"},
    {LIST("blame.ignorerevsfile"), NULL, "ignore-revs"},
    {LIST("gpg.*.allowedsignersfile"), NULL, "signers"},
    {LIST("http.sslcainfo", "http.*.sslcainfo"), NULL, ".crt"},
};

struct curator {
    struct plan *plan;
    const struct git_config *effective;
    const struct strings *https_hosts;
    bool can_sign;
    size_t parts;
};

struct curated_entry {
    const char *key, *value;
    const struct output *in_effect; /* of a conditional include that holds in the workspace */
};
struct output VEC(struct curated_entry);

static void put(struct output *out, const char *key, const char *value)
{
    vec_push(out, (struct curated_entry){.key = key, .value = value});
}

/* With inline_includes, an include that holds in the workspace is replaced by its settings. */
static const char *render(const struct output *out, bool inline_includes)
{
    struct buffer text = {0};
    const char *section = NULL;
    vec_each (entry, out) {
        const char *header = git_header_line(entry->key);
        bool inlined = inline_includes && entry->in_effect;
        if (inlined)
            buffer_addf(&text, "%s", render(entry->in_effect, true));
        else
            buffer_addf(&text, "%s%s", str_eq(header, section) ? "" : header,
                        git_entry_line(entry->key, entry->value));
        section = inlined ? NULL : header;
    }
    return buffer_text(&text);
}

static const char *add_part(struct curator *curator, const char *content)
{
    const char *path = strf(CURATED_PARTS "/%zu", ++curator->parts);
    plan_add_file(curator->plan, path, content, WHY);
    return path;
}

/* A server that asks git for a password gets the stand-in of a `secret` that names it. */
static void put_secrets(const struct plan *plan, struct output *out)
{
    vec_each (secret, &plan->config->of[KEY_SECRET]) {
        struct strings words = str_split(secret->value, " ");
        for (size_t i = 1; i < words.count && env_get(&plan->env, words.at[0]); i++) {
            put(out, strf("credential.https://%s.username", words.at[i]), "x-access-token");
            put(out, strf("credential.https://%s.helper", words.at[i]),
                strf("!echo password=\"$%s\"; :", words.at[0]));
        }
    }
}

/* Copies in the file that a setting names. */
static void put_file(struct curator *curator, struct output *out,
                     const struct file_setting *setting, const char *key, const char *path,
                     bool trusted)
{
    struct plan *plan = curator->plan;
    if (!file_exists(AT_FDCWD, path))
        return;
    struct resolved real = links_resolve(plan->links, path);
    trusted = trusted && !real.redirected;
    if (plan_withholds(plan, real.path) ||
        (!trusted && !strstr(path_name(real.redirected ? real.path : path), setting->hint))) {
        gap_add(plan, GAP_GIT, GAP_DOCTOR, NULL,
                "git goes without %s (%s): it is hidden, or a sandbox may have chosen it", path,
                key);
        return;
    }
    const char *content = plan_read(plan, path);
    if (!content || strstr(content, "PRIVATE KEY"))
        return;
    const char *part = add_part(curator, content);
    put(out, key, part);
    vec_push(&plan->keeper->named_files, (struct named_file){path, part, trusted});
}

static bool is_public_key(const char *text)
{
    return text && (str_after(text, "ssh-") || str_after(text, "ecdsa-") ||
                    str_after(text, "sk-ssh-") || str_after(text, "sk-ecdsa-"));
}

/* The public key spelled out, so that the agent signs and no file is needed; or null. */
static const char *signing_key(const struct plan *plan, const char *value)
{
    if (!value || str_after(value, "key::") || is_public_key(value))
        return value;
    const char *path = git_setting_path(plan, value, plan->host->cwd);
    const char *text = plan_read(plan, str_ends(path, ".pub") ? path : strf("%s.pub", path));
    return is_public_key(text) ? strf("key::%.*s", (int)strcspn(text, "\r\n"), text) : NULL;
}

static struct strings ssh_spellings(const char *host)
{
    const char *name = str_slice(host, strcspn(host, ":"));
    return strings_from(LIST(strf("git@%s:", name), strf("ssh://git@%s/", name),
                             strf("ssh://git@%s:22/", name), strf("git+ssh://git@%s/", name)));
}

/* Git rewrites an address only once, so a rule of the user's that leads to ssh is redirected. */
static const char *over_https(const struct curator *curator, const char *url)
{
    vec_each (host, curator->https_hosts) {
        struct strings spellings = ssh_spellings(*host);
        vec_each (spelling, &spellings)
            if (str_after(url, *spelling))
                return strf("https://%s/%s", *host, str_after(url, *spelling));
    }
    return url;
}

/* Shows the programs that a trusted setting names. Returns those that stay hidden. */
static struct strings show_programs(struct plan *plan, const struct git_entry *entry, bool trusted)
{
    const char *key = entry->key, *value = entry->value, *why = strf("git's %s", key);
    bool is_template = git_key_matches(key, "init.templatedir");
    if (git_key_in(key, guarding_commands) || git_key_in(key, other_commands))
        return plan_show_command(plan, value + (*value == '!'), trusted, why);
    if ((!is_template && !git_key_matches(key, "core.hookspath")) || !strchr("/~", *value))
        return (struct strings){0};
    const char *folder = path_clean(git_setting_path(plan, value, "/"));
    return plan_show_hooks(plan, is_template ? path_join(folder, "hooks") : folder, trusted, why);
}

static void carry_programs(struct plan *plan, const struct git_source *source,
                           const struct git_entry *entry, bool trusted)
{
    if (!entry->value || !strchr(entry->value, '/'))
        return;
    struct strings hidden = show_programs(plan, entry, trusted);
    bool guards = !git_key_in(entry->key, other_commands) && plan->git->repos.count;
    vec_each (path, &hidden)
        gap_add(plan, GAP_GIT, guards ? GAP_SAFEGUARD : GAP_DOCTOR, gap_read_line(plan, *path),
                "git goes without %s, which %s in %s needs", *path, entry->key,
                path_clean(source->path));
}

/* Unless a filter is required, git stages the unfiltered text when it fails, as it may for want of
 * something that is hidden here. The user's own settings come later, and win. */
static void require_filters(struct output *out, const struct git_config *effective)
{
    vec_each (entry, &effective->entries) {
        if (!git_key_in(entry->key, LIST("filter.*.clean", "filter.*.process")) || !entry->value ||
            !*entry->value)
            continue;
        const char *name = git_key_split(entry->key).subsection;
        put(out, strf("filter.%s.required", name), "true");
        if (!git_config_get(effective, strf("filter.%s.smudge", name)))
            put(out, strf("filter.%s.smudge", name), "cat");
    }
}

static void put_entry(struct curator *curator, struct output *out, const struct git_source *source,
                      const struct git_entry *entry)
{
    const char *key = entry->key, *value = entry->value;
    if (has_url_credential(key) || has_url_credential(value)) {
        if (git_key_in(key, carried) || git_key_in(key, rewrites))
            gap_add(curator->plan, GAP_GIT,
                    git_key_in(key, guarding_commands) ? GAP_SAFEGUARD : GAP_DOCTOR, NULL,
                    "git goes without %s, because a URL in it holds a credential",
                    without_credentials(key));
        return;
    }
    array_each (setting, file_settings) {
        if (!value || !git_key_in(key, setting->keys))
            continue;
        if (*value == '/' || *value == '~')
            put_file(curator, out, setting, key, git_setting_path(curator->plan, value, "/"),
                     !source->writable_root);
        else
            put(out, key, value);
        return;
    }
    if (git_key_in(key, rewrites)) {
        struct git_key parts = git_key_split(key);
        put(out, strf("url.%s.%s", over_https(curator, parts.subsection), parts.name), value);
    } else if (git_key_matches(key, "user.signingkey")) {
        if (curator->can_sign && (value = signing_key(curator->plan, value)))
            put(out, key, value);
    } else if (git_key_in(key, carried) || (curator->can_sign && git_key_in(key, signing))) {
        put(out, key, value);
        carry_programs(curator->plan, source, entry, !source->writable_root);
    }
}

/* Whether a conditional include holds in the workspace's repository, as it is at launch. */
static bool holds_here(const struct curator *curator, const struct git_source *source,
                       const char *key)
{
    const struct git_repos *repos = &curator->plan->git->repos;
    const char *condition = git_source_condition(source, key);
    const char *url = str_after(condition, "hasconfig:remote.*.url:");
    const char *branch = str_after(condition, "onbranch:");
    if (!repos->count)
        return false;
    if (branch) {
        const char *head = plan_read(curator->plan, path_join(repos->at[0].git_dir, "HEAD"));
        const char *name = head ? str_after(str_trim(head), "ref: refs/heads/") : NULL;
        return name &&
               git_pattern_matches(str_ends(branch, "/") ? strf("%s**", branch) : branch, name, 0);
    }
    vec_each (entry, &curator->effective->entries)
        if (url && entry->value && git_key_matches(entry->key, "remote.*.url") &&
            git_pattern_matches(url, entry->value, 0))
            return true;
    return str_after(condition, "gitdir") &&
           git_source_includes(curator->plan, source, key, repos->at[0].git_dir);
}

/* A conditional include stays one, for git to judge in each repository. */
static void put_source(struct curator *curator, struct output *out, const struct git_source *source)
{
    if (source->problem)
        plan_notice(curator->plan, "%s; the sandbox's git goes without the rest", source->problem);
    for (size_t i = 0; i < source->config.entries.count; i++) {
        const struct git_entry *entry = &source->config.entries.at[i];
        if (!source->included[i]) {
            put_entry(curator, out, source, entry);
            continue;
        }
        const char *condition = git_source_condition(source, entry->key);
        struct output *part = arena_alloc(sizeof *part);
        put_source(curator, condition ? part : out, source->included[i]);
        if (part->count && !has_url_credential(condition))
            vec_push(out,
                     {strf("includeif.%s.path", condition), add_part(curator, render(part, false)),
                      holds_here(curator, source, entry->key) ? part : NULL});
    }
}

/* Null if commits can be signed. */
static const char *signing_obstacle(const struct plan *plan, const struct git_config *effective)
{
    if (!str_eq(git_config_get(effective, "gpg.format"), "ssh"))
        return "gpg's keys stay outside; sign with an ssh key (gpg.format = ssh) and set "
               "ssh-agent = on";
    if (!env_get(&plan->env, "SSH_AUTH_SOCK"))
        return "the key stays outside; load it with ssh-add and set ssh-agent = on";
    if (!signing_key(plan, git_config_get(effective, "user.signingkey")))
        return "user.signingKey names no public key; point it at the .pub file";
    return NULL;
}

/* The path that git opens inside; null if the host's file is shown or hidden there. */
static const char *vacant_place(const struct plan *plan, const char *named)
{
    const char *path = path_clean(named), *personal = path_within(path, plan->host->home_given);
    if (personal)
        path = path_join(plan->home, personal);
    enum mount_kind around = plan_mount_at(plan, path)->kind;
    return around == MOUNT_SCRATCH || around == MOUNT_SEALED ? path : NULL;
}

/* A repository's own config may name the signing key's .pub file, so copy that file in. It gives
 * nothing away: the ssh agent lists the key anyway. */
static void show_key_file(struct plan *plan, const char *value)
{
    if (!str_ends(value, ".pub") || (*value != '/' && *value != '~'))
        return;
    const char *place = vacant_place(plan, git_setting_path(plan, value, "/"));
    if (place)
        plan_add_file(plan, place, str_after(signing_key(plan, value), "key::"), "git signing key");
}

static bool names_file(const struct git_entry *entry)
{
    array_each (setting, file_settings)
        if (git_key_in(entry->key, setting->keys))
            return entry->value && (*entry->value == '/' || *entry->value == '~');
    return false;
}

/* A workspace must not choose what the sandbox sees, so what its config names is not brought in.
 * But git skips a missing include in silence, and commits would get the wrong author. */
static void tell_hidden_files(struct plan *plan, const struct git_source *source,
                              const char *git_dir)
{
    for (size_t i = 0; i < source->config.entries.count; i++) {
        const struct git_entry *entry = &source->config.entries.at[i];
        const struct git_source *included = source->included[i];
        carry_programs(plan, source, entry, false);
        if (included ? !git_source_includes(plan, source, entry->key, git_dir) : !names_file(entry))
            continue;
        const char *path = included ? included->path : git_setting_path(plan, entry->value, "/");
        if (vacant_place(plan, path) && file_exists(AT_FDCWD, path))
            plan_notice(plan,
                        "git goes without a file that %s names (%s). If you put that there and the "
                        "file holds no secret, add to your configuration: allow-read = %s",
                        path_clean(source->path), entry->key, path_clean(path));
        else if (included)
            tell_hidden_files(plan, included, git_dir);
    }
}

/* Git silently skips a hook that is a dangling symlink. */
static void tell_hidden_hooks(struct plan *plan, const struct git_repo *repo)
{
    const char *folder = repo->hooks_path ? repo->hooks_path : path_join(repo->common_dir, "hooks");
    /* A folder elsewhere was checked with the setting that names it. */
    if (!plan_host_path(plan, folder) ||
        (repo->hooks_path && !links_writable_root(plan->links, folder)))
        return;
    struct strings hidden = plan_show_hooks(plan, folder, false, WHY);
    vec_each (path, &hidden)
        gap_add(plan, GAP_GIT, GAP_SAFEGUARD,
                gap_read_line(plan, links_resolve(plan->links, *path).path),
                "git goes without %s, a symlink to a file that is hidden inside", *path);
}

void git_plan_curated(struct plan *plan, const struct git_sources *user,
                      const struct git_config *effective, const struct strings *https_hosts)
{
    const char *obstacle = signing_obstacle(plan, effective);
    if (obstacle && plan->git->repos.count && git_config_true(effective, "commit.gpgsign"))
        plan_notice(plan, "commits made in the sandbox cannot be signed: %s", obstacle);
    if (!obstacle)
        show_key_file(plan, git_config_get(effective, "user.signingkey"));

    struct curator curator = {
        .plan = plan, .effective = effective, .https_hosts = https_hosts, .can_sign = !obstacle};
    struct output out = {0};
    require_filters(&out, effective);
    array_each (setting, file_settings)
        if (setting->fallback && !git_config_get(effective, setting->keys[0]))
            put_file(&curator, &out, setting, setting->keys[0],
                     user_config_file(plan, "git", setting->fallback), true);
    vec_each (source, user)
        put_source(&curator, &out, *source);
    vec_each (config, &plan->git->configs)
        tell_hidden_files(plan, *config, plan->git->repos.at[0].git_dir);
    if (plan->git->repos.count)
        tell_hidden_hooks(plan, plan->git->repos.at);
    vec_each (host, https_hosts) {
        struct strings spellings = ssh_spellings(*host);
        vec_each (spelling, &spellings)
            put(&out, strf("url.https://%s/.insteadof", *host), *spelling);
    }
    put_secrets(plan, &out);
    put(&out, "credential.helper",
        env_get(&plan->env, "LD_LIBRARY_PATH") ? "!LD_LIBRARY_PATH= " HELPER : HELPER);

    plan_add_file(plan, INSIDE_GITCONFIG, render(&out, false), WHY);
    /* libgit2, GitPython and dulwich ignore the variable, and some of them ignore includes. */
    const char *usual = path_join(plan->home, ".gitconfig");
    if (plan_mount_at(plan, usual)->kind == MOUNT_SCRATCH)
        plan_add(plan,
                 (struct mount){MOUNT_COPY, usual, .content = render(&out, true), .why = WHY});
    env_set(&plan->env, "GIT_CONFIG_GLOBAL", INSIDE_GITCONFIG);
    env_set(&plan->env, "GIT_CONFIG_SYSTEM", "/dev/null");
    /* A password prompt would land in the middle of the agent's interface and hang its tool. */
    if (plan->request.start_agent)
        env_set(&plan->env, "GIT_TERMINAL_PROMPT", "0");
}
