/* The index, path by path. The host gets names, modes and ids through `update-index`, never the
 * sandbox's file times or flags, which could hide a change from `git status`. */
#include "policy/git/index.h"

#include <stdio.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/git/layout.h"
#include "sandbox/warden/git/carry.h"
#include "sandbox/warden/git/index_trim.h"
#include "sandbox/warden/git/objects.h"
#include "sandbox/warden/git/stubs.h"
#include "sandbox/warden/git/swap.h"

#define NEXT_BASE "next-index"

enum { INDEX_MAX = 200 << 20, INTENT_TO_ADD = 1 << 29, PATHS_NAMED_MAX = 100 };

static const char *const empty_blobs[] = {
    "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391",
    "473a0f4c3be8a93681a267e3b1e9a7dcda1185436fe141f7749120a303721813",
};

/* A path's records from `ls-files -z --stage -t`: "TAG MODE ID STAGE\tPATH\0" for each stage. */
struct entry {
    const char *path, *records;
    size_t size; /* 0 if the path is not in the index */
};
struct change {
    struct entry before, after;
};
struct changes VEC(struct change);

struct work {
    struct member *member;
    const char *folder; /* scratch space for the copies that git reads */
    struct three_files files;
    struct git_config settings;
    struct strings hidden; /* the paths that the key `hide` hides */
};

static struct strings records_of(struct entry entry)
{
    return buffer_fields(&(struct buffer){(char *)entry.records, entry.size, 0});
}

static struct entry next_entry(const struct buffer *listing, size_t *at)
{
    struct entry entry = {.records = listing->at + *at};
    for (; *at < listing->count; *at = (size_t)(entry.records - listing->at) + entry.size) {
        const char *record = listing->at + *at, *tab = strchr(record, '\t');
        if (!tab || (entry.path && !str_eq(entry.path, tab + 1)))
            break;
        entry.path = tab + 1;
        entry.size += strlen(record) + 1;
    }
    return entry;
}

static bool entry_eq(struct entry a, struct entry b)
{
    return a.size == b.size && (!a.size || !memcmp(a.records, b.records, a.size));
}

static struct changes differences(const struct buffer *before, const struct buffer *after)
{
    struct changes changes = {0};
    size_t old_at = 0, new_at = 0;
    struct entry old = next_entry(before, &old_at), new = next_entry(after, &new_at);
    while (old.path || new.path) {
        int order = !old.path ? 1 : !new.path ? -1 : strcmp(old.path, new.path);
        struct change change = {order <= 0 ? old : (struct entry){.path = new.path},
                                .after = order >= 0 ? new : (struct entry){.path = old.path}};
        if (!entry_eq(change.before, change.after))
            vec_push(&changes, change);
        old = order <= 0 ? next_entry(before, &old_at) : old;
        new = order >= 0 ? next_entry(after, &new_at) : new;
    }
    return changes;
}

static int by_path(const void *path, const void *change)
{
    return strcmp(path, ((const struct change *)change)->after.path);
}

static struct change *change_at(const struct changes *changes, const char *path)
{
    return vec_search(changes, path, by_path);
}

static struct git_call on_index(const struct work *work, const char *name, const char *const *args)
{
    struct git_call call = {.args = args};
    env_set(&call.env, "GIT_INDEX_FILE", path_join(work->folder, name));
    return call;
}

static const char *id_in(const char *record)
{
    const char *id = record + strlen("H 100644 ");
    return str_slice(id, strcspn(id, " "));
}

static bool is_empty_file(struct entry entry)
{
    array_each (id, empty_blobs)
        if (str_after(entry.records + strlen("H 100644 "), *id))
            return true;
    return false;
}

