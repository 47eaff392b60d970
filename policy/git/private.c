#include "policy/git/private.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/file.h>
#include <unistd.h>

#include "policy/base/digest.h"
#include "policy/base/file.h"
#include "policy/base/path.h"

enum { RECORD_MAX = 16 << 20 };

/* Starts PRIVATE_MADE, so that a later release can tell this layout from its own. */
#define FORMAT "version 1\n"

void git_private_to_json(const struct git_private *copy, cJSON *json)
{
    json_add_string(json, "path", copy->path);
    json_add_string(json, "folder", copy->folder);
    json_add_strings(json, "hidden", &copy->hidden);
    json_add_strings(json, "prunable", &copy->prunable);
    json_add_strings(json, "holes", &copy->mount_points);
    json_add_strings(json, "unborn", &copy->empty_submodules);
    cJSON *trees = cJSON_AddObjectToObject(json, "trees");
    vec_each (tree, &copy->trees)
        json_add_string(trees, tree->member, tree->path);
}

struct git_private git_private_from_json(const cJSON *json)
{
    struct git_private copy = {json_copy(json, "path"),
                               json_copy(json, "folder"),
                               .hidden = json_strings(json, "hidden"),
                               .prunable = json_strings(json, "prunable"),
                               .mount_points = json_strings(json, "holes"),
                               .empty_submodules = json_strings(json, "unborn")};
    for (const cJSON *tree = json_first(json, "trees"); tree; tree = tree->next)
        vec_push(&copy.trees, {strf("%s", tree->string),
                               tree->valuestring ? strf("%s", tree->valuestring) : NULL});
    return copy;
}

const char *git_private_mount(const struct git_private *copy, const char *path)
{
    return strf("%s/" PRIVATE_MOUNTS "/%.16s", copy->folder, digest_text(path));
}

struct git_stamps git_private_stamps(const struct git_private *copy,
                                     void (*visit)(const char *folder, void *context),
                                     void *context)
{
    struct git_stamp_options options = {&copy->hidden, visit, context};
    return (struct git_stamps){git_stamp(copy->path, &options),
                               git_stamp(path_join(copy->folder, PRIVATE_INSIDE), &options)};
}

struct git_stamp git_private_inside_stamp(const struct git_private *copy)
{
    return git_stamp(path_join(copy->folder, PRIVATE_INSIDE),
                     &(struct git_stamp_options){.hidden = &copy->hidden});
}

const char *git_carried_text(const struct git_stamps *stamps)
{
    return strf("%s\n%s", git_stamp_text(&stamps->inside), git_stamp_text(&stamps->host));
}

const char *git_private_uncarried(const struct git_private *copy,
                                  void (*visit)(const char *folder, void *context), void *context)
{
    struct git_stamps stamps = git_private_stamps(copy, visit, context);
    const char *text = git_carried_text(&stamps);
    return str_eq(text, git_private_read(copy->folder, PRIVATE_CARRIED)) ? NULL : text;
}

static const char *made_inside(const struct git_stamp *inside)
{
    return strf(FORMAT "%s%" PRIx64 "\n", git_stamp_text(inside), inside->rest);
}

const char *git_made_text(const struct git_private *copy, const struct git_stamps *stamps)
{
    return strf("%s%s%" PRIx64 " %s %s\n", made_inside(&stamps->inside),
                git_stamp_text(&stamps->host), stamps->host.rest,
                strings_join(&copy->mount_points, "/"), strings_join(&copy->prunable, "/"));
}

const char *git_private_read(const char *folder, const char *name)
{
    return read_file_exact(AT_FDCWD, path_join(folder, name), RECORD_MAX, NULL);
}

static bool has_entries(const char *folder)
{
    struct strings names;
    return list_folder(AT_FDCWD, folder, &names) == 0 ? names.count > 0 : errno == EACCES;
}

static bool holds_a_tree(const char *folder)
{
    const char *mounts = path_join(folder, PRIVATE_MOUNTS);
    struct strings names;
    if (list_folder(AT_FDCWD, mounts, &names) == 0)
        vec_each (name, &names)
            if (has_entries(path_join(mounts, *name)))
                return true;
    return false;
}

enum git_private_state git_private_state(const struct git_private *copy,
                                         const struct git_stamps *stamps)
{
    const char *made = git_private_read(copy->folder, PRIVATE_MADE);
    if (!made)
        return GIT_PRIVATE_UNMADE;
    if (!str_after(made, made_inside(&stamps->inside)) || holds_a_tree(copy->folder))
        return GIT_PRIVATE_WRITTEN;
    return str_eq(made, git_made_text(copy, stamps)) ? GIT_PRIVATE_CURRENT : GIT_PRIVATE_STALE;
}

bool git_private_is_written(const struct git_private *copy)
{
    struct git_stamp inside = git_private_inside_stamp(copy);
    const char *made = git_private_read(copy->folder, PRIVATE_MADE);
    return made && (!str_after(made, made_inside(&inside)) || holds_a_tree(copy->folder));
}

bool git_private_holds_work(const char *folder)
{
    return git_private_is_written(&(struct git_private){.folder = folder}) ||
           has_entries(path_join(folder, PRIVATE_ASIDE));
}

/* One lock file serves all copies, since a workspace may hold more repositories than a process has
 * descriptors. A copy's byte is the number that its folder is named by. */
static struct flock byte_of(const char *folder, short type)
{
    off_t at = (off_t)(strtoull(path_name(folder), NULL, 16) >> 2);
    return (struct flock){.l_type = type, .l_start = at, .l_len = 1};
}

int git_private_use(int users, const char *folder)
{
    struct flock byte = byte_of(folder, F_RDLCK);
    return fcntl(users, F_OFD_SETLK, &byte) < 0 ? fail_errno("cannot lock " PRIVATE_USERS) : 0;
}

bool git_private_in_use(int users, const char *folder)
{
    struct flock byte = byte_of(folder, F_WRLCK);
    return fcntl(users, F_OFD_GETLK, &byte) < 0 || byte.l_type != F_UNLCK;
}

int git_private_lock(const char *folder)
{
    AUTO_CLOSE int fd = open_exact(AT_FDCWD, path_join(folder, "lock"), O_RDWR | O_CREAT, 0600);
    if (fd >= 0 && TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) < 0)
        return fail_errno("cannot lock %s", folder);
    return take_fd(&fd);
}
