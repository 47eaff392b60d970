/* Branches, tags, HEAD and the other refs of a repository and its worktrees. */
#include "policy/base/path.h"
#include "sandbox/warden/git/carry.h"
#include "sandbox/warden/git/objects.h"
#include "sandbox/warden/git/refstore.h"
#include "sandbox/warden/git/stubs.h"

enum { SPARE_NAMES_MAX = 1000 };

/* Never refs/replace, which changes what every other ref shows. jj keeps its commits by refs/jj. */
static const char *const *const carried_refs = LIST(
    "refs/heads/*", "refs/tags/*", "refs/remotes/*", "refs/notes/*", "refs/jj/*", "refs/pull/*",
    "refs/bisect/*", "refs/rewritten/*", "refs/worktree/*", "refs/original/*", "refs/prefetch/*");

enum step { SET, MOVE_HEAD, DELETE, STEPS };

struct sides {
    struct member *member;
    struct refs host, inside, base;
    struct ref_updates out[STEPS], in[STEPS];
    struct refs agreed; /* refs on which both sides agree without an update */
};
struct sides_list VEC(struct sides);

static bool is_branch(const char *name)
{
    return str_after(name, "refs/heads/") != NULL;
}

static bool may_carry(const char *name, const char *value)
{
    const char *target = value ? str_after(value, SYMBOLIC) : NULL;
    if (str_eq(name, "HEAD"))
        return value && (!target || is_branch(target));
    if (target)
        return str_after(name, "refs/remotes/") && str_ends(name, "/HEAD") &&
               path_within(target, path_parent(name));
    return str_matches_any(name, carried_refs, 0) || str_among(name, root_refs);
}

/* A null side asks the private objects. The sandbox can forge those, so use that only where a wrong
 * answer loses nothing. */
static bool is_ancestor_on(struct member *repo, struct side *side, const char *older,
                           const char *newer)
{
    struct git_call call = {.args = LIST("merge-base", "--is-ancestor", older, newer)};
    return git_is_object_id(older) && git_is_object_id(newer) &&
           (side ? git_on_side(repo, side, &call) : git_on_objects(repo, true, &call)) == 0;
}

static bool is_ancestor(struct member *repo, const char *older, const char *newer)
{
    return is_ancestor_on(repo, NULL, older, newer);
}

static void add_update(struct sides *sides, bool outward, const char *name, const char *old,
                       const char *new)
{
    enum step step = !new ? DELETE : str_eq(name, "HEAD") ? MOVE_HEAD : SET;
    vec_push(outward ? &sides->out[step] : &sides->in[step], {name, old, .new = new});
}

/* Both sides moved a ref: the host's value stays, and the run's gets a branch NAME-sandbox. That
 * branch is reused if the run has only added to it, as when a carry is repeated. */
static void set_aside(struct sides *sides, const char *name, const char *value)
{
    struct member *member = sides->member;
    const char *own = is_branch(name) ? name : strf("refs/heads/%s", path_name(name));
    for (int number = 1; number <= SPARE_NAMES_MAX; number++) {
        const char *spare =
            number > 1 ? strf("%s-sandbox-%d", own, number) : strf("%s-sandbox", own);
        const char *taken = pairs_get(&sides->host.list, spare);
        if (taken ? !is_ancestor(member->repo, taken, value)
                  : pairs_get(&sides->inside.list, spare) != NULL)
            continue;
        if (!str_eq(taken, value))
            add_update(sides, true, spare, taken, value);
        note_news(member->carry, member_file(member, "."), spare,
                  strf("both sides moved %s. The host's stays, and the run's is on the branch %s",
                       is_branch(name) ? str_after(name, "refs/heads/") : name,
                       str_after(spare, "refs/heads/")));
        return;
    }
}

static void compare_ref(struct sides *sides, const char *name)
{
    struct member *member = sides->member, *repo = member->repo;
    const char *host = pairs_get(&sides->host.list, name),
               *inside = pairs_get(&sides->inside.list, name),
               *base = pairs_get(&sides->base.list, name);
    if (str_eq(host, inside)) {
        vec_push(&sides->agreed.list, {name, host});
        return;
    }
    bool ours = !str_eq(inside, base), theirs = !str_eq(host, base);
    bool allowed = may_carry(name, inside) && (member->active || !ref_is_per_worktree(name));
    if (ours && !allowed && !theirs) {
        if (inside && strchr(name, '/'))
            note_refusal(member, ".", name, "it is not a branch, tag or note");
        return;
    }
    /* A fast-forward: the run already has what the host added. */
    if (ours && theirs && allowed && (!base || is_ancestor(repo, base, host)) &&
        is_ancestor(repo, host, inside))
        theirs = false;
    if (!theirs) {
        add_update(sides, true, name, host, inside);
        return;
    }
    bool has_work =
        is_branch(name) || str_after(name, "refs/tags/") || str_after(name, "refs/notes/");
    if (ours && has_work && git_is_object_id(inside) && !is_ancestor(repo, inside, host))
        set_aside(sides, name, inside);
    add_update(sides, false, name, inside, host);
}

