#include "sandbox/warden/git/refstore.h"

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "sandbox/warden/git/objects.h"
#include "sandbox/warden/git/stubs.h"
#include "sandbox/warden/git/swap.h"

#define KNOWN_REFS "known-refs"
#define FORMAT "--format=%(refname) %(objectname) %(symref)"

enum { KNOWN_MAX = 256 << 20 };

static bool is_root_ref(const char *name)
{
    return !strchr(name, '/');
}

bool ref_is_per_worktree(const char *name)
{
    return is_root_ref(name) || str_after(name, "refs/bisect/") ||
           str_after(name, "refs/rewritten/") || str_after(name, "refs/worktree/");
}

/* Lines of FORMAT. No ref's name holds a space. */
static void add_listed(const struct member *member, const char *text, struct refs *refs)
{
    struct strings lines = str_split(text, "\n");
    vec_each (line, &lines) {
        struct strings words = str_split(*line, " ");
        if (words.count >= 2 && (member->repo == member || ref_is_per_worktree(words.at[0])))
            vec_push(&refs->list, {words.at[0], words.count > 2 ? strf(SYMBOLIC "%s", words.at[2])
                                                                : words.at[1]});
    }
}

static const char *root_value(struct content file)
{
    const char *value = file.at ? str_trim(file.at) : "", *target = str_after(value, SYMBOLIC);
    return (target ? str_after(target, "refs/") && !strpbrk(target, " \n")
                   : git_is_object_id(value))
               ? value
               : NULL;
}

static int list_refs(struct member *member, struct side *side, struct refs *refs)
{
    bool reftable = side_has_reftable(side), linked = member->repo != member;
    const char *const *shared =
        LIST("for-each-ref", FORMAT, reftable ? "--include-root-refs" : NULL);
    const char *const *own =
        LIST("for-each-ref", FORMAT, "refs/bisect", "refs/rewritten", "refs/worktree");
    struct git_call call = {.args = linked && !reftable ? own : shared};
    if (call.args == shared || file_exists(AT_FDCWD, path_join(side->dir, "refs"))) {
        if (git_on_side(member, side, &call) < 0)
            return git_may_retry(&call) ? -1 : 1;
        refs->flawed = *call.errors;
        add_listed(member, buffer_text(&call.output), refs);
    }
    for (const char *const *name = root_refs; *name && !reftable; name++) {
        const char *value = root_value(file_get(side->dir, *name, ROOT_REF_MAX));
        if (value)
            vec_push(&refs->list, {*name, value});
    }
    /* A HEAD on a branch without commits is not listed. */
    struct git_call head = {.args = LIST("symbolic-ref", "--no-recurse", "-q", "HEAD")};
    if (reftable && !strstr(strf("\n%s", buffer_text(&call.output)), "\nHEAD ") &&
        git_on_side(member, side, &head) == 0)
        vec_push(&refs->list, {"HEAD", strf(SYMBOLIC "%s", str_trim(buffer_text(&head.output)))});
    return 0;
}

int refs_read(struct member *member, struct side *side, struct refs *refs)
{
    *refs = (struct refs){0};
    struct content known =
        side == &member->base ? file_get(side->dir, KNOWN_REFS, KNOWN_MAX) : (struct content){0};
    if (known.at)
        add_listed(member, known.at, refs);
    int result = known.at ? 0 : list_refs(member, side, refs);
    pairs_sort(&refs->list);
    return result;
}

int refs_remember(struct member *member, const struct refs *refs)
{
    struct buffer text = {0};
    vec_each (ref, &refs->list) {
        const char *target = ref->value ? str_after(ref->value, SYMBOLIC) : NULL;
        if (ref->value)
            buffer_addf(&text, "%s %s%s\n", ref->key, target ? "- " : "",
                        target ? target : ref->value);
    }
    return file_put(member->base.dir, KNOWN_REFS, text_content(buffer_text(&text)));
}

int refs_git(struct member *member, struct side *side, const struct strings *names,
             struct git_call *call)
{
    /* After a change to a reftable, git may lock any of its tables to merge them. */
    struct strings locks = strings_from(LIST(
        path_join(side->dir, "HEAD.lock"), path_join(side->common, "packed-refs.lock"),
        path_join(side->common, "packed-refs.new"), path_join(side->dir, "reftable/" EVERY_LOCK),
        path_join(side->common, "reftable/" EVERY_LOCK)));
    vec_each (name, names)
        vec_push(&locks,
                 strf("%s/%s.lock", ref_is_per_worktree(*name) ? side->dir : side->common, *name));
    call->status = EXIT_NOT_EXECUTABLE;
    if (locks_expect(member->carry, &locks) < 0)
        return -1;
    int result = git_on_side(member, side, call);
    locks_settle(member->carry, call->status > 128);
    return result;
}

