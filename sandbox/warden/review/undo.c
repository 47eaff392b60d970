#include "sandbox/warden/review/undo.h"

#include <errno.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/base/tree.h"
#include "policy/git/config.h"
#include "sandbox/warden/review/disarm.h"
#include "sandbox/warden/review/file_copies.h"
#include "sandbox/warden/review/normalise.h"

static int open_attic(struct attic *attic, const char *path)
{
    if (!attic->path) {
        char date[32];
        strftime(date, sizeof date, "%Y%m%dT%H%M%SZ", gmtime(&(time_t){time(NULL)}));
        attic->path = strf("%s/attic/%s-%d", attic->folder, date, getpid());
    }
    return make_folders(AT_FDCWD, strf("%s%s", attic->path, path_parent(path)), 0700);
}

/* Moves a file or folder to the attic. With `stay` it is only copied, for an atomic replacement. */
static int to_attic(const char *path, struct attic *attic, bool stay)
{
    if (!file_at(path).mode)
        return 0;
    AUTO_CLOSE int from = open_parent(path);
    AUTO_CLOSE int to = from < 0 ? -1 : open_attic(attic, path);
    if (to < 0)
        return -1;
    const char *name = path_name(path), *kept = name;
    for (int n = 2; file_exists(to, kept); n++)
        kept = strf("%.200s.%d", name, n);
    if (!stay && renameat(from, name, to, kept) == 0)
        return 0;
    if (!stay && errno != EXDEV)
        return fail_errno("cannot move it away");
    if (copy_tree(from, name, to, kept) < 0)
        return -1;
    /* The original is removed next, and a crash must not take the copy with it. */
    AUTO_CLOSE int disk = open_exact(to, ".", O_RDONLY | O_DIRECTORY, 0);
    if (disk < 0 || syncfs(disk) < 0)
        return fail_errno("cannot write its copy to the disk");
    return stay ? 0 : remove_tree(from, name);
}

/* A file that the sandbox got by itself, such as an agent's file in the home, is a mount point in
 * the warden too, and cannot be renamed over. */
static bool is_mount_point(int dir, const char *name)
{
    struct statx status;
    return statx(dir, name, AT_SYMLINK_NOFOLLOW, 0, &status) == 0 &&
           status.stx_attributes & STATX_ATTR_MOUNT_ROOT;
}

static int overwrite(int dir, const char *name, const struct buffer *bytes)
{
    AUTO_CLOSE int fd = open_exact(dir, name, O_WRONLY, 0);
    return fd < 0 || write_all(fd, bytes->at, bytes->count) < 0 ||
                   ftruncate(fd, (off_t)bytes->count) < 0 || fsync(fd) < 0
               ? fail_errno("cannot write it")
               : 0;
}

static int put_back(const struct file_info *before, const char *path, const struct buffer *bytes,
                    struct attic *attic)
{
    bool in_one_step = !before->target && S_ISREG(file_at(path).mode);
    if (!(in_one_step && to_attic(path, attic, true) == 0) && to_attic(path, attic, false) < 0)
        return -1;
    AUTO_CLOSE int dir = make_folders(AT_FDCWD, path_parent(path), 0777);
    if (dir < 0)
        return -1;
    const char *name = path_name(path);
    if (in_one_step && is_mount_point(dir, name))
        return overwrite(dir, name, bytes);
    if (before->target && symlinkat(before->target, dir, name) < 0)
        return fail_errno("cannot make the symlink again");
    return before->target ? 0
                          : replace_file(dir, name, bytes->at, bytes->count, before->mode & 0777);
}

static int undo_file(const struct finding *finding, struct attic *attic)
{
    const struct file_info *before = &finding->before;
    struct buffer old = {0}, new;
    if (!before->target && !copies_read(before, &old))
        return -1;
    struct file_info now = file_at(finding->path);
    const char *merged = now.mode && !before->target && copies_read_present(&now, &new)
                             ? normalised_revert(finding->content, &old, &new)
                             : NULL;
    if (merged)
        return put_back(&now, finding->path, &(struct buffer){(char *)merged, strlen(merged), 0},
                        attic);
    return before->mode ? put_back(before, finding->path, &old, attic)
                        : to_attic(finding->path, attic, false);
}

int undo_finding(const struct finding *finding, struct attic *attic)
{
    if (finding->change > CHANGE_ARMED)
        return fail("look at it yourself");
    /* The fingerprint is null if the file lay behind a new symlink that has just been undone. */
    const char *now = finding_fingerprint(finding);
    bool as_found = !now || str_eq(now, finding->after);
    if (finding->aside)
        return to_attic(finding->aside, attic, false) < 0 ? -1
               : finding->before.mode && as_found         ? undo_file(finding, attic)
                                                          : 0;
    if (!as_found)
        return fail("it has changed again since the run");
    return undo_file(finding, attic);
}

static bool has_entry(const struct git_config *config, const struct git_entry *wanted)
{
    vec_each (entry, &config->entries)
        if (str_eq(entry->key, wanted->key) && str_eq(entry->value, wanted->value))
            return true;
    return false;
}

static bool read_config(const char *path, struct buffer *text, struct git_config *config)
{
    struct file_info file = file_at(path);
    return file.mode && copies_read_present(&file, text) &&
           git_config_parse(config, path, text->at, text->count) == 0;
}

/* The config that was left in a disarmed one's place has been edited since: those edits stay, and
 * the settings that were taken out are added. */
static int restore_settings(const struct finding *finding, struct attic *attic)
{
    struct buffer old_text, new_text, merged = {0};
    struct git_config old = {0}, new = {0};
    if (!read_config(finding->aside, &old_text, &old) ||
        !read_config(finding->path, &new_text, &new))
        return fail("the config has changed since, and cannot be read; merge the two yourself");
    buffer_add(&merged, new_text.at, new_text.count);
    buffer_add(&merged, "\n", 1);
    vec_each (entry, &old.entries)
        if (!has_entry(&new, entry) && trap_may_be_setting(finding->path, entry))
            buffer_addf(&merged, "%s%s", git_header_line(entry->key),
                        git_entry_line(entry->key, entry->value));
    struct file_info now = file_at(finding->path);
    return put_back(&now, finding->path, &merged, attic) < 0
               ? -1
               : to_attic(finding->aside, attic, false);
}

int restore_finding(const struct finding *finding, struct attic *attic)
{
    const char *now = finding_fingerprint(finding);
    if (str_after(finding->what, TRAP_SETTINGS) && now && !str_eq(now, finding->after))
        return restore_settings(finding, attic);
    if (to_attic(finding->path, attic, false) < 0)
        return -1;
    return rename_beside(finding->aside, path_name(finding->path));
}

bool finding_stands(const struct finding *finding)
{
    if (finding->aside)
        return file_at(finding->aside).mode != 0;
    if (finding->change > CHANGE_ARMED)
        return true;
    ARENA_SCOPE;
    const struct file_info *before = &finding->before;
    struct file_info now = file_at(finding->path);
    if (before->target || now.target)
        return !str_eq(before->target, now.target);
    struct buffer old, new;
    if (!copies_read(before, &old) || !copies_read_present(&now, &new) ||
        (!finding->content && (before->mode ^ now.mode) & (S_IFMT | S_IXUSR)))
        return true;
    return !normalised_equal(finding->content, before->mode ? &old : NULL, now.mode ? &new : NULL);
}
