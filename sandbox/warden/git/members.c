/* The worktrees and submodules in a git folder. One that the sandbox added is made afresh on the
 * host, empty, and is then filled by the ordinary carry. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/git/index.h"
#include "policy/git/layout.h"
#include "sandbox/git/mirror.h"
#include "sandbox/warden/git/carry.h"
#include "sandbox/warden/git/objects.h"
#include "sandbox/warden/git/refstore.h"
#include "sandbox/warden/git/stubs.h"
#include "sandbox/warden/git/swap.h"
#include "sandbox/warden/review/disarm.h"

/* A new member's HEAD file until its refs are carried. A reftable's never changes. */
#define NO_BRANCH_YET "ref: refs/heads/claude-sandbox-unborn\n"
#define REFTABLE_HEAD "ref: refs/heads/.invalid\n"

enum { MEMBERS_MAX = 4000, NAME_SIZE_MAX = 1024 };

int member_copy_inward(struct carry *carry, const char *name)
{
    AUTO_CLOSE int host = open_exact(AT_FDCWD, carry->host, O_PATH, 0);
    AUTO_CLOSE int base = open_exact(AT_FDCWD, path_join(carry->folder, PRIVATE_BASE), O_PATH, 0);
    AUTO_CLOSE int inside =
        open_exact(AT_FDCWD, path_join(carry->copy.folder, PRIVATE_INSIDE), O_PATH, 0);
    if (host < 0 || base < 0 || inside < 0)
        return -1;
    return mirror_member(&(struct mirror){&carry->copy, host, base, inside, .alone = true}, name);
}

static bool exists(const struct side *side)
{
    return file_exists(AT_FDCWD, path_join(side->dir, "HEAD"));
}

/* The path in a .git or gitdir file, unresolved: a symlink in it fails when it is opened. */
static const char *pointer(const char *folder, const char *name, const char *prefix,
                           const char *from)
{
    struct content file = file_get(folder, name, PATH_MAX);
    const char *target = git_pointer_target(file.at, file.size, prefix);
    return target && !strchr(target, '\n') ? path_clean(path_join(from, target)) : NULL;
}

/* Whether the sandbox can write the folder, and its .git file leads to this member. */
static bool is_own_tree(const struct member *member, const char *tree)
{
    return tree && carry_writable(member->carry, tree) && git_path_is_safe(tree + 1) &&
           !path_within(tree, member->carry->copy.path) &&
           str_eq(pointer(tree, ".git", "gitdir: ", tree), member_file(member, "."));
}

static const char *named_tree(const struct member *member, const struct side *side)
{
    const char *own = member_file(member, ".");
    if (member->repo != member) {
        const char *file = pointer(side->dir, "gitdir", "", own);
        return file && str_eq(path_name(file), ".git") ? path_parent(file) : NULL;
    }
    struct git_config config = content_config(file_get(side->dir, "config", GIT_CONFIG_MAX));
    const char *named = git_config_get(&config, "core.worktree");
    return named ? path_clean(path_join(own, named)) : NULL;
}

static const char *relative_path(const char *from, const char *to)
{
    struct buffer path = {0};
    for (; !path_within(to, from); from = path_parent(from))
        buffer_addf(&path, "../");
    return strf("%s%s", buffer_text(&path), path_within(to, from));
}

static int make_folders_in(const char *folder, const char *const *names)
{
    for (; *names; names++) {
        AUTO_CLOSE int fd = make_folders(AT_FDCWD, path_join(folder, *names), 0777);
        if (fd < 0)
            return -1;
    }
    return 0;
}

/* HEAD comes last: a folder with one counts as a member. */
static int make_empty(const struct member *member, const char *folder, const char *tree)
{
    bool linked = member->repo != member, reftable = linked && side_has_reftable(&member->host);
    if (linked) {
        if (file_put(folder, "gitdir", text_content(strf("%s/.git\n", tree))) < 0 ||
            file_put(folder, "commondir", text_content("../..\n")) < 0 ||
            (reftable && (make_folders_in(folder, LIST("refs")) < 0 ||
                          file_put(folder, "reftable/tables.list", text_content("")) < 0)))
            return -1;
    } else {
        struct git_config settings =
            content_config(file_get(member->inside.dir, "config", GIT_CONFIG_MAX));
        const char *config = strf(
            "%s[core]\n\tbare = false\n%s", format_settings(&settings, false),
            tree ? git_entry_line("core.worktree", relative_path(member_file(member, "."), tree))
                 : "");
        if (make_folders_in(folder, LIST("objects/pack", "refs/heads", "refs/tags")) < 0 ||
            file_put(folder, "config", text_content(config)) < 0)
            return -1;
    }
    return file_put(folder, "HEAD", text_content(reftable ? REFTABLE_HEAD : NO_BRANCH_YET));
}