struct batch {
    struct member *member;
    struct side *side;
    struct VEC(struct ref_update *) updates;
    const char *obstacle;
};

static const char *short_name(const char *value)
{
    const char *branch = str_after(value, SYMBOLIC "refs/heads/");
    return branch ? branch : value;
}

static bool is_rebasing(const struct member *member)
{
    return file_exists(AT_FDCWD, path_join(member->host.dir, "rebase-merge")) ||
           file_exists(AT_FDCWD, path_join(member->inside.dir, "rebase-merge"));
}

/* `git checkout -` reads the earlier branch from this wording. */
static const char *log_message(const struct batch *batch, const struct ref_update *first)
{
    if (str_eq(first->name, "HEAD") && first->old && !is_rebasing(batch->member) &&
        (!git_is_object_id(first->old) || !git_is_object_id(first->new)))
        return strf("checkout: moving from %s to %s", short_name(first->old),
                    short_name(first->new));
    return batch->side == &batch->member->host ? "claude-sandbox: from the sandbox"
                                               : "claude-sandbox: from the host";
}

static int write_some(void *context, size_t first, size_t count)
{
    struct batch *batch = context;
    struct ref_update **updates = batch->updates.at + first;
    const char *message = log_message(batch, updates[0]);
    const char *target = updates[0]->new ? str_after(updates[0]->new, SYMBOLIC) : NULL;
    const char *const *symbolic = LIST("symbolic-ref", "-m", message, updates[0]->name, target);
    const char *const *plain = LIST("update-ref", "-m", message, "--no-deref", "-z", "--stdin");
    struct git_call call = {.args = target ? symbolic : plain};
    struct strings names = {0};
    for (size_t i = 0; i < count; i++) {
        const struct ref_update *update = updates[i];
        const char *old = git_is_object_id(update->old) ? update->old : "";
        vec_push(&names, update->name);
        const char *verb = !update->new ? "delete" : !update->old ? "create" : "update";
        buffer_add_field(&call.input, strf("%s %s", verb, update->name));
        if (update->new)
            buffer_add_field(&call.input, update->new);
        if (update->old)
            buffer_add_field(&call.input, old);
    }
    bool done = refs_git(batch->member, batch->side, &names, &call) == 0;
    for (size_t i = 0; i < count; i++) {
        updates[i]->done = done;
        updates[i]->refusal = NULL;
    }
    if (!done && count == 1 && git_may_retry(&call))
        batch->obstacle = strf("%s", failure());
    else if (!done && count == 1)
        updates[0]->refusal = strf("%s", failure());
    return !done;
}

/* Git cannot check the old value of a symbolic ref, so a root ref's file is compared here. The
 * sandbox's stub has only a copy of that file, so the real one is replaced afterwards. */
static void write_alone(struct batch *batch, struct ref_update *update)
{
    struct side *side = batch->side;
    bool file = is_root_ref(update->name) && !side_has_reftable(side);
    struct content seen =
        file ? file_get(side->dir, update->name, ROOT_REF_MAX) : (struct content){0};
    batch->updates.count = 0;
    vec_push(&batch->updates, update);
    if (file && !str_eq(root_value(seen), update->old))
        batch->obstacle = strf("%s keeps changing", update->name);
    else
        write_some(batch, 0, 1);
    struct content wanted = text_content(update->new ? strf("%s\n", update->new) : NULL);
    if (update->done && file && side != &batch->member->host &&
        file_swap(batch->member->carry, side->dir, update->name, seen, wanted) < 0) {
        update->done = false;
        batch->obstacle = strf("%s", failure());
    }
}

static bool goes_alone(const struct ref_update *update)
{
    return is_root_ref(update->name) || (update->new && !git_is_object_id(update->new));
}

int refs_write(struct member *member, struct side *side, struct ref_updates *updates)
{
    struct batch batch = {.member = member, .side = side};
    vec_each (update, updates)
        if (!update->done && !goes_alone(update))
            vec_push(&batch.updates, update);
    (void)try_in_halves(write_some, &batch, batch.updates.count);
    vec_each (update, updates)
        if (!update->done && goes_alone(update))
            write_alone(&batch, update);
    return batch.obstacle ? fail("%s", batch.obstacle) : 0;
}
