/* config and config.worktree, key by key (policy/git/merge.h). */
#include "policy/git/merge.h"
#include "sandbox/warden/git/carry.h"
#include "sandbox/warden/git/swap.h"

static struct git_text text_of(struct content file)
{
    return (struct git_text){file.at ? file.at : "", file.size};
}

static struct content content_of(struct git_text text)
{
    return (struct content){text.at ? text.at : "", .size = text.size};
}

/* The warden cannot see that path. It asks the launcher, which starts it again with the answer. */
static bool trusts_path(const char *path, const void *context)
{
    struct member *member = (struct member *)context;
    const cJSON *answers = cJSON_GetObjectItemCaseSensitive(member->carry->job, "answers");
    const cJSON *known = cJSON_GetObjectItemCaseSensitive(answers, path);
    if (!known && answers) {
        carry_answer(CARRY_QUESTION, path);
        member->carry->asked = true;
    }
    return cJSON_IsTrue(known);
}

static void note_filter(struct carry *carry, const char *path, const struct git_change *change)
{
    const char *filter = git_key_split(change->key).subsection, *text = NULL;
    struct strings on_host = json_strings(carry->job, "filters");
    if (!change->after.count)
        text = strf("the sandbox switched the filter '%.80s' off, so what it committed may be "
                    "unfiltered or plaintext; check before you push",
                    filter);
    else if (!change->before.count && !strings_has(&on_host, filter))
        text = strf("the filter '%.80s' was set up only in the sandbox. The host and the next run "
                    "lack it, and would commit its files unfiltered: as plaintext, if it encrypts "
                    "them. Set it up on the host before you commit",
                    filter);
    if (text)
        notes_add(carry, (struct note){path, .text = text});
}

static void note_change(struct carry *carry, const char *path, const struct git_change *change)
{
    const char *text = git_change_text(change), *reason = change->refusal;
    if (reason)
        notes_add(carry, (struct note){path, NULL, text, reason, .lasting = change->overruled});
    /* An earlier note means that the URL was removed, and is now added again. */
    else if (git_change_redirects(change) || notes_have(carry, path, change->key))
        note_news(carry, path, change->key,
                  strf("the sandbox changed where a remote leads: %s", text));
    if (reason && git_key_in(change->key, LIST("filter.*.clean", "filter.*.process")))
        note_filter(carry, path, change);
}

static int carry_file(struct member *member, const char *name)
{
    struct carry *carry = member->carry;
    struct three_files files = files_get(member, name, GIT_CONFIG_MAX);
    bool host_readable = !content_unreadable(files.host);
    bool host_changed = host_readable && !content_eq(files.host, files.base);
    if (!host_changed && content_eq(files.inside, files.base))
        return 0;
    struct git_merge merge = {text_of(files.base),
                              text_of(files.inside),
                              text_of(files.host),
                              .per_worktree = !str_eq(name, "config"),
                              .pushes_upstream = json_is_true(carry->job, "pushes_upstream"),
                              .trusts_path = trusts_path,
                              .context = member};
    const char *problem = !host_readable ? "the host's config is a symlink, or over 1 MB"
                          : content_unreadable(files.inside)
                              ? "it is not a regular file, or is over 1 MB"
                          : git_merge(&merge) < 0 ? strf("%s", failure())
                                                  : NULL;
    if (problem) {
        note_refusal(member, name, "any change", problem);
        return 0;
    }
    if (carry->asked)
        return 0;
    if (!git_text_eq(merge.new_host, merge.host) &&
        file_swap(carry, member->host.dir, name, files.host, content_of(merge.new_host)) < 0)
        return -1;
    vec_each (change, &merge.changes)
        note_change(carry, member_file(member, name), change);
    if (host_changed && !carry->last && !git_text_eq(merge.new_copy, merge.copy) &&
        file_swap(carry, member->inside.dir, name, files.inside, content_of(merge.new_copy)) < 0)
        return -1;
    if (host_changed && carry->last)
        return 0;
    return file_put(member->base.dir, name,
                    files.host.at || merge.new_host.size ? content_of(merge.new_host) : files.host);
}

int config_carry(struct member *member)
{
    if (member->repo == member && carry_file(member, "config") < 0)
        return -1;
    return member->active ? carry_file(member, "config.worktree") : 0;
}
