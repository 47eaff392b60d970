#include "sandbox/warden/git/stubs.h"

#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/git/layout.h"
#include "sandbox/warden/confine.h"
#include "sandbox/warden/git/swap.h"

enum { REFUSALS_MAX = 100 };

const char *const *const root_refs =
    LIST("HEAD", "ORIG_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD", "AUTO_MERGE",
         "MERGE_AUTOSTASH", "BISECT_HEAD", "BISECT_EXPECTED_REV");

/* The host's settings that a stub keeps. They say how files are written, and run nothing. */
static const char *const *const inherited =
    LIST("core.sharedrepository", "core.logallrefupdates", "core.filemode", "core.symlinks",
         "core.ignorecase", "core.autocrlf", "core.eol", "core.fsync*");

/* A file's owner and group may look different in the warden's user namespace, hence checkStat. */
#define FIXED_SETTINGS                                                                             \
    "[core]\nhooksPath = /dev/null\nmultiPackIndex = false\ncommitGraph = false\n"                 \
    "splitIndex = false\ncheckStat = minimal\nprotectHFS = true\nprotectNTFS = true\n"             \
    "[pack]\nuseBitmaps = false\nreadReverseIndex = false\n[gc]\nauto = 0\n"

const char *scratch_folder(void)
{
    static unsigned count;
    const char *path = strf(WARDEN_SCRATCH "/%u", ++count);
    (void)mkdir(path, 0700);
    return path;
}

bool side_has_reftable(const struct side *side)
{
    return file_exists(AT_FDCWD, path_join(side->common, "reftable"));
}

struct git_config member_settings(const struct member *member)
{
    struct git_config config = {0};
    (void)git_config_read(&config, path_join(member->base.common, "config"));
    if (git_config_true(&config, "extensions.worktreeconfig"))
        (void)git_config_read(&config, path_join(member->base.dir, "config.worktree"));
    return config;
}

const char *format_settings(const struct git_config *config, bool reftable)
{
    bool sha256 = git_hash_size(config) == 32;
    return strf("[core]\n\trepositoryformatversion = %d\n%s%s%s", sha256 || reftable,
                sha256 || reftable ? "[extensions]\n" : "",
                sha256 ? "\tobjectformat = sha256\n" : "",
                reftable ? "\trefstorage = reftable\n" : "");
}

static int put_config(const char *stub, const struct member *member, bool reftable)
{
    struct git_config settings = member_settings(member);
    struct buffer text = {0};
    buffer_addf(&text, "%s" FIXED_SETTINGS, format_settings(&settings, reftable));
    vec_each (entry, &settings.entries)
        if (git_key_in(entry->key, inherited))
            buffer_addf(&text, "%s%s", git_header_line(entry->key),
                        git_entry_line(entry->key, entry->value));
    return file_put(stub, "config", text_content(text.at));
}

static int link_all(const char *stub, const char *folder, const char *const *names)
{
    for (; *names; names++)
        if (symlink(path_join(folder, *names), path_join(stub, *names)) < 0)
            return fail_errno("cannot link to the files of %s", folder);
    return 0;
}

/* Links each subfolder of the private objects, so that git does not read their info/alternates. */
static const char *private_objects(struct member *repo)
{
    if (repo->objects_stub)
        return repo->objects_stub;
    struct strings names = strings_from(LIST("pack"));
    for (int i = 0; i < 256; i++)
        vec_push(&names, strf("%02x", i));
    const char *stub = scratch_folder(), *objects = path_join(stub, "objects");
    if (mkdir(objects, 0700) < 0 || mkdir(path_join(stub, "refs"), 0700) < 0 ||
        link_all(objects, path_join(repo->inside.dir, "objects"), names.at) < 0 ||
        link_all(stub, repo->inside.dir, LIST("shallow")) < 0 ||
        symlink(member_file(repo, "objects"), path_join(stub, "host-objects")) < 0 ||
        file_put(stub, "HEAD", text_content("ref: refs/heads/none\n")) < 0 ||
        put_config(stub, repo, false) < 0)
        return NULL;
    return repo->objects_stub = stub;
}

