/* Puts back the branches, tags, HEAD, dropped stashes and index of one repository. */
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "sandbox/warden/git/objects.h"
#include "sandbox/warden/snapshot/compare.h"
#include "sandbox/warden/snapshot/diff.h"
#include "sandbox/warden/snapshot/repository.h"
#include "sandbox/warden/snapshot/rollback.h"

#define REASON "claude-sandbox rollback"

struct three {
    struct rollback *rollback;
    const struct repository *first, *last, *now;
};

static int change(const struct three *three, const char *const *args, struct buffer input)
{
    struct git_call call = repository_call(three->now, args);
    call.input = input;
    if (three->rollback->dry_run)
        return 0;
    return rollback_begin(three->rollback) < 0 ? -1 : git_run(&call);
}

/* The keys that the run changed, and that are not back as they were. */
static struct strings to_put_back(const struct pairs *first, const struct pairs *last,
                                  const struct pairs *now)
{
    struct strings by_run = pairs_differing(first, last), keys = {0};
    vec_each (key, &by_run)
        if (!str_eq(pairs_get(first, *key), pairs_get(now, *key)))
            vec_push(&keys, *key);
    return keys;
}

static const char *head_of(const struct repository *repo)
{
    return pairs_get(&repo->refs, "HEAD");
}

static bool head_moved_since(const struct three *three)
{
    const char *head = head_of(three->now);
    return !str_eq(head, head_of(three->first)) && !str_eq(head, head_of(three->last));
}

/* In any of the recorded work trees that share the branch. */
static bool was_checked_out_since(const struct three *three, const char *ref)
{
    const struct rollback *it = three->rollback;
    for (size_t i = 0; i < it->now.repositories.count && i < it->last.repositories.count; i++) {
        const struct three tree = {three->rollback, &it->first.repositories.at[i],
                                   &it->last.repositories.at[i], &it->now.repositories.at[i]};
        if (str_eq(tree.now->common_dir, three->now->common_dir) &&
            str_eq(head_of(tree.now), ref) && head_moved_since(&tree))
            return true;
    }
    return false;
}

/* If another worktree has the branch checked out, the user probably moved it there, not the run. */
static int check_not_in_use_elsewhere(const struct three *three, const char *ref)
{
    const char *line = repository_ask(
        three->now, LIST("for-each-ref", "--format=%(refname) %(worktreepath)", ref));
    const char *tree = line ? str_after(line, strf("%s ", ref)) : NULL;
    if (!tree || !*tree)
        return line ? 0 : -1;
    /* HEAD may have been put back already. */
    const struct snapshot *const moments[] = {&three->rollback->first, &three->rollback->now};
    array_each (moment, moments)
        vec_each (repo, &(*moment)->repositories)
            if (str_eq(pairs_get(&repo->refs, "HEAD"), ref) &&
                str_eq(repo->common_dir, three->now->common_dir))
                return 0;
    return fail("it is checked out in %s", tree);
}

/* Keeps a tip in the reflog of KEPT_REF, as tips_keep does, so that the rollback can be undone. */
static int keep_tip(const struct three *three, const char *ref, const char *tip)
{
    if (!tip || strchr(tip, '/') || three->rollback->dry_run)
        return 0;
    const char *empty = repository_ask(three->now, LIST("hash-object", "-w", "-ttree", "--stdin"));
    if (!empty)
        return -1;
    struct buffer moves = {0};
    buffer_addf(&moves, "start\nupdate " KEPT_REF " %s\ncommit\n", tip);
    buffer_addf(&moves, "start\nupdate " KEPT_REF " %s\ncommit\n", empty);
    return change(three,
                  LIST("update-ref", "--create-reflog", "-m", strf(REASON ": %s", ref), "--stdin"),
                  moves);
}

