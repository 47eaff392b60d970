#include "policy/git/risk.h"

#include <ctype.h>
#include <limits.h>
#include <unistd.h>

#include "policy/git/config.h"

#define WORD "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."

static bool made_of(const char *text, const char *allowed)
{
    return !text[strspn(text, allowed)];
}

/* No control character: a newline has been used to smuggle lines into helpers' protocols. */
static bool is_text(const char *value)
{
    if (!value)
        return false;
    for (const char *c = value; *c; c++)
        if (iscntrl((unsigned char)*c))
            return false;
    return strlen(value) <= 4096;
}

/* Never passed to a program, so it may span lines. */
static bool is_prose(const char *value)
{
    return value != NULL;
}

/* A boolean, a number or one of a few keywords. */
static bool is_word(const char *value)
{
    return !value || (made_of(value, WORD) && (*value != '-' || isdigit((unsigned char)value[1])));
}

/* A ref, a refspec or a remote's name: it cannot be taken for an option. */
static bool is_name(const char *value)
{
    return is_text(value) && *value && *value != '-' && !strchr(value, ' ');
}

/* A submodule's name may hold spaces and slashes. Git uses it as a path below .git/modules. */
static bool is_module_name(const char *name)
{
    return is_text(name) && *name && *name != '-' && !strstr(strf("/%s/", name), "/../");
}

static bool is_local(const char *url)
{
    if (!is_text(url) || !*url || *url == '-')
        return false;
    return str_after(url, "file://") || url[strcspn(url, ":/")] != ':';
}

/* Shell characters in a user or host would reach an ssh ProxyCommand. */
static bool is_authority(const char *text)
{
    const char *user_end = strrchr(text, '@');
    return *text && *text != '-' && made_of(text, WORD "@:[]+~") &&
           (!user_end || (user_end[1] && user_end[1] != '-')) && !strstr(text, "[-");
}

/* Over http the user is often a mail address, with its @ spelled %40. */
static const char *without_encoded_at(const char *authority)
{
    char *text = strf("%s", authority);
    const char *user_end = strrchr(text, '@');
    for (char *at = text; user_end && (at = strstr(at, "%40")) && at < user_end;)
        *at = '_';
    return text;
}

bool git_url_is_network(const char *url)
{
    if (!is_name(url) || strcasestr(url, "%0a") || strcasestr(url, "%0d"))
        return false;
    static const char *const schemes[] = {"https://", "http://", "ssh://", "git://", "git+ssh://"};
    array_each (scheme, schemes) {
        const char *rest = str_after(url, *scheme);
        const char *authority = rest ? str_slice(rest, strcspn(rest, "/")) : NULL;
        if (authority)
            return is_authority(str_after(url, "http") ? without_encoded_at(authority) : authority);
    }
    /* host:path. Two colons, or another scheme, name a helper program. */
    size_t host = strcspn(url, ":/");
    return url[host] == ':' && url[host + 1] != ':' && url[host + 1] != '-' &&
           !str_after(url + host, "://") && is_authority(str_slice(url, host));
}

/* The URL from its host name on; null unless git would use ssh for it. */
static const char *ssh_host(const char *url)
{
    if (!git_url_is_network(url))
        return NULL;
    const char *rest = url + strcspn(url, ":");
    if (str_after(rest, "://") && !str_after(url, "ssh:") && !str_after(url, "git+ssh:"))
        return NULL;
    const char *host = str_after(rest, "://") ? rest + strlen("://") : url;
    const char *user_end = memrchr(host, '@', strcspn(host, host == url ? ":" : "/"));
    host = user_end ? user_end + 1 : host;
    return host + (*host == '[');
}

bool git_url_is_own_ssh(const char *url)
{
    const char *host = ssh_host(url);
    if (!host)
        return false;
    char own[HOST_NAME_MAX + 1] = {0};
    gethostname(own, sizeof own - 1);
    const char *label = str_slice(host, strcspn(host, ".:/]"));
    /* The empty label is that of ::1. */
    const char *const labels[] = {"localhost",
                                  "ip6-localhost",
                                  "ip6-loopback",
                                  "127",
                                  "0",
                                  "",
                                  str_slice(own, strcspn(own, "."))};
    array_each (one, labels)
        if (!strcasecmp(label, *one))
            return true;
    return false;
}

static bool is_remote(const char *value)
{
    return git_url_is_network(value) || (is_name(value) && !strchr(value, ':'));
}

/* The other modes send the user's next push to another branch, or publish every branch. */
static bool pushes_own_branch(const char *value)
{
    return str_eq(value, "simple") || str_eq(value, "current") || str_eq(value, "nothing");
}

/* A refspec that wrote elsewhere could move the user's branches, or make a replace ref. */
static bool fetches_into_remotes(const char *value)
{
    const char *colon = is_name(value) ? strrchr(value, ':') : NULL;
    return is_name(value) && (!colon || str_after(colon, ":refs/remotes/"));
}

/* As in a mirror or a bare clone. */
static bool fetches_alike(const char *value)
{
    return str_eq(value, "+refs/*:refs/*") ||
           (is_name(value) && (strstr(value, ":refs/heads/") || strstr(value, ":refs/tags/") ||
                               strstr(value, ":refs/notes/")));
}

static bool is_on(const char *value)
{
    return str_eq(value, "true");
}

static bool is_off(const char *value)
{
    return str_eq(value, "false");
}