int git_on_objects(struct member *repo, bool with_host, struct git_call *call)
{
    const char *stub = private_objects(repo);
    call->status = EXIT_NOT_EXECUTABLE;
    if (!stub)
        return -1;
    env_set(&call->env, "GIT_DIR", stub);
    if (with_host)
        env_set(&call->env, "GIT_ALTERNATE_OBJECT_DIRECTORIES", path_join(stub, "host-objects"));
    return git_run(call);
}

/* Git accepts no symlink for HEAD, so the stub has copies of root refs. See refstore.c. */
static int make_own_folder(const struct member *member, const struct side *side, const char *stub)
{
    const char *own = stub;
    /* Git would make these when it needs them, but cannot behind a symlink. */
    (void)mkdir(path_join(side->common, "logs"), 0777);
    (void)mkdir(path_join(side->dir, "logs"), 0777);
    (void)mkdir(path_join(side->dir, "refs"), 0777);
    if (member->repo != member) {
        own = path_join(stub, "worktrees/own");
        if (file_put(own, "commondir", text_content("../..\n")) < 0 ||
            link_all(own, side->dir, LIST("refs", "logs", "reftable")) < 0)
            return -1;
    }
    for (const char *const *name = root_refs; *name; name++) {
        struct content file = file_get(side->dir, *name, ROOT_REF_MAX);
        if (file.at && file_put(own, *name, file) < 0)
            return -1;
    }
    return 0;
}

static int make_stub(struct member *member, struct side *side)
{
    const char *stub = scratch_folder();
    if (put_config(stub, member, side_has_reftable(side)) < 0 ||
        link_all(stub, side->common, LIST("refs", "packed-refs", "reftable", "logs", "shallow")) <
            0)
        return -1;
    if (side == &member->host ? link_all(stub, side->common, LIST("objects", "info")) < 0
                              : make_own_folder(member, side, stub) < 0)
        return -1;
    side->stub = stub;
    return 0;
}

int git_on_side(struct member *member, struct side *side, struct git_call *call)
{
    call->status = EXIT_NOT_EXECUTABLE;
    if (!side->stub && make_stub(member, side) < 0)
        return -1;
    if (side == &member->host) {
        env_set(&call->env, "GIT_DIR", side->dir);
        env_set(&call->env, "GIT_COMMON_DIR", side->stub);
        env_set(&call->env, "GIT_WORK_TREE", member->tree ? member->tree : side->stub);
        call->cwd = member->tree ? member->tree : side->stub;
        return git_run(call);
    }
    const char *objects = private_objects(member->repo);
    if (!objects)
        return -1;
    env_set(&call->env, "GIT_DIR",
            member->repo == member ? side->stub : path_join(side->stub, "worktrees/own"));
    env_set(&call->env, "GIT_OBJECT_DIRECTORY", path_join(objects, "objects"));
    env_set(&call->env, "GIT_ALTERNATE_OBJECT_DIRECTORIES", path_join(objects, "host-objects"));
    return git_run(call);
}

static int try_range(int (*attempt)(void *, size_t, size_t), void *context, size_t first,
                     size_t count, int *budget)
{
    int result = count && *budget > 0 ? attempt(context, first, count) : 0;
    if (result <= 0)
        return result;
    --*budget;
    if (count == 1)
        return 0;
    int left = try_range(attempt, context, first, count / 2, budget);
    return left < 0 ? -1
                    : try_range(attempt, context, first + count / 2, count - count / 2, budget);
}

int try_in_halves(int (*attempt)(void *context, size_t first, size_t count), void *context,
                  size_t count)
{
    return try_range(attempt, context, 0, count, &(int){REFUSALS_MAX});
}
