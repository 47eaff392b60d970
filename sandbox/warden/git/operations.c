/* The small files of a git folder: the state of a merge, rebase, cherry-pick, revert or bisect, and
 * the hooks and info folders. The host gets only what policy/git/operation.h allows. */
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/git/operation.h"
#include "sandbox/warden/git/carry.h"
#include "sandbox/warden/git/objects.h"
#include "sandbox/warden/git/swap.h"

#define HEX "0123456789abcdef"

enum { FILE_MAX = 16 << 20, FILES_MAX = 10000, SHORTEST_ID = 4 };

/* Git removes each of these folders, with all that is in it, when its operation ends. */
static const char *const operations[] = {"rebase-merge", "rebase-apply", "sequencer"};

/* The sandbox's text without the lines that the rule refuses, unless the host has them already. */
static struct content filtered(struct member *member, const char *name,
                               const struct git_operation_rule *rule,
                               const struct three_files *files)
{
    if (!files->inside.at || rule->fits == git_any_line)
        return (struct content){files->inside.at, .size = files->inside.size};
    struct strings known = content_lines(files->host), refused = {0};
    strings_sort(&known);
    const char *kept = git_keep_lines(files->inside.at, rule->fits, &known, &refused);
    vec_each (line, &refused)
        note_refusal(member, name, *line, "the host's git would act on it");
    return text_content(kept);
}

static void add_object_names(struct content file, struct strings *names)
{
    struct strings lines = content_lines(file);
    vec_each (line, &lines) {
        struct strings words = str_split(*line, " \t");
        for (size_t i = 0; i < words.count && i < 3; i++)
            if (strlen(words.at[i]) >= SHORTEST_ID && !words.at[i][strspn(words.at[i], HEX)])
                vec_push(names, words.at[i]);
    }
}

/* Like the info/exclude of a new repository. */
static bool has_only_comments(struct content file)
{
    struct strings lines = content_lines(file);
    vec_each (line, &lines)
        if (**line != '#')
            return false;
    return true;
}

struct move {
    const char *name;
    struct side *to; /* null if only the base lacks it */
    struct content seen, wanted;
};
struct moves VEC(struct move);

static void compare_file(struct member *member, const char *name, struct moves *moves,
                         struct strings *objects)
{
    const struct git_operation_rule *rule = git_operation_rule(name);
    if (!rule)
        return;
    struct three_files files = files_get(member, name, FILE_MAX);
    bool executable = (files.host.status.st_mode ^ files.base.status.st_mode) & S_IXUSR;
    if (!content_eq(files.host, files.base) || executable) {
        bool same = content_eq(files.host, files.inside) && !executable;
        if (same || !member->carry->last)
            vec_push(moves, {name, same ? NULL : &member->inside, files.inside, files.host});
        return;
    }
    if (content_eq(files.inside, files.base) || (!rule->fits && !rule->named) ||
        (rule->local && has_only_comments(files.inside) && has_only_comments(files.base)))
        return;
    if (!rule->fits || !member->active || content_unreadable(files.inside)) {
        bool hook = str_after(name, "hooks/"), gone = !files.inside.status.st_mode;
        const char *change = gone ? "removed" : files.base.status.st_mode ? "changed" : "new";
        if (hook || !gone)
            note_refusal(member, name, strf("a %s %s", change, hook ? "hook" : "file"),
                         hook ? "your own git runs these" : "it is not known to be harmless");
        return;
    }
    struct content wanted = filtered(member, name, rule, &files);
    if (content_eq(wanted, files.base))
        return;
    if (rule->names_objects)
        add_object_names(wanted, objects);
    vec_push(moves, {name, &member->host, files.host, wanted});
}

static bool has_folder(const struct side *side, const char *name)
{
    return is_folder_exact(path_join(side->dir, name));
}

static void add_names(const struct member *member, const char *folder, struct strings *names)
{
    const struct side *sides[] = {&member->host, &member->inside, &member->base};
    array_each (side, sides) {
        struct strings found;
        if (has_folder(*side, folder) &&
            list_folder(AT_FDCWD, path_join((*side)->dir, folder), &found) == 0)
            for (size_t i = 0; i < found.count && i < FILES_MAX; i++)
                if (!git_file_is_transient(found.at[i]))
                    vec_push(names, git_member_path(folder, found.at[i]));
    }
}

/* An autostash is in no ref, and may be the only copy of the user's uncommitted work. */
static int keep_autostash(struct member *member, const char *operation)
{
    const char *text = file_get(member->host.dir, path_join(operation, "autostash"), FILE_MAX).at;
    return text ? tip_keep(member->repo, str_trim(text), "an autostash, ended in the sandbox") : 0;
}

/* 1 if the operation has ended on one side, and its folder was dealt with. */
static int end_operation(struct member *member, const char *name)
{
    bool on_host = has_folder(&member->host, name), inside = has_folder(&member->inside, name);
    if (!has_folder(&member->base, name) || (on_host && inside))
        return 0;
    if (on_host ? !member->active : inside && member->carry->last)
        return 1;
    if (on_host && keep_autostash(member, name) < 0)
        return -1;
    const char *folders[] = {on_host ? member->host.dir : member->inside.dir, member->base.dir};
    array_each (folder, folders)
        if (remove_tree(AT_FDCWD, path_join(*folder, name)) < 0)
            return -1;
    return 1;
}

int operations_carry(struct member *member)
{
    struct strings names = {0}, objects = {0}, refused;
    struct moves moves = {0};
    add_names(member, ".", &names);
    add_names(member, "info", &names);
    /* Hooks behind a symlink are in the work tree, and read-only. */
    if (!read_link(AT_FDCWD, path_join(member->host.dir, "hooks")))
        add_names(member, "hooks", &names);
    array_each (operation, operations) {
        int ended = end_operation(member, *operation);
        if (ended < 0)
            return -1;
        if (!ended)
            add_names(member, *operation, &names);
    }
    names = strings_distinct(names);
    vec_each (name, &names)
        compare_file(member, *name, &moves, &objects);
    if (objects_carry(member->repo, &objects, &refused) < 0)
        return -1;
    vec_each (move, &moves)
        if (move->to == &member->host && str_eq(path_name(move->name), "autostash") &&
            keep_autostash(member, path_parent(move->name)) < 0)
            return -1;
    vec_each (move, &moves)
        if ((move->to &&
             file_swap(member->carry, move->to->dir, move->name, move->seen, move->wanted) < 0) ||
            file_put(member->base.dir, move->name, move->wanted) < 0)
            return -1;
    return 0;
}
