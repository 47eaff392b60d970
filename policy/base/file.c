#include "policy/base/file.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <linux/openat2.h>
#include <poll.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "policy/base/path.h"

void close_fd(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

/* The watcher and a sandbox that root launched lack openat2: a filter cannot read its flags. */
static int open_stepwise(int dir, const char *path, int flags, mode_t mode)
{
    struct strings parts = str_split(path, "/");
    AUTO_CLOSE int at = openat(dir, path[0] == '/' ? "/" : ".", O_PATH | O_CLOEXEC);
    for (size_t i = 0; at >= 0 && i + 1 < parts.count; i++) {
        int next = openat(at, parts.at[i], O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        close_fd(&at);
        at = next;
    }
    if (at < 0)
        return -1;
    const char *last = parts.count ? parts.at[parts.count - 1] : ".";
    AUTO_CLOSE int fd = openat(at, last, flags | O_NOFOLLOW, mode);
    struct stat status;
    if (fd >= 0 && !(flags & O_NOFOLLOW) && fstat(fd, &status) == 0 && S_ISLNK(status.st_mode)) {
        errno = ELOOP;
        return -1;
    }
    return take_fd(&fd);
}

int open_exact(int dir, const char *path, int flags, mode_t mode)
{
    struct open_how how = {
        .flags = (unsigned)(flags | O_CLOEXEC),
        .mode = flags & O_CREAT ? mode : 0,
        .resolve = RESOLVE_NO_SYMLINKS,
    };
    int fd = (int)syscall(SYS_openat2, dir, path, &how, sizeof how);
    if (fd < 0 && errno == ENOSYS)
        fd = open_stepwise(dir, path, flags | O_CLOEXEC, mode);
    if (fd < 0 && errno == ELOOP)
        return fail("cannot open %s: a symlink is in the way", path);
    return fd < 0 ? fail_errno("cannot open %s", path) : fd;
}

int open_folder_exact(int dir, const char *path)
{
    return open_exact(dir, path, O_PATH | O_DIRECTORY, 0);
}

int make_folders(int dir, const char *path, mode_t mode)
{
    int fd = open_folder_exact(dir, path);
    if (fd >= 0 || errno != ENOENT || str_eq(path, "."))
        return fd;
    AUTO_CLOSE int parent = make_folders(dir, path_parent(path), mode);
    if (parent < 0)
        return -1;
    if (mkdirat(parent, path_name(path), mode) < 0 && errno != EEXIST)
        return fail_errno("cannot create the folder %s", path);
    return open_folder_exact(parent, path_name(path));
}

int write_all(int fd, const void *bytes, size_t size)
{
    for (const char *next = bytes; size;) {
        ssize_t written = write(fd, next, size);
        if (written >= 0) {
            next += written;
            size -= (size_t)written;
        } else if (errno == EAGAIN) {
            (void)poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            return -1;
        }
    }
    return 0;
}

char *read_fd(int fd, const char *name, size_t limit, size_t *size)
{
    struct buffer content = {0};
    char chunk[16384];
    for (ssize_t got = 1; got;) {
        got = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof chunk));
        if (got < 0) {
            failure_set_errno("cannot read %s", name);
            return NULL;
        }
        buffer_add(&content, chunk, (size_t)got);
        if (content.count > limit) {
            errno = EFBIG;
            failure_set("%s is larger than the limit of %zu bytes", name, limit);
            return NULL;
        }
    }
    if (size)
        *size = content.count;
    return content.at;
}

static char *read_regular(int fd, const char *path, size_t limit, size_t *size)
{
    struct stat status;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        return read_fd(fd, path, limit, size);
    errno = EINVAL;
    failure_set("%s is not a regular file", path);
    return NULL;
}

char *read_file(int dir, const char *path, size_t limit, size_t *size)
{
    AUTO_CLOSE int fd = openat(dir, path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd >= 0)
        return read_regular(fd, path, limit, size);
    failure_set_errno("cannot open %s", path);
    return NULL;
}