static int move_ref(const struct three *three, const char *ref, const char *wanted)
{
    const char *present = pairs_get(&three->now->refs, ref);
    const struct buffer none = {0};
    bool head = str_eq(ref, "HEAD");
    if (!str_eq(present, pairs_get(&three->last->refs, ref)))
        return fail("it was moved after the run");
    if (was_checked_out_since(three, ref))
        return fail("it was checked out after the run");
    if (head && three->now->commit && !str_eq(three->now->commit, three->last->commit))
        return fail("its branch was moved after the run");
    if ((!head && check_not_in_use_elsewhere(three, ref) < 0) || keep_tip(three, ref, present) < 0)
        return -1;
    if (!wanted)
        return change(three, LIST("update-ref", "--no-deref", "-d", ref, present), none);
    if (strchr(wanted, '/'))
        return change(three, LIST("symbolic-ref", "-m", REASON, ref, wanted), none);
    const char *expected = head ? NULL : present ? present : "";
    return change(three, LIST("update-ref", "--no-deref", "-m", REASON, ref, wanted, expected),
                  none);
}

/* Deletions go first, since the branch a/b keeps the branch a from being made. */
static void restore_refs(const struct three *three)
{
    struct rollback *rollback = three->rollback;
    struct strings refs = to_put_back(&three->first->refs, &three->last->refs, &three->now->refs);
    for (int deleting = 1; deleting >= 0; deleting--)
        vec_each (ref, &refs) {
            const char *wanted = pairs_get(&three->first->refs, *ref);
            if (deleting != !wanted)
                continue;
            const char *name = diff_ref_name(rollback->store, three->now, *ref);
            int result = move_ref(three, *ref, wanted);
            rollback_report(rollback, result, wanted ? "restore" : "remove",
                            wanted && result == 0 ? strf("%s to %s", name, diff_ref_value(wanted))
                                                  : name);
        }
}

/* Only the dropped ones: a stash that the run added does no harm. */
static void restore_stashes(const struct three *three)
{
    vec_each (stash, &three->first->stashes) {
        if (pairs_get(&three->last->stashes, stash->key) ||
            pairs_get(&three->now->stashes, stash->key))
            continue;
        const char *message = *stash->value ? stash->value : REASON;
        rollback_report(
            three->rollback,
            change(three,
                   LIST("update-ref", "--create-reflog", "-m", message, "refs/stash", stash->key),
                   (struct buffer){0}),
            "restore",
            diff_ref_name(three->rollback->store, three->now, strf("the stash '%s'", message)));
    }
}

/* A blob that was only staged may have been pruned from the repository since. */
static int return_blobs(const struct three *three, const struct strings *names)
{
    struct git_call check = repository_call(three->now, LIST("cat-file", "--batch-check"));
    git_input_lines(&check, "", names->at, names->count);
    if (git_run(&check) < 0)
        return -1;
    struct strings answers = git_output_lines(&check);
    vec_each (answer, &answers) {
        ARENA_SCOPE;
        const char *name = str_slice(*answer, strcspn(*answer, " "));
        struct oid copy;
        struct buffer bytes;
        if (!str_ends(*answer, " missing"))
            continue;
        /* In a partial clone, committed blobs are missing by design. */
        if (oid_parse(pairs_get(&three->first->copies, name), &copy) &&
            (object_read(&three->rollback->store->objects, "blob", copy, &bytes) < 0 ||
             change(three, LIST("hash-object", "-w", "--no-filters", "--stdin"), bytes) < 0))
            return -1;
    }
    return 0;
}

/* The paths that need the skip-worktree bit, which writing an entry drops: those that have it, and
 * in a sparse checkout those that come back to the index without a file. */
static int list_sparse(const struct three *three, const struct strings *paths,
                       const struct pairs *wanted, const struct pairs *present,
                       struct buffer *lines)
{
    struct git_call list = repository_call(three->now, LIST("ls-files", "-t", "-z"));
    if (git_run(&list) < 0)
        return -1;
    struct strings entries = buffer_fields(&list.output);
    struct pairs sparse = {0};
    vec_each (entry, &entries)
        if (str_after(*entry, "S "))
            vec_push(&sparse, {*entry + 2, ""});
    pairs_sort(&sparse);
    vec_each (path, paths) {
        const char *entry = pairs_get(wanted, *path);
        if (sparse.count && entry && str_ends(entry, " 0") &&
            (pairs_get(present, *path)
                 ? pairs_get(&sparse, *path) != NULL
                 : !file_exists(AT_FDCWD, path_join(three->now->work_tree, *path))))
            buffer_add_field(lines, *path);
    }
    return 0;
}