/* What `git lfs install --local` writes. */
static bool is_lfs_filter(const char *value)
{
    return str_among(value, LIST("git-lfs clean -- %f", "git-lfs smudge -- %f",
                                 "git-lfs smudge --skip -- %f", "git-lfs filter-process",
                                 "git-lfs filter-process --skip"));
}

/* The first row with the key and a fitting value decides. */
static const struct {
    enum git_risk risk;
    bool (*fits)(const char *value);
    const char *const *keys;
} rules[] = {
    {GIT_HARMLESS, git_url_is_network, LIST("remote.*.url", "remote.*.pushurl", "submodule.*.url")},
    {GIT_HARMLESS, is_remote,
     LIST("branch.*.remote", "branch.*.pushremote", "remote.pushdefault",
          "checkout.defaultremote")},
    {GIT_HARMLESS, is_name,
     LIST("remote.*.gh-resolved", "remote.*.glab-resolved*", "branch.*.merge",
          "branch.*.gh-merge-base", "branch.*.vscode-merge-base", "submodule.*.branch",
          "submodule.active", "init.defaultbranch")},
    {GIT_HARMLESS, is_text,
     LIST("user.name", "user.email", "author.name", "author.email", "committer.name",
          "committer.email")},
    {GIT_HARMLESS, pushes_own_branch, LIST("push.default")},
    {GIT_HARMLESS, fetches_into_remotes, LIST("remote.*.fetch")},
    /* Where the filter is missing, git then refuses its files rather than store them unfiltered. */
    {GIT_HARMLESS, is_on, LIST("filter.*.required")},
    /* For sparse checkouts. */
    {GIT_HARMLESS, is_on, LIST("extensions.worktreeconfig")},
    {GIT_HARMLESS, is_prose, LIST("branch.*.description")},
    {GIT_HARMLESS, is_word,
     LIST("branch.*.rebase", "branch.autosetupmerge", "branch.autosetuprebase", "remote.*.prune",
          "remote.*.skipfetchall", "submodule.*.active", "submodule.*.ignore",
          "submodule.*.shallow", "core.autocrlf", "core.eol", "core.safecrlf", "core.filemode",
          "core.quotepath", "core.abbrev", "core.logallrefupdates", "core.untrackedcache",
          "core.sparsecheckout", "core.sparsecheckoutcone", "index.sparse", "pull.rebase",
          "pull.ff", "push.autosetupremote", "push.followtags", "fetch.prune", "merge.ff",
          "merge.conflictstyle", "rebase.autostash", "rebase.autosquash", "rebase.updaterefs",
          "rerere.enabled", "rerere.autoupdate", "diff.algorithm", "diff.renames", "color.ui",
          "advice.*", "gc.auto", "lfs.repositoryformatversion", "lfs.*.access", "lfs.*.locksverify",
          "core.longpaths", "core.preloadindex", "core.commitgraph", "core.compression",
          "commit.verbose", "fetch.parallel", "fetch.writecommitgraph", "http.postbuffer",
          "http.version", "log.date", "log.decorate", "log.follow", "status.short", "status.branch",
          "diff.colormoved", "diff.context", "diff.renamelimit", "merge.renamelimit",
          "pack.threads", "user.useconfigonly")},
    {GIT_LAYOUT, is_lfs_filter, LIST("filter.*.clean", "filter.*.smudge", "filter.*.process")},
    {GIT_LAYOUT, is_local, LIST("remote.*.url", "remote.*.pushurl", "submodule.*.url")},
    {GIT_LAYOUT, is_text, LIST("core.worktree", "remote.*.partialclonefilter")},
    {GIT_LAYOUT, is_name, LIST("remote.*.push")},
    {GIT_LAYOUT, fetches_alike, LIST("remote.*.fetch")},
    {GIT_LAYOUT, is_off, LIST("core.fsmonitor")},
    {GIT_LAYOUT, is_word,
     LIST("core.repositoryformatversion", "core.bare", "core.symlinks", "core.ignorecase",
          "core.precomposeunicode", "core.sharedrepository", "extensions.objectformat",
          "extensions.refstorage", "extensions.worktreeconfig", "extensions.relativeworktrees",
          "remote.*.promisor", "remote.*.mirror", "submodule.*.update", "push.default",
          "commit.gpgsign", "tag.gpgsign", "receive.denynonfastforwards", "maintenance.auto",
          "submodule.recurse", "filter.*.required")},
};

static bool is_tag_option(const char *key, const char *value)
{
    return git_key_matches(key, "remote.*.tagopt") &&
           (str_eq(value, "--no-tags") || str_eq(value, "--tags"));
}

enum git_risk git_setting_risk(const char *key, const char *value)
{
    struct git_key parts = git_key_split(key);
    bool (*fits)(const char *) = git_key_matches(key, "submodule.*.*") ? is_module_name : is_name;
    if (!isalpha((unsigned char)*parts.name) || !made_of(parts.name, WORD) ||
        strchr(parts.name, '_') || (parts.subsection && !fits(parts.subsection)))
        return GIT_UNSAFE;
    if (is_tag_option(key, value))
        return GIT_HARMLESS;
    array_each (rule, rules)
        if (git_key_in(key, rule->keys) && rule->fits(value))
            return rule->risk;
    return GIT_UNSAFE;
}

bool git_key_concerns_remote(const char *key)
{
    return git_key_in(key, LIST("remote.*", "remote.*.*", "branch.*.*", "submodule.*.url"));
}