char *read_file_exact(int dir, const char *path, size_t limit, size_t *size)
{
    AUTO_CLOSE int fd = open_exact(dir, path, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
    return fd < 0 ? NULL : read_regular(fd, path, limit, size);
}

int write_file_exact(int dir, const char *path, const void *bytes, size_t size, mode_t mode)
{
    AUTO_CLOSE int fd = open_exact(dir, path, O_WRONLY | O_CREAT | O_TRUNC | O_NONBLOCK, mode);
    return fd < 0 || write_all(fd, bytes, size) < 0 ? fail_errno("cannot write %s", path) : 0;
}

int replace_file(int dir, const char *path, const void *bytes, size_t size, mode_t mode)
{
    unsigned long long unique = 0;
    if (getrandom(&unique, sizeof unique, GRND_INSECURE) < 0)
        return fail_errno("cannot name a temporary file for %s", path);
    const char *temporary = strf("%s.new-%llx", path, unique);
    AUTO_CLOSE int fd = openat(dir, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0 && write_all(fd, bytes, size) == 0 && fchmod(fd, mode) == 0 && fsync(fd) == 0 &&
        renameat(dir, temporary, dir, path) == 0)
        return 0;
    int cause = errno;
    if (fd >= 0)
        unlinkat(dir, temporary, 0);
    errno = cause;
    return fail_errno("cannot write %s", path);
}

int write_setting(int dir, const char *path, const char *text)
{
    AUTO_CLOSE int fd = openat(dir, path, O_WRONLY | O_CLOEXEC);
    if (fd < 0 || write(fd, text, strlen(text)) < 0)
        return fail_errno("cannot write %s", path);
    return 0;
}

char *read_link(int dir, const char *path)
{
    char target[PATH_MAX];
    ssize_t length = readlinkat(dir, path, target, sizeof target);
    if (length >= 0)
        return str_slice(target, (size_t)length);
    failure_set_errno("cannot read the link %s", path);
    return NULL;
}

char *canonical_path(const char *path)
{
    char real[PATH_MAX];
    return realpath(path, real) ? strf("%s", real) : NULL;
}

int list_folder(int dir, const char *path, struct strings *names)
{
    *names = (struct strings){0};
    AUTO_CLOSE int fd = openat(dir, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder)
        return fail_errno("cannot list %s", path);
    take_fd(&fd);
    for (const struct dirent *entry; errno = 0, (entry = readdir(folder));)
        if (!str_eq(entry->d_name, ".") && !str_eq(entry->d_name, ".."))
            vec_push(names, str_slice(entry->d_name, strlen(entry->d_name)));
    int result = errno ? fail_errno("cannot list %s", path) : 0;
    closedir(folder);
    strings_sort(names);
    return result;
}

bool file_exists(int dir, const char *path)
{
    struct stat status;
    return fstatat(dir, path, &status, AT_SYMLINK_NOFOLLOW) == 0;
}

bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool is_folder_exact(const char *path)
{
    AUTO_CLOSE int fd = open_folder_exact(AT_FDCWD, path);
    return fd >= 0;
}

bool is_program(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

const char *find_program(const char *name, const char *search_path)
{
    struct strings folders = str_split(search_path ? search_path : "", ":");
    vec_each (folder, &folders) {
        const char *path = path_join(*folder, name);
        if (is_program(path))
            return path;
    }
    return NULL;
}

int remove_tree(int dir, const char *path)
{
    if (unlinkat(dir, path, 0) == 0 || errno == ENOENT)
        return 0;
    if (errno != EISDIR)
        return fail_errno("cannot remove %s", path);
    AUTO_CLOSE int folder = openat(dir, path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct strings names;
    if (folder < 0)
        return fail_errno("cannot open %s", path);
    /* Some tools leave read-only folders. Another user's may be removable as it is. */
    if (faccessat(folder, ".", R_OK | W_OK | X_OK, AT_EACCESS) < 0 &&
        fchmodat(dir, path, 0700, AT_SYMLINK_NOFOLLOW) < 0 && errno != EPERM)
        return fail_errno("cannot make %s writable", path);
    if (list_folder(folder, ".", &names) < 0)
        return -1;
    vec_each (name, &names)
        if (remove_tree(folder, *name) < 0)
            return -1;
    return unlinkat(dir, path, AT_REMOVEDIR) < 0 ? fail_errno("cannot remove %s", path) : 0;
}
