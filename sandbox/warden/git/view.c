#include "sandbox/warden/git/view.h"

#include <signal.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/git/layout.h"
#include "sandbox/warden/confine.h"
#include "sandbox/warden/git/files.h"

enum { ROOT_REF_MAX = 4096, REFUSALS_MAX = 100 };

const char *const *const root_refs =
    LIST("HEAD", "ORIG_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD", "AUTO_MERGE",
         "MERGE_AUTOSTASH", "BISECT_HEAD", "BISECT_EXPECTED_REV");

/* They say how files are written and compared, and run nothing. */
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

static int put_config(const char *view, const struct member *member, bool reftable)
{
    struct git_config settings = member_settings(member);
    struct buffer text = {0};
    buffer_addf(&text, "%s" FIXED_SETTINGS, format_settings(&settings, reftable));
    vec_each (entry, &settings.entries)
        if (git_key_in(entry->key, inherited))
            buffer_addf(&text, "%s%s", git_header_line(entry->key),
                        git_entry_line(entry->key, entry->value));
    return file_put(view, "config", text_content(text.at));
}

static int link_all(const char *view, const char *folder, const char *const *names)
{
    for (; *names; names++)
        if (symlink(path_join(folder, *names), path_join(view, *names)) < 0)
            return fail_errno("cannot make a view of %s", folder);
    return 0;
}

/* Not the folder itself, whose info/alternates is the sandbox's. */
static const char *private_objects(struct member *repo)
{
    if (repo->objects_view)
        return repo->objects_view;
    struct strings names = strings_from(LIST("pack"));
    for (int i = 0; i < 256; i++)
        vec_push(&names, strf("%02x", i));
    const char *view = scratch_folder(), *objects = path_join(view, "objects");
    if (mkdir(objects, 0700) < 0 || mkdir(path_join(view, "refs"), 0700) < 0 ||
        link_all(objects, path_join(repo->inside.dir, "objects"), names.at) < 0 ||
        link_all(view, repo->inside.dir, LIST("shallow")) < 0 ||
        symlink(member_file(repo, "objects"), path_join(view, "host-objects")) < 0 ||
        file_put(view, "HEAD", text_content("ref: refs/heads/none\n")) < 0 ||
        put_config(view, repo, false) < 0)
        return NULL;
    return repo->objects_view = view;
}

int view_objects_git(struct member *repo, bool with_host, struct git_call *call)
{
    const char *view = private_objects(repo);
    call->status = EXIT_NOT_EXECUTABLE;
    if (!view)
        return -1;
    env_set(&call->env, "GIT_DIR", view);
    if (with_host)
        env_set(&call->env, "GIT_ALTERNATE_OBJECT_DIRECTORIES", path_join(view, "host-objects"));
    return git_run(call);
}

/* Git takes no symlink for HEAD, so the view has copies; refs.c writes them back. */
static int make_own_folder(const struct member *member, const struct side *side, const char *view)
{
    const char *own = view;
    /* Git would make these when it needs them, but cannot behind a symlink. */
    (void)mkdir(path_join(side->common, "logs"), 0777);
    (void)mkdir(path_join(side->dir, "logs"), 0777);
    (void)mkdir(path_join(side->dir, "refs"), 0777);
    if (member->repo != member) {
        own = path_join(view, "worktrees/own");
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

static int make_view(struct member *member, struct side *side)
{
    const char *view = scratch_folder();
    if (put_config(view, member, side_has_reftable(side)) < 0 ||
        link_all(view, side->common, LIST("refs", "packed-refs", "reftable", "logs", "shallow")) <
            0)
        return -1;
    if (side == &member->host ? link_all(view, side->common, LIST("objects", "info")) < 0
                              : make_own_folder(member, side, view) < 0)
        return -1;
    side->view = view;
    return 0;
}

int view_git(struct member *member, struct side *side, struct git_call *call)
{
    call->status = EXIT_NOT_EXECUTABLE;
    if (!side->view && make_view(member, side) < 0)
        return -1;
    if (side == &member->host) {
        env_set(&call->env, "GIT_DIR", side->dir);
        env_set(&call->env, "GIT_COMMON_DIR", side->view);
        env_set(&call->env, "GIT_WORK_TREE", member->tree ? member->tree : side->view);
        call->cwd = member->tree ? member->tree : side->view;
        return git_run(call);
    }
    const char *objects = private_objects(member->repo);
    if (!objects)
        return -1;
    env_set(&call->env, "GIT_DIR",
            member->repo == member ? side->view : path_join(side->view, "worktrees/own"));
    env_set(&call->env, "GIT_OBJECT_DIRECTORY", path_join(objects, "objects"));
    env_set(&call->env, "GIT_ALTERNATE_OBJECT_DIRECTORIES", path_join(objects, "host-objects"));
    return git_run(call);
}

bool git_failed_for_now(const struct git_call *call)
{
    static const char *const causes[] = {
        "No space left",
        "quota exceeded",
        "Out of diskspace",
        "Input/output error",
        "Read-only file",
        "File too large",
        ".lock': File exists",
        "cannot lock references",
        "but expected",
        "reference already exists",
        "unable to resolve reference",
    };
    array_each (cause, causes)
        if (call->errors && strstr(call->errors, *cause))
            return true;
    static const int statuses[] = {EXIT_NOT_EXECUTABLE, EXIT_NOT_FOUND, EXIT_TIMED_OUT,
                                   128 + SIGKILL,       128 + SIGTERM,  128 + SIGINT,
                                   128 + SIGHUP};
    array_each (status, statuses)
        if (call->status == *status)
            return true;
    return false;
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
