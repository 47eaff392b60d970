/* The stash is a list, which git keeps as the reflog of refs/stash. */
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/git/edit.h"
#include "sandbox/warden/git/carry.h"
#include "sandbox/warden/git/objects.h"
#include "sandbox/warden/git/refstore.h"
#include "sandbox/warden/git/stubs.h"
#include "sandbox/warden/git/swap.h"

#define STASH "refs/stash"
#define KNOWN_STASHES "known-stashes"

enum { STASHES_MAX = 2000, KNOWN_MAX = 16 << 20 };

/* An entry is "ID MESSAGE", and the newest comes first. Returns 1 if git cannot read the list. */
static int read_stashes(struct member *repo, struct side *side, struct strings *entries)
{
    struct git_call call = {
        .args = LIST("log", "--walk-reflogs", "--format=%H %gs", "--ignore-missing", STASH, "--")};
    struct content known =
        side == &repo->base ? file_get(side->dir, KNOWN_STASHES, KNOWN_MAX) : (struct content){0};
    bool possible =
        side_has_reftable(side) || file_exists(AT_FDCWD, path_join(side->dir, GIT_STASH_LOG));
    if (!known.at && possible && git_on_side(repo, side, &call) < 0)
        return git_may_retry(&call) ? -1 : 1;
    *entries = known.at ? str_split(known.at, "\n") : git_output_lines(&call);
    if (entries->count <= STASHES_MAX)
        return 0;
    failure_set("there are more than %d", STASHES_MAX);
    return 1;
}

static const char *id_of(const char *entry)
{
    return str_slice(entry, strcspn(entry, " "));
}

static bool has_entry(const struct strings *entries, const char *entry)
{
    size_t length = strcspn(entry, " ");
    vec_each (other, entries)
        if (!strncmp(*other, entry, length))
            return true;
    return false;
}

static int change(struct member *repo, struct side *side, const char *const *args)
{
    struct strings names = strings_from(LIST(STASH, "logs/" STASH));
    return refs_git(repo, side, &names, &(struct git_call){.args = args});
}

static int write_stashes(struct member *repo, struct side *side, const struct strings *present,
                         const struct strings *wanted)
{
    size_t left = present->count;
    /* Stashes are dropped by their position, so the list must still be the one that was read. */
    struct strings now;
    if (git_values_eq(*present, *wanted))
        return 0;
    if (read_stashes(repo, side, &now) || !git_values_eq(now, *present))
        return fail("its stashes keep changing");
    for (size_t i = present->count; i--;) {
        if (has_entry(wanted, present->at[i]))
            continue;
        const char *const *last = LIST("update-ref", "-d", STASH, id_of(present->at[i]));
        const char *const *one =
            LIST("reflog", "delete", "--updateref", "--rewrite", strf(STASH "@{%zu}", i));
        if (change(repo, side, --left ? one : last) < 0)
            return -1;
    }
    for (size_t i = wanted->count; i--;) {
        const char *entry = wanted->at[i], *message = str_trim(entry + strlen(id_of(entry)));
        if (!has_entry(present, entry) &&
            change(repo, side,
                   LIST("update-ref", "--create-reflog", "-m", *message ? message : "stash", STASH,
                        id_of(entry))) < 0)
            return -1;
    }
    return 0;
}

static int remember(struct member *repo, const struct strings *entries)
{
    return file_put(repo->base.dir, KNOWN_STASHES,
                    text_content(strf("%s\n", strings_join(entries, "\n"))));
}

int stash_carry(struct member *repo)
{
    struct strings host, inside, base, ids = {0}, refused, merged = {0};
    struct tips dropped = {0};
    if (read_stashes(repo, &repo->base, &base) || read_stashes(repo, &repo->host, &host))
        return -1;
    int unreadable = read_stashes(repo, &repo->inside, &inside);
    if (unreadable > 0)
        note_refusal(repo, ".", "its stashes", strf("git cannot read them (%s)", failure()));
    if (unreadable || host.count + inside.count + base.count == 0)
        return unreadable < 0 ? -1 : 0;

    vec_each (entry, &inside)
        if (!has_entry(&base, *entry) && !has_entry(&host, *entry))
            vec_push(&ids, id_of(*entry));
    if (objects_carry(repo, &ids, &refused) < 0)
        return -1;
    struct strings agreed = {0};
    vec_each (entry, &inside) {
        bool whole = !strings_search(&refused, id_of(*entry));
        if (whole)
            vec_push(&agreed, *entry);
        else
            note_refusal(repo, ".", strf("the stash %s", *entry), "the host's git refuses it");
        if (whole && strings_has(&ids, id_of(*entry)))
            vec_push(&merged, *entry);
    }
    vec_each (entry, &host) {
        if (has_entry(&base, *entry) && !has_entry(&inside, *entry))
            vec_push(&dropped, {id_of(*entry), "a stash, dropped in the sandbox"});
        else
            vec_push(&merged, *entry);
    }
    if (dropped.count && !member_is_quiet(repo))
        return fail("its stashes keep changing");
    if (tips_keep(repo, &dropped) < 0 || write_stashes(repo, &repo->host, &host, &merged) < 0 ||
        remember(repo, &agreed) < 0)
        return -1;
    if (repo->carry->last || refused.count)
        return 0;
    return write_stashes(repo, &repo->inside, &inside, &merged) < 0 ? -1 : remember(repo, &merged);
}