/* Gives the tag N to each path from `git add -N`, which is otherwise listed as an empty file. */
static int mark_intents(struct work *work, struct buffer *listing)
{
    struct strings args = strings_from(LIST("ls-files", "-z", "--debug", "--"));
    struct changes empty = {0};
    size_t at = 0, fixed = args.count;
    for (struct entry entry; (entry = next_entry(listing, &at)).path;) {
        if (is_empty_file(entry)) {
            vec_push(&empty, {.after = entry});
            vec_push(&args, entry.path);
        }
    }
    if (empty.count > PATHS_NAMED_MAX)
        args.at[fixed] = NULL;
    struct git_call call = on_index(work, "listed", args.at);
    if (empty.count && git_on_objects(work->member->repo, true, &call) < 0)
        return -1;
    /* "PATH\0", then lines of which the last ends in the flags. */
    for (const char *path = call.output.at;
         path && path + strlen(path) < call.output.at + call.output.count;) {
        const char *flags = strstr(path + strlen(path) + 1, "\tflags: ");
        const struct change *found = flags ? change_at(&empty, path) : NULL;
        if (found && strtoul(flags + strlen("\tflags: "), NULL, 16) & INTENT_TO_ADD)
            listing->at[found->after.records - listing->at] = 'N';
        path = flags && strchr(flags, '\n') ? strchr(flags, '\n') + 1 : NULL;
    }
    return 0;
}

/* Lists an index's entries. Returns 1 if git cannot read it. */
static int list(struct work *work, struct content file, struct buffer *listing)
{
    struct git_call call = on_index(work, "listed", LIST("ls-files", "-z", "--stage", "-t"));
    if (file_put(work->folder, "listed", file) < 0)
        return -1;
    if (git_on_objects(work->member->repo, true, &call) < 0)
        return git_may_retry(&call) ? -1 : 1;
    *listing = call.output;
    /* An index of version 2 has no room for that flag. */
    return file.size > 7 && file.at[7] > 2 ? mark_intents(work, listing) : 0;
}

/* Finds the paths that differ. Returns 1 if git cannot read the second index. */
static int compare(struct work *work, struct content before, struct content after,
                   struct changes *changes)
{
    struct buffer old, new;
    *changes = (struct changes){0};
    if (content_eq(before, after) || !index_trim(&before, &after, git_hash_size(&work->settings)))
        return 0;
    int result = list(work, before, &old) ? -1 : list(work, after, &new);
    if (result == 0)
        *changes = differences(&old, &new);
    return result;
}

static bool has_mode(struct entry entry, const char *mode)
{
    struct strings records = records_of(entry);
    vec_each (record, &records)
        if (str_after(*record + 2, mode))
            return true;
    return false;
}

/* H is plain, M unmerged, S skip-worktree and N yet to be added. */
static bool has_tag(struct entry entry, char tag)
{
    return entry.size && *entry.records == tag;
}

/* Why the host does not get a change, or null. */
static const char *judge(struct work *work, const struct change *change, bool sparse)
{
    struct member *member = work->member;
    if (!change->after.size)
        return NULL;
    if (!git_path_is_safe(change->after.path))
        return "that path leaves the work tree";
    /* The host's `git commit -a` would store the real content, where the next run reads it. */
    if (!change->before.size &&
        path_within_any(path_join(member->tree, change->after.path), &work->hidden))
        return "that path is hidden";
    struct strings records = records_of(change->after);
    vec_each (record, &records)
        if (!str_among(str_slice(*record + 2, 6), LIST("100644", "100755", "120000", "160000")))
            return "git writes no such mode";
    if (has_tag(change->after, 'S') && !has_tag(change->before, 'S') && !sparse)
        return "skip-worktree would hide its changes from you";
    if (has_mode(change->after, "160000") && !has_mode(change->before, "160000"))
        return submodule_obstacle(member->carry, path_join(member->tree, change->after.path));
    return NULL;
}

static int host_git(struct work *work, const char *const *args, struct buffer input)
{
    struct git_call call = on_index(work, "merged", args);
    call.input = input;
    return git_on_side(work->member, &work->member->host, &call);
}

/* New entries have no file times, and some git commands take that for a changed file. */
static void refresh(struct work *work, const struct buffer *paths, size_t count)
{
    if (count > PATHS_NAMED_MAX ||
        host_git(work, LIST("add", "--refresh", "--pathspec-file-nul", "--pathspec-from-file=-"),
                 *paths) < 0)
        (void)host_git(work,
                       LIST("update-index", "-q", "--unmerged", "--ignore-missing",
                            "--ignore-submodules", "--refresh"),
                       (struct buffer){0});
}

