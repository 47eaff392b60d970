/* Compares and copies one file. */
#include <errno.h>
#include <sys/sendfile.h>
#include <time.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/state/stamp.h"
#include "sandbox/warden/state/conversation.h"
#include "sandbox/warden/state/folder_sync.h"

#define CARRIED_MAX ((off_t)4 << 30)

/* Absolute, because a copy may not lie where the original does. */
const char *file_link(const struct folder *folder, const struct file *file, enum source side)
{
    const char *path = path_of(folder, side, file->rest);
    const char *target = read_link(dir_of(folder, side), path);
    return target && side == HOST ? path_clean(path_join(path_parent(path), target)) : target;
}

static int open_side(const struct folder *folder, const struct file *file, enum source side,
                     int flags)
{
    AUTO_CLOSE int fd = open_exact(dir_of(folder, side), path_of(folder, side, file->rest),
                                   flags | O_NONBLOCK | O_NOCTTY, 0);
    struct stat status;
    if (fd >= 0 && (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode)))
        return fail("it is not a regular file");
    return take_fd(&fd);
}

/* Whether the shorter of two regular files is how the longer starts. */
bool file_starts_alike(const struct folder *folder, const struct file *file)
{
    static char a[1 << 16], b[sizeof a];
    if (!S_ISREG(file->mode[HOST]) || !S_ISREG(file->mode[INSIDE]))
        return false;
    AUTO_CLOSE int host = open_side(folder, file, HOST, O_RDONLY);
    AUTO_CLOSE int inside = open_side(folder, file, INSIDE, O_RDONLY);
    off_t left = file->size[file->size[HOST] < file->size[INSIDE] ? HOST : INSIDE];
    for (ssize_t got; left > 0; left -= got)
        if ((got = read(host, a, left < (off_t)sizeof a ? (size_t)left : sizeof a)) <= 0 ||
            read(inside, b, (size_t)got) != got || memcmp(a, b, (size_t)got) != 0)
            return false;
    return true;
}

bool file_is_same(const struct folder *folder, const struct file *file)
{
    if (S_ISLNK(file->mode[HOST]) && S_ISLNK(file->mode[INSIDE]))
        return str_eq(file_link(folder, file, HOST), file_link(folder, file, INSIDE));
    return !file->now[HOST] && !file->now[INSIDE]
               ? true
               : file->size[HOST] == file->size[INSIDE] &&
                     !((file->mode[HOST] ^ file->mode[INSIDE]) & S_IXUSR &&
                       folder->item->kind == STATE_SETUP) &&
                     file_starts_alike(folder, file);
}

static int copy_bytes(const struct folder *folder, enum source from, int in, off_t offset, int out)
{
    struct stat status;
    if (fstat(in, &status) < 0 || status.st_size > CARRIED_MAX)
        return fail("it is larger than 4 GiB");
    if (from == INSIDE && folder->mixed) {
        if (conversation_copy(folder->item, in, offset, out) < 0)
            return -1;
    } else {
        /* Where the file system can, as Btrfs and XFS do, the copy shares the original's blocks. */
        while (offset < status.st_size &&
               copy_file_range(in, &offset, out, NULL, (size_t)(status.st_size - offset), 0) > 0) {
        }
        for (ssize_t sent = 1; sent && offset < status.st_size;)
            if ((sent = sendfile(out, in, &offset, (size_t)(status.st_size - offset))) < 0)
                return fail_errno("cannot copy it");
    }
    /* The agents order conversations by this time. */
    if (status.st_mtime <= time(NULL))
        futimens(out, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, status.st_mtim});
    return 0;
}

static void agree(const struct folder *folder, struct file *file, enum source written)
{
    memcpy(file->then, file->now, sizeof file->then);
    file->then[written] = stamp_at(dir_of(folder, written), path_of(folder, written, file->rest));
    file->written[written] = folder->item->wrote = true;
}

static int remove_file(const struct folder *folder, enum source side, const char *rest)
{
    for (int flags = 0;; flags = AT_REMOVEDIR) {
        const char *path = path_of(folder, side, rest);
        AUTO_CLOSE int dir = open_exact(
            dir_of(folder, side), path_parent(side == HOST ? path : strf("./%s", path)), O_PATH, 0);
        if (dir < 0 || unlinkat(dir, path_name(path), flags) < 0)
            return flags || errno == ENOENT ? 0 : fail_errno("cannot remove it");
        if (!strchr(rest, '/'))
            return 0;
        rest = path_parent(rest); /* a folder goes with its last file */
    }
}