/* A submodule cloned from a local repository may borrow that one's objects. It gets copies, which
 * then reach the host like any others. */
static int borrow_from_host(const struct member *member)
{
    const char *name = "objects/info/alternates";
    struct strings lines = content_lines(file_get(member->inside.dir, name, PATH_MAX));
    struct strings folders = json_strings(member->carry->job, "folders");
    const char *store = lines.count == 1 ? str_after(lines.at[0], INSIDE_HOST_GIT) : NULL;
    if (store && path_within_any(store, &folders) && !strstr(store, "..") &&
        dissociate(path_join(member->inside.dir, name)) < 0)
        return -1;
    return file_put(member->inside.dir, name,
                    text_content(mirror_alternates(&member->carry->copy, member->name)));
}

/* Makes a new member on the host, with one rename. Its base comes second, so that after a kill in
 * between the member still counts as new. */
static int add_outward(struct member *member, const char *tree)
{
    struct carry *carry = member->carry;
    const char *draft =
        strf("%s/claude-sandbox-%s-member.tmp", carry->host, path_name(carry->folder));
    if (!exists(&member->host)) {
        AUTO_CLOSE int parent = make_folders(AT_FDCWD, path_parent(member->host.dir), 0777);
        if (parent < 0 || remove_tree(AT_FDCWD, draft) < 0 || make_empty(member, draft, tree) < 0)
            return -1;
        if (renameat(AT_FDCWD, draft, parent, path_name(member->host.dir)) < 0) {
            failure_set_errno("cannot create %s", member->name);
            (void)remove_tree(AT_FDCWD, draft);
            return -1;
        }
    }
    if (member->repo == member && borrow_from_host(member) < 0)
        return -1;
    return make_empty(member, member->base.dir, tree);
}

static bool is_plain_name(const char *name)
{
    for (const char *at = name; *at; at++)
        if ((unsigned char)*at < ' ')
            return false;
    return strlen(name) < NAME_SIZE_MAX && git_path_is_safe(name);
}

/* A new member must not lie among another git folder's files on the host, nor replace a folder. */
static bool name_is_free(const struct member *member, const char *tree)
{
    if (exists(&member->host))
        return member->repo == member || str_eq(named_tree(member, &member->host), tree);
    for (const char *above = path_parent(member->name); !str_eq(above, ".");
         above = path_parent(above)) {
        const char *rest = path_within(member->name, above);
        if (file_exists(AT_FDCWD, strf("%s/%s/HEAD", member->carry->host, above)) &&
            git_file_kind(str_slice(rest, strcspn(rest, "/"))) != GIT_FILE_MEMBERS)
            return false;
    }
    return rmdir(member->host.dir) == 0 || errno == ENOENT;
}

/* 1 if the member is to be carried, 0 if it stays inside. */
static int adopt(struct member *member)
{
    const char *tree = named_tree(member, &member->inside);
    bool linked = member->repo != member;
    /* A new submodule waits for the last carry. A worktree in a scratch folder is never carried. */
    bool is_repository = is_folder(path_join(member->inside.dir, "objects"));
    if (linked ? !is_own_tree(member, tree) : !member->carry->last || !is_repository)
        return 0;
    if (!is_plain_name(member->name) || !name_is_free(member, tree)) {
        note_refusal(member, ".", "a new worktree or submodule", "its name is taken or unusual");
        return 0;
    }
    return add_outward(member, is_own_tree(member, tree) ? tree : NULL) < 0 ? -1 : 1;
}

static bool tree_is_gone(const struct member *member, const char *tree)
{
    return tree &&
           (carry_writable(member->carry, tree) ||
            strings_has(&member->carry->copy.prunable, member->name)) &&
           !file_exists(AT_FDCWD, path_join(tree, ".git"));
}

/* Removes a worktree on the host, but only once its folder is gone, and never with submodules. */
static int remove_outward(struct member *member)
{
    struct refs refs;
    if (!tree_is_gone(member, named_tree(member, &member->host)) ||
        file_exists(AT_FDCWD, path_join(member->host.dir, "locked")) ||
        file_exists(AT_FDCWD, path_join(member->host.dir, "modules")))
        return member_copy_inward(member->carry, member->name) < 0 ? -1 : 1;
    if (refs_read(member, &member->host, &refs))
        return -1;
    const char *why = "HEAD of a worktree removed in the sandbox";
    if (tip_keep(member->repo, pairs_get(&refs.list, "HEAD"), why) < 0 ||
        remove_tree(AT_FDCWD, member->host.dir) < 0)
        return -1;
    (void)rmdir(path_parent(member->host.dir));
    return remove_tree(AT_FDCWD, member->base.dir);
}