/* Applies the changes to a copy of an index. */
static int apply(struct work *work, struct content index, const struct changes *changes,
                 struct content *result)
{
    struct buffer entries = {0}, skipped = {0}, intents = {0}, files = {0};
    size_t file_count = 0;
    vec_each (change, changes) {
        struct entry after = change->after, known = after.size ? after : change->before;
        bool merging = has_tag(after, 'M') || has_tag(change->before, 'M');
        if (!after.size || merging || has_tag(after, 'N') || has_tag(change->before, 'N'))
            buffer_add_field(&entries,
                             strf("0 %0*d\t%s", (int)strlen(id_in(known.records)), 0, after.path));
        struct strings records = records_of(after);
        vec_each (record, &records)
            if (!has_tag(after, 'N'))
                buffer_add_field(&entries, *record + 2);
        if (has_tag(change->after, 'N') || has_tag(after, 'S'))
            buffer_add_field(has_tag(change->after, 'N') ? &intents : &skipped, after.path);
        else if (has_tag(after, 'H') && !has_mode(after, "160000") && ++file_count)
            buffer_add_field(&files, after.path);
    }
    if (file_put(work->folder, "merged", index) < 0 ||
        host_git(work, LIST("update-index", "-z", "--index-info"), entries) < 0 ||
        (skipped.count &&
         host_git(work, LIST("update-index", "-z", "--skip-worktree", "--stdin"), skipped) < 0))
        return -1;
    if (intents.count)
        (void)host_git(work,
                       LIST("add", "-N", "-f", "--pathspec-file-nul", "--pathspec-from-file=-"),
                       intents);
    if (file_count)
        refresh(work, &files, file_count);
    *result = file_get(work->folder, "merged", INDEX_MAX);
    result->status.st_mode &= ~(mode_t)0111;
    return 0;
}

/* `git add -N` reads the work tree, where the sandbox may have put a repository meanwhile. */
static int check_intents(struct work *work, const struct changes *accepted, struct content merged)
{
    struct changes made;
    bool any = false;
    vec_each (change, accepted)
        any = any || has_tag(change->after, 'N');
    if (!any)
        return 0;
    if (compare(work, work->files.host, merged, &made))
        return -1;
    vec_each (change, &made) {
        const struct change *meant = change_at(accepted, change->after.path);
        if (has_mode(change->after, "160000") && !(meant && entry_eq(meant->after, change->after)))
            return fail("the work tree keeps changing");
    }
    return 0;
}

/* Splits the sandbox's changes into those that the host gets and those that stay inside. Where the
 * host has changed the same path, the host's wins. */
static int sort_changes(struct work *work, const struct changes *ours, const struct changes *theirs,
                        struct changes *accepted, struct changes *left)
{
    struct member *member = work->member;
    bool sparse = git_config_true(&work->settings, "core.sparsecheckout");
    struct changes valid = {0};
    struct strings ids = {0}, refused;
    vec_each (change, ours) {
        const struct change *other = change_at(theirs, change->after.path);
        if (other && !entry_eq(other->after, change->after))
            notes_add(member->carry, (struct note){member_file(member, "index"), .lasting = true,
                                                   .text = strf("%.300s", change->after.path),
                                                   .reason = "the host staged that path too"});
        if (other)
            continue;
        const char *refusal = judge(work, change, sparse);
        if (refusal)
            note_refusal(member, "index", change->after.path, refusal);
        vec_push(refusal ? left : &valid, *change);
        struct strings records = records_of(change->after);
        vec_each (record, &records)
            if (!refusal && !str_after(*record + 2, "160000") && !has_tag(change->after, 'S'))
                vec_push(&ids, id_in(*record));
    }
    if (objects_carry(member->repo, &ids, &refused) < 0)
        return -1;
    vec_each (change, &valid) {
        bool whole = true;
        struct strings records = records_of(change->after);
        vec_each (record, &records)
            whole = whole && !strings_search(&refused, id_in(*record));
        if (!whole)
            note_refusal(member, "index", change->after.path, "its content is missing or broken");
        vec_push(whole ? accepted : left, *change);
    }
    return 0;
}

/* The shared halves of split indexes are named by their hash, so one folder can hold them all. */
static int copy_shared(const char *from, const char *to)
{
    struct strings names;
    if (list_folder(AT_FDCWD, from, &names) == 0)
        vec_each (name, &names)
            if (str_after(*name, "sharedindex.") && !file_exists(AT_FDCWD, path_join(to, *name)) &&
                file_put(to, *name, file_get(from, *name, INDEX_MAX)) < 0)
                return -1;
    return 0;
}

static int give_base(struct work *work, const char *name, struct content index)
{
    const char *base = work->member->base.dir;
    return copy_shared(work->folder, base) < 0 ? -1 : file_put(base, name, index);
}