/* A run may rewrite a conversation or a memory unreviewed, so the host's version is kept. */
static int keep_old(const struct folder *folder, const struct file *file, enum source side)
{
    const struct item *item = folder->item;
    bool precious = item->kind == STATE_MEMORY ||
                    (item->kind == STATE_CONVERSATIONS && str_ends(file->rest, ".jsonl"));
    return side == HOST && precious && file->size[HOST] &&
                   !(file->size[HOST] < file->size[INSIDE] && file_starts_alike(folder, file))
               ? keep_hosts_version(item->job, path_of(folder, HOST, file->rest))
               : 0;
}

/* Only review makes no further pass. */
static int fail_moved(const struct folder *folder)
{
    return folder->item->job->action > STATE_SYNC ? fail("it changed meanwhile") : 0;
}

/* A job may take long, and a side that was edited since it was read must not be replaced. */
static bool has_moved_on(const struct folder *folder, const struct file *file, enum source side)
{
    struct stat status;
    bool there = fstatat(dir_of(folder, side), path_of(folder, side, file->rest), &status,
                         AT_SYMLINK_NOFOLLOW) == 0 &&
                 !S_ISDIR(status.st_mode);
    bool moved = (there ? stamp_of(&status) : 0) != file->now[side];
    folder->item->wrote |= moved; /* the next pass decides */
    return moved;
}

int file_copy(const struct folder *folder, struct file *file, enum source from)
{
    enum source to = from == HOST ? INSIDE : HOST;
    AUTO_DRAFT struct draft draft = {.dir = -1, .fd = -1};
    if (to == HOST && folder->item->read_only)
        return fail("it is protected");
    if (has_moved_on(folder, file, to))
        return fail_moved(folder);
    if (!file->now[from]) {
        if (keep_old(folder, file, to) < 0 || remove_file(folder, to, file->rest) < 0)
            return -1;
    } else if (from == HOST && S_ISLNK(file->mode[HOST])) {
        const char *target = file_link(folder, file, HOST);
        if (!target ||
            draft_open(&draft, dir_of(folder, to), path_of(folder, to, file->rest), 0) < 0 ||
            remove_tree(draft.dir, draft.name) < 0 || symlinkat(target, draft.dir, draft.name) < 0)
            return fail_errno("cannot copy the symlink");
    } else {
        AUTO_CLOSE int in = S_ISREG(file->mode[from]) ? open_side(folder, file, from, O_RDONLY)
                                                      : fail("it is not a regular file");
        mode_t mode = folder->item->kind == STATE_SETUP ? (file->mode[from] & 0755) | 0600 : 0600;
        if (in < 0 ||
            draft_open(&draft, dir_of(folder, to), path_of(folder, to, file->rest),
                       file->size[from]) < 0 ||
            copy_bytes(folder, from, in, 0, draft.fd) < 0)
            return -1;
        if (to == HOST && fsync(draft.fd) < 0)
            return fail_errno("cannot write it");
        if (draft.temporary && keep_old(folder, file, to) < 0)
            return -1;
        if (draft.temporary && has_moved_on(folder, file, to))
            return fail_moved(folder);
        if (draft_commit(&draft, mode) < 0)
            return -1;
    }
    agree(folder, file, to);
    return 0;
}

/* A conversation only grows, and its agent may have it open. */
int file_append(const struct folder *folder, struct file *file, enum source from)
{
    enum source to = from == HOST ? INSIDE : HOST;
    if (to == HOST && folder->item->read_only)
        return fail("it is protected");
    AUTO_CLOSE int in = open_side(folder, file, from, O_RDONLY);
    AUTO_CLOSE int out = in < 0 ? -1 : open_side(folder, file, to, O_WRONLY);
    if (out < 0)
        return -1;
    if (lseek(out, 0, SEEK_END) != file->size[to]) {
        folder->item->wrote = true; /* it has just grown: the next pass decides */
        return 0;
    }
    if (copy_bytes(folder, from, in, file->size[to], out) < 0)
        return -1;
    agree(folder, file, to);
    return 0;
}
