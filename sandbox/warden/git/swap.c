#include "sandbox/warden/git/swap.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "sandbox/warden/confine.h"

#define LOCKS_FILE "locks"

enum { LOCK_TRIES = 20, LAST_LOCK_TRIES = 100, LOCK_PAUSE_US = 5000 };
/* A lock that the warden left holds at most a ref's value. A live git soon drops such a lock. */
enum { OUR_LOCK_SIZE = 512, STEP_SECONDS = 60, STALE_AFTER_US = 300000, LOCKS_MAX = 64 << 20 };

struct content file_get(const char *folder, const char *name, size_t limit)
{
    struct content content = {0};
    const char *path = path_join(folder, name);
    AUTO_CLOSE int fd = open_exact(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
    if ((fd < 0 ? lstat(path, &content.status) : fstat(fd, &content.status)) < 0)
        return (struct content){0};
    if (fd < 0 || !S_ISREG(content.status.st_mode) || (size_t)content.status.st_size > limit)
        return content;
    char *bytes = arena_alloc((size_t)content.status.st_size + 1);
    for (ssize_t got = 1; got > 0; content.size += (size_t)got)
        if ((got = read(fd, bytes + content.size, (size_t)content.status.st_size - content.size)) <
            0)
            return (struct content){.status = content.status};
    content.at = bytes;
    return content;
}

struct three_files files_get(const struct member *member, const char *name, size_t limit)
{
    return (struct three_files){file_get(member->host.dir, name, limit),
                                file_get(member->inside.dir, name, limit),
                                file_get(member->base.dir, name, limit)};
}

struct content text_content(const char *text)
{
    return (struct content){text, .size = text ? strlen(text) : 0};
}

bool content_eq(struct content a, struct content b)
{
    if (!a.at || !b.at)
        return !a.at && !b.at && (a.status.st_mode & S_IFMT) == (b.status.st_mode & S_IFMT);
    return a.size == b.size && !memcmp(a.at, b.at, a.size);
}

struct strings content_lines(struct content file)
{
    return str_split(file.at ? file.at : "", "\n");
}

struct git_config content_config(struct content file)
{
    struct git_config config = {0};
    (void)git_config_parse(&config, "config", file.at, file.size);
    return config;
}

/* Content that was read from a file keeps that file's time: git compares it with an index's
 * entries, to find those that may have changed within the same tick. */
static int write_draft(int dir, const char *name, struct content wanted, mode_t mode)
{
    unlinkat(dir, name, 0);
    AUTO_CLOSE int fd = open_exact(dir, name, O_WRONLY | O_CREAT | O_EXCL, 0666);
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, wanted.status.st_mtim};
    if (fd >= 0 && write_all(fd, wanted.at, wanted.size) == 0 &&
        (!mode || fchmod(fd, (mode & 0777) | 0600) == 0) &&
        (!wanted.status.st_mode || futimens(fd, times) == 0))
        return 0;
    int cause = errno;
    unlinkat(dir, name, 0);
    errno = cause;
    return -1;
}

int file_put(const char *folder, const char *name, struct content wanted)
{
    const char *path = path_join(folder, name), *draft = "claude-sandbox-draft.tmp";
    if (!wanted.at)
        return unlink(path) < 0 && errno != ENOENT ? fail_errno("cannot remove %s", path) : 0;
    AUTO_CLOSE int dir = make_folders(AT_FDCWD, path_parent(path), 0777);
    if (dir < 0 || write_draft(dir, draft, wanted, wanted.status.st_mode) < 0 ||
        renameat(dir, draft, dir, path_name(path)) < 0)
        return fail_errno("cannot write %s", path);
    return 0;
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_mode == b->st_mode && a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_ctim.tv_sec == b->st_ctim.tv_sec && a->st_ctim.tv_nsec == b->st_ctim.tv_nsec;
}

static int take_lock(const struct carry *carry, int dir, const char *lock)
{
    for (int tries = carry->report ? LAST_LOCK_TRIES : LOCK_TRIES; tries--; usleep(LOCK_PAUSE_US)) {
        AUTO_CLOSE int fd = open_exact(dir, lock, O_WRONLY | O_CREAT | O_EXCL, 0666);
        if (fd >= 0 || errno != EEXIST)
            return fd < 0 ? -1 : 0;
    }
    return fail("%s is in the way", lock);
}