static int advance_base(const struct member *member)
{
    const char *base = member->base.dir;
    return rename(path_join(base, NEXT_BASE), path_join(base, "index")) < 0
               ? fail_errno("cannot write in %s", base)
               : 0;
}

/* NEXT_BASE is written first. After a kill it shows that the host's new index came from the warden.
 * Otherwise that would count as the user's change, and win against the sandbox's later ones. */
static int give_host(struct work *work, struct content wanted, struct content agreed)
{
    struct member *member = work->member;
    if (give_base(work, NEXT_BASE, agreed) < 0 ||
        file_swap(member->carry, member->host.dir, "index", work->files.host, wanted) < 0)
        return -1;
    return advance_base(member);
}

static int resume_after_kill(const struct member *member)
{
    struct content next = file_get(member->base.dir, NEXT_BASE, INDEX_MAX);
    if (next.at && content_eq(next, file_get(member->host.dir, "index", INDEX_MAX)))
        return advance_base(member);
    return file_put(member->base.dir, NEXT_BASE, (struct content){0});
}

static int give_inside(struct work *work, struct content wanted, struct content agreed)
{
    struct member *member = work->member;
    if (copy_shared(member->host.dir, member->inside.dir) < 0 ||
        file_swap(member->carry, member->inside.dir, "index", work->files.inside, wanted) < 0)
        return -1;
    return file_put(member->base.dir, "index", agreed);
}

static int merge(struct work *work)
{
    struct member *member = work->member;
    struct three_files *files = &work->files;
    struct changes ours, theirs, accepted = {0}, left = {0};
    member->index_behind = true;
    const char *sides[] = {member->host.dir, member->base.dir, member->inside.dir};
    array_each (side, sides)
        if (copy_shared(*side, work->folder) < 0)
            return -1;
    int unreadable = compare(work, files->base, files->inside, &ours);
    if (unreadable > 0)
        note_refusal(member, "index", "any change", strf("git cannot read it (%s)", failure()));
    member->index_behind = unreadable <= 0;
    if (unreadable)
        return unreadable < 0 ? -1 : 0;
    struct content merged = files->host, own;
    if (compare(work, files->base, files->host, &theirs) ||
        sort_changes(work, &ours, &theirs, &accepted, &left) < 0)
        return -1;
    member->index_pending = left.count > 0;
    /* Until the sandbox has the host's changes too, what it had is what both agree on. */
    struct content *agreed = theirs.count ? &files->inside : &merged;
    if (accepted.count &&
        (apply(work, files->host, &accepted, &merged) < 0 ||
         check_intents(work, &accepted, merged) < 0 || give_host(work, merged, *agreed) < 0))
        return -1;
    member->index_behind = false;
    if (!theirs.count)
        return accepted.count || content_eq(merged, files->base) ? 0
                                                                 : give_base(work, "index", merged);
    if (member->carry->last)
        return 0;
    own = merged;
    return left.count && apply(work, merged, &left, &own) < 0 ? -1 : give_inside(work, own, merged);
}

int index_carry(struct member *member)
{
    if (!member->tree)
        return 0;
    if (resume_after_kill(member) < 0)
        return -1;
    struct work work = {member, scratch_folder(), files_get(member, "index", INDEX_MAX),
                        member_settings(member), json_strings(member->carry->job, "hidden")};
    struct three_files *files = &work.files;
    int result = 0;
    /* After the files were read: the sandbox's may have changed since this carry began. */
    member->inside_index_changed |=
        git_index_stamp(member->inside.dir) != member->inside_stamp.index;
    if (content_unreadable(files->host))
        note_refusal(member, "index", "any change", "the host's index is over 200 MB");
    else if (content_unreadable(files->inside))
        note_refusal(member, "index", "any change", "it is not a regular file, or is over 200 MB");
    else if (member->inside_index_changed && files->inside.at &&
             !content_eq(files->inside, files->base))
        result = merge(&work);
    /* The sandbox has nothing new, so no git is needed: an editor's `git status` gets here. */
    else if (!member->carry->last && !content_eq(files->host, files->base))
        result = copy_shared(member->host.dir, member->base.dir) < 0
                     ? -1
                     : give_inside(&work, files->host, files->host);
    (void)remove_tree(AT_FDCWD, work.folder);
    return result;
}