static void compare_refs(struct sides *sides)
{
    struct strings names = {0};
    const struct refs *all[] = {&sides->host, &sides->inside, &sides->base};
    array_each (refs, all)
        vec_each (ref, &(*refs)->list)
            vec_push(&names, ref->key);
    names = strings_distinct(names);
    vec_each (name, &names)
        if (!str_eq(*name, "refs/stash") && !str_eq(*name, KEPT_REF))
            compare_ref(sides, *name);
}

/* An update whose objects the host refuses is dropped. */
static int carry_objects(struct member *repo, struct sides_list *all)
{
    struct strings ids = {0}, refused;
    vec_each (sides, all)
        array_each (updates, sides->out)
            vec_each (update, updates)
                if (git_is_object_id(update->new))
                    vec_push(&ids, update->new);
    if (objects_carry(repo, &ids, &refused) < 0)
        return -1;
    const char *reason = strf("the host's git refuses it (%s)", failure());
    vec_each (sides, all) {
        array_each (updates, sides->out) {
            struct ref_updates whole = {0};
            vec_each (update, updates) {
                if (strings_search(&refused, update->new))
                    note_refusal(sides->member, ".", update->name, reason);
                else
                    vec_push(&whole, *update);
            }
            *updates = whole;
        }
    }
    return 0;
}

/* Whether the old value may be the only way to reach some commits. HEAD's are in the host's reflog,
 * and a remote-tracking ref's are on the remote. */
static bool holds_history(const struct ref_update *update)
{
    if (!git_is_object_id(update->old) || str_after(update->name, "refs/jj/"))
        return false;
    return str_eq(update->name, "MERGE_AUTOSTASH") ||
           (!ref_is_per_worktree(update->name) &&
            (!update->new || !str_after(update->name, "refs/remotes/")));
}

/* Keeps the commits of each ref that is about to be deleted or rewound. */
static int keep_old_tips(struct member *repo, const struct sides_list *all)
{
    struct tips tips = {0};
    vec_each (sides, all) {
        vec_each (update, &sides->out[DELETE])
            if (holds_history(update))
                vec_push(&tips, {update->old, strf("%s: deleted in the sandbox", update->name)});
        vec_each (update, &sides->out[SET])
            if (holds_history(update) &&
                !(is_branch(update->name) &&
                  is_ancestor_on(repo, &repo->host, update->old, update->new)))
                vec_push(&tips, {update->old, strf("%s: rewound in the sandbox", update->name)});
    }
    return tips_keep(repo, &tips);
}

static const char *head_after(const struct sides *sides)
{
    const struct ref_updates *moved = &sides->out[MOVE_HEAD];
    return moved->count ? moved->at->new : pairs_get(&sides->host.list, "HEAD");
}

/* `git branch` deletes no branch that is checked out, so the refs were probably removed by hand.
 * The sandbox gets them all back. */
static void undo_manual_deletions(struct sides_list *all)
{
    struct sides *shared = all->at;
    struct ref_updates *deleted = &shared->out[DELETE];
    const char *used = NULL;
    vec_each (update, deleted)
        vec_each (sides, all)
            used =
                str_eq(head_after(sides), strf(SYMBOLIC "%s", update->name)) ? update->name : used;
    if (!used)
        return;
    vec_each (update, deleted)
        add_update(shared, false, update->name, NULL, update->old);
    notes_add(shared->member->carry,
              (struct note){member_file(shared->member, "."), .lasting = true,
                            .reason = "it is checked out",
                            .text = strf("deleting %s%s", used,
                                         deleted->count > 1 ? ", and other refs with it" : "")});
    deleted->count = 0;
}

/* A branch that moved without its index would show as a staged reversal of the new commits. */
static void hold_back_checkouts(struct sides_list *all)
{
    vec_each (sides, all) {
        const char *head = pairs_get(&sides->host.list, "HEAD");
        struct ref_updates *updates = &all->at->out[SET], others = {0};
        if (!sides->member->index_behind)
            continue;
        sides->out[MOVE_HEAD].count = 0;
        vec_each (update, updates)
            if (!str_eq(head, strf(SYMBOLIC "%s", update->name)))
                vec_push(&others, *update);
        *updates = others;
        all->at->out[DELETE].count = 0;
    }
}

/* Refs that were listed while the sandbox's git was at work may lack one. So a deletion, or a HEAD
 * on an unlisted branch, counts only if the sandbox has changed nothing during this carry. */
static bool needs_quiet(const struct sides_list *all)
{
    vec_each (sides, all) {
        const char *head = head_after(sides), *branch = head ? str_after(head, SYMBOLIC) : NULL;
        if (sides->out[DELETE].count || (branch && !pairs_get(&all->at->inside.list, branch) &&
                                         !str_eq(head, pairs_get(&sides->host.list, "HEAD"))))
            return true;
    }
    return false;
}