/* A null draft removes the file. */
static int swap_locked(struct carry *carry, int dir, const char *path, const char *draft,
                       const struct stat *seen)
{
    const char *name = path_name(path), *lock = strf("%s.lock", name);
    struct strings locks = strings_from(LIST(strf("%s.lock", path)));
    struct stat now = {0};
    if (locks_expect(carry, &locks) < 0)
        return -1;
    int result = take_lock(carry, dir, lock);
    if (result == 0) {
        (void)fstatat(dir, name, &now, AT_SYMLINK_NOFOLLOW);
        if (!is_same_file(&now, seen))
            result = fail("%s keeps changing", name);
        else if ((draft ? renameat(dir, draft, dir, name) : unlinkat(dir, name, 0)) < 0)
            result = fail_errno("cannot write %s", name);
        unlinkat(dir, lock, 0);
    }
    locks_settle(carry, false);
    return result;
}

int file_swap(struct carry *carry, const char *folder, const char *name, struct content seen,
              struct content wanted)
{
    if (!wanted.at && !seen.status.st_mode)
        return 0;
    const char *path = path_join(folder, name);
    const char *draft = wanted.at ? strf("claude-sandbox-%s.tmp", path_name(carry->folder)) : NULL;
    mode_t mode = wanted.status.st_mode & 0100 || !S_ISREG(seen.status.st_mode)
                      ? wanted.status.st_mode
                      : seen.status.st_mode;
    AUTO_CLOSE int dir = make_folders(AT_FDCWD, path_parent(path), 0777);
    if (dir < 0 || (draft && write_draft(dir, draft, wanted, mode) < 0))
        return fail_errno("cannot write %s", name);
    int result = swap_locked(carry, dir, path, draft, &seen.status);
    if (result < 0 && draft)
        unlinkat(dir, draft, 0);
    return result;
}

int locks_expect(const struct carry *carry, const struct strings *paths)
{
    struct buffer record = {0};
    vec_each (path, paths)
        buffer_add_field(&record, warden_reveal(*path));
    return file_put(carry->folder, LOCKS_FILE, (struct content){record.at, .size = record.count});
}

static struct strings recorded_locks(const struct carry *carry, struct content record)
{
    struct strings locks = {0};
    struct strings paths = buffer_fields(&(struct buffer){(char *)record.at, record.size, 0});
    vec_each (given, &paths) {
        const char *path = path_within(*given, carry->copy.path) ? warden_conceal(*given) : *given;
        struct strings names;
        if (!str_eq(path_name(path), EVERY_LOCK))
            vec_push(&locks, path);
        else if (list_folder(AT_FDCWD, path_parent(path), &names) == 0)
            vec_each (name, &names)
                if (str_ends(*name, ".lock"))
                    vec_push(&locks, path_join(path_parent(path), *name));
    }
    return locks;
}

static void remove_left_locks(const struct carry *carry, struct content record)
{
    struct left {
        const char *path;
        struct stat status;
    };
    struct VEC(struct left) found = {0};
    struct strings paths = recorded_locks(carry, record);
    vec_each (path, &paths) {
        struct left lock = {.path = *path};
        if (lstat(lock.path, &lock.status) == 0 && lock.status.st_size <= OUR_LOCK_SIZE &&
            lock.status.st_ctime >= record.status.st_ctime &&
            lock.status.st_ctime <= record.status.st_ctime + STEP_SECONDS)
            vec_push(&found, lock);
    }
    if (found.count)
        usleep(STALE_AFTER_US);
    vec_each (lock, &found) {
        struct stat now;
        if (lstat(lock->path, &now) == 0 && is_same_file(&now, &lock->status))
            unlink(lock->path);
    }
}

void locks_settle(const struct carry *carry, bool killed)
{
    struct content record =
        killed ? file_get(carry->folder, LOCKS_FILE, LOCKS_MAX) : (struct content){0};
    if (record.at)
        remove_left_locks(carry, record);
    unlink(path_join(carry->folder, LOCKS_FILE));
}