/* As `update-index --index-info` reads it: each path is removed, then its stages are added. */
static int write_entries(const struct three *three, const struct strings *paths,
                         const struct pairs *wanted, const struct pairs *present)
{
    struct buffer removals = {0}, additions = {0}, sparse = {0};
    struct strings blobs = {0};
    vec_each (path, paths) {
        const char *old = pairs_get(present, *path), *new = pairs_get(wanted, *path);
        if (old)
            buffer_add_field(&removals, strf("0 %s\t%s", str_split(old, " ").at[1], *path));
        struct strings stages = str_split(new ? new : "", ",");
        vec_each (stage, &stages) {
            buffer_add_field(&additions, strf("%s\t%s", *stage, *path));
            vec_push(&blobs, str_split(*stage, " ").at[1]);
        }
    }
    buffer_add(&removals, additions.at, additions.count);
    if (return_blobs(three, &blobs) < 0 ||
        list_sparse(three, paths, wanted, present, &sparse) < 0 ||
        change(three, LIST("update-index", "-z", "--index-info"), removals) < 0)
        return -1;
    return sparse.count
               ? change(three, LIST("update-index", "--skip-worktree", "-z", "--stdin"), sparse)
               : 0;
}

static void restore_index(const struct three *three)
{
    struct rollback *rollback = three->rollback;
    const char *name = diff_ref_name(rollback->store, three->now, "the index");
    struct pairs first, last, now;
    if (str_eq(three->first->commit, three->last->commit) &&
        !pairs_differing(&three->first->staged, &three->last->staged).count)
        return;
    if (!rollback->paths->count && head_moved_since(three)) {
        rollback_report(
            rollback,
            fail("HEAD was moved after the run, to %s", diff_ref_value(head_of(three->now))),
            "restore", name);
        return;
    }
    if (repository_index(three->first, &first) < 0 || repository_index(three->last, &last) < 0 ||
        repository_index(three->now, &now) < 0) {
        rollback_report(rollback, -1, "restore", name);
        return;
    }
    struct strings candidates = to_put_back(&first, &last, &now), paths = {0};
    vec_each (path, &candidates) {
        const char *shown =
            path_within(path_join(three->now->work_tree, *path), rollback->store->workspace);
        if (rollback->paths->count && !(shown && path_selected(shown, rollback->paths)))
            continue;
        const char *skipped = shown ? pairs_get(&rollback->last.skipped, shown) : NULL;
        if (str_eq(pairs_get(&last, *path), pairs_get(&now, *path)) &&
            !(skipped && str_after(skipped, SKIPPED_LATE)))
            vec_push(&paths, *path);
        else
            rollback_report(rollback, fail("it was staged after the run"), "restore",
                            strf("%s in %s", *path, name));
    }
    if (paths.count)
        rollback_report(
            rollback, write_entries(three, &paths, &first, &now), "restore",
            strf("%zu %s in %s", paths.count, paths.count > 1 ? "entries" : "entry", name));
}

void rollback_repository(struct rollback *rollback, const struct repository *first,
                         const struct repository *last, const struct repository *now)
{
    const struct three three = {rollback, first, last, now};
    const char *error = first->error ? first->error : last->error ? last->error : now->error;
    if (error) {
        rollback_report(rollback, fail("%s", error), "restore",
                        diff_ref_name(rollback->store, now, "the branches and the index"));
        return;
    }
    restore_index(&three);
    if (rollback->paths->count)
        return;
    restore_refs(&three);
    restore_stashes(&three);
    if (now->operation && str_eq(now->operation, last->operation) && !first->operation)
        rollback_report(rollback,
                        fail("the run began it; end it with `git %s --quit`", now->operation), "",
                        diff_ref_name(rollback->store, now, strf("the %s", now->operation)));
}