static int remember(struct sides *sides)
{
    struct refs changes = sides->agreed, base = {0};
    for (enum step step = SET; step < STEPS; step++) {
        vec_each (update, &sides->in[step]) {
            if (update->done)
                vec_push(&changes.list, {update->name, update->new});
            if (update->refusal)
                note_news(sides->member->carry, member_file(sides->member, "."), update->name,
                          strf("the sandbox did not get the host's %s: %s", update->name,
                               update->refusal));
        }
        vec_each (update, &sides->out[step]) {
            /* A NAME-sandbox branch stays out of the base, so that the next carry brings it in. */
            if (update->done && str_eq(update->new, pairs_get(&sides->inside.list, update->name)))
                vec_push(&changes.list, {update->name, update->new});
            if (update->refusal)
                note_refusal(sides->member, ".", update->name, update->refusal);
        }
    }
    pairs_sort(&changes.list);
    vec_each (ref, &changes.list)
        vec_push(&base.list, *ref);
    vec_each (ref, &sides->base.list)
        if (!pairs_find(&changes.list, ref->key))
            vec_push(&base.list, *ref);
    return refs_remember(sides->member, &base);
}

/* HEAD does not follow the sandbox's onto a branch that the host did not get. */
static bool head_may_move(const struct sides *shared, const struct ref_updates *head)
{
    const char *branch = head->count ? str_after(head->at->new, SYMBOLIC) : NULL;
    bool exists = !branch || !pairs_get(&shared->inside.list, branch) ||
                  pairs_get(&shared->host.list, branch);
    vec_each (update, &shared->out[SET])
        exists = exists || (update->done && str_eq(update->name, branch));
    return exists;
}

/* Deletions come after HEAD has moved, so that HEAD is never on a missing branch. The other steps
 * are then repeated, since a branch topic/one can be made only once topic is gone. */
static int write_side(struct sides_list *all, bool outward)
{
    static const enum step steps[] = {SET, MOVE_HEAD, DELETE, SET, MOVE_HEAD};
    int result = 0;
    array_each (step, steps) {
        vec_each (sides, all) {
            struct ref_updates *updates = outward ? sides->out : sides->in;
            struct side *side = outward ? &sides->member->host : &sides->member->inside;
            if ((step <= steps + DELETE || updates[DELETE].count) &&
                (!outward || *step != MOVE_HEAD || head_may_move(all->at, &updates[MOVE_HEAD])))
                result |= refs_write(sides->member, side, &updates[*step]);
        }
    }
    return result;
}

static int read_sides(struct member *member, struct sides_list *all)
{
    struct sides sides = {.member = member};
    if (refs_read(member, &member->base, &sides.base) ||
        refs_read(member, &member->host, &sides.host))
        return -1;
    int unreadable = refs_read(member, &member->inside, &sides.inside);
    if (unreadable < 0)
        return -1;
    if (unreadable) {
        note_refusal(member, ".", "its refs", strf("git cannot read them (%s)", failure()));
        sides.inside = sides.base;
    }
    compare_refs(&sides);
    if (sides.inside.flawed)
        sides.out[DELETE].count = 0;
    if (sides.host.flawed)
        sides.in[DELETE].count = 0;
    vec_push(all, sides);
    return 0;
}

int refs_carry(struct member *repo)
{
    struct sides_list all = {0};
    vec_each (member, &repo->carry->members)
        if ((*member)->repo == repo && (*member)->present &&
            (*member == repo || (*member)->files_changed || (*member)->index_behind) &&
            read_sides(*member, &all) < 0)
            return -1;
    if (!all.count)
        return 0;
    /* Only a deletion depends on where the other worktrees stand. */
    vec_each (member, &repo->carry->members)
        if (all.at->out[DELETE].count && (*member)->repo == repo && *member != repo &&
            !(*member)->files_changed && !(*member)->index_behind && read_sides(*member, &all) < 0)
            return -1;
    hold_back_checkouts(&all);
    if (needs_quiet(&all) && !member_is_quiet(repo))
        return fail("its refs keep changing");
    vec_each (ref, &all.at->host.list)
        if (git_is_object_id(ref->value) &&
            (is_branch(ref->key) || str_after(ref->key, "refs/remotes/")))
            vec_push(&repo->host_tips, ref->value);
    if (carry_objects(repo, &all) < 0)
        return -1;
    undo_manual_deletions(&all);
    if (keep_old_tips(repo, &all) < 0)
        return -1;
    if (all.at->in[SET].count && !repo->carry->last)
        lfs_link_inward(repo);
    int result = write_side(&all, true);
    if (result == 0 && !repo->carry->last)
        result = write_side(&all, false);
    const char *cause = strf("%s", failure());
    vec_each (sides, &all)
        if (remember(sides) < 0)
            return -1;
    return result < 0 ? fail("%s", cause) : 0;
}