/* After `git worktree move` on either side. */
static int follow_move(struct member *member)
{
    struct three_files files = files_get(member, "gitdir", PATH_MAX);
    const char *tree = named_tree(member, &member->inside),
               *old = named_tree(member, &member->host);
    struct content wanted = files.host;
    int result = 0;
    if (!content_eq(files.host, files.base)) {
        result = file_swap(member->carry, member->inside.dir, "gitdir", files.inside, wanted);
    } else if (!str_eq(tree, old) && tree_is_gone(member, old) && is_own_tree(member, tree)) {
        wanted = text_content(strf("%s/.git\n", tree));
        result = file_swap(member->carry, member->host.dir, "gitdir", files.host, wanted);
    }
    return result < 0 || content_eq(wanted, files.base)
               ? result
               : file_put(member->base.dir, "gitdir", wanted);
}

/* 1 if the member is now on all three sides. */
static int reconcile(struct member *member)
{
    bool host = exists(&member->host), base = exists(&member->base),
         inside = exists(&member->inside);
    bool linked = member->repo != member, root = str_eq(member->name, ".");
    if (root && !host)
        return fail("it is no longer a git folder on the host");
    if (host && base && !linked && (inside || root) && reset_is_wrecked(member)) {
        vec_push(&member->carry->members, member);
        return reset_wrecked(member);
    }
    if (inside)
        reset_remove_special_files(member);
    if (host && base && inside)
        return linked && follow_move(member) < 0 ? -1 : 1;
    if (host && base && linked)
        return remove_outward(member);
    if (inside && !base)
        return adopt(member);
    /* Git writes a new worktree's commondir after its HEAD. */
    if (host && linked && !file_exists(AT_FDCWD, path_join(member->host.dir, "commondir")))
        return 0;
    if (host)
        return member_copy_inward(member->carry, member->name) < 0 ? -1 : 1;
    if (inside && objects_are_private(member->inside.dir))
        return 0;
    return remove_tree(AT_FDCWD, member->inside.dir) < 0 ? -1
                                                         : remove_tree(AT_FDCWD, member->base.dir);
}

static void find_tree(struct member *member)
{
    vec_each (tree, &member->carry->copy.trees) {
        if (str_eq(tree->member, member->name)) {
            member->tree = tree->path;
            member->active = true;
            return;
        }
    }
    const char *tree = named_tree(member, &member->host);
    member->active =
        !strings_has(&member->carry->copy.hidden, member->name) && is_own_tree(member, tree);
    member->tree = member->active ? tree : NULL;
}

/* Null if its parent repository is not carried. */
static struct member *new_member(struct carry *carry, const char *name)
{
    struct member *member = arena_alloc(sizeof *member), *holder = NULL;
    const char *rest = NULL;
    vec_each (known, &carry->members) {
        const char *below = str_eq((*known)->name, ".") ? name : path_within(name, (*known)->name);
        holder = below ? *known : holder;
        rest = below ? below : rest;
    }
    bool linked = git_member_is_worktree(name);
    if ((linked || !str_eq(name, ".")) &&
        (!holder || (linked ? holder->repo != holder || !str_eq(path_parent(rest), "worktrees")
                            : !str_after(rest, "modules/"))))
        return NULL;
    *member = (struct member){carry, name, .repo = linked ? holder : member};
    const char *roots[] = {carry->host, path_join(carry->copy.folder, PRIVATE_INSIDE),
                           path_join(carry->folder, PRIVATE_BASE)};
    struct side *sides[] = {&member->host, &member->inside, &member->base};
    for (size_t i = 0; i < LENGTH(sides); i++)
        *sides[i] = (struct side){git_member_path(roots[i], name),
                                  .common = git_member_path(roots[i], member->repo->name)};
    return member;
}

int members_gather(struct carry *carry, const struct git_stamps *stamps)
{
    struct git_stamp base = git_stamp(path_join(carry->folder, PRIVATE_BASE),
                                      &(struct git_stamp_options){.hidden = &carry->copy.hidden});
    const struct git_stamp *all[] = {&stamps->host, &base, &stamps->inside};
    struct strings names = {0};
    array_each (stamp, all)
        for (size_t i = 0; i < (*stamp)->members.count && i < MEMBERS_MAX; i++)
            vec_push(&names, (*stamp)->members.at[i].name);
    paths_sort(&names);
    vec_each (name, &names) {
        struct member *member = str_eq(name[0], name[1]) ? NULL : new_member(carry, *name);
        int present = member ? reconcile(member) : 0;
        if (present < 0)
            return -1;
        if (present) {
            find_tree(member);
            member->present = true;
            vec_push(&carry->members, member);
        }
    }
    return 0;
}
