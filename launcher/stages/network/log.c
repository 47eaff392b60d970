#include "launcher/stages/network/log.h"

#include <errno.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/net/log.h"

enum { KEEP_FILES = 100, KEEP_BYTES = 64 << 20, KEEP_SECONDS = 14 * 24 * 3600 };

int network_log_create(const struct run *run)
{
    const char *path = strf(LOG_FOLDER "/%s" LOG_SUFFIX, run->id);
    int flags = O_WRONLY | O_CREAT | O_EXCL | O_APPEND;
    int fd = open_exact(run->state, path, flags, 0600);
    if (fd < 0 && errno == ENOENT) {
        AUTO_CLOSE int folder = make_folders(run->state, LOG_FOLDER, 0700);
        fd = folder < 0 ? -1 : open_exact(run->state, path, flags, 0600);
    }
    if (fd >= 0)
        (void)flock(fd, LOCK_EX | LOCK_NB);
    return fd;
}

void network_log_prune(const struct run *run)
{
    AUTO_CLOSE int folder = open_exact(run->state, LOG_FOLDER, O_PATH | O_DIRECTORY, 0);
    struct strings names = {0};
    if (folder < 0 || list_folder(folder, ".", &names) < 0)
        return;
    const char *own = strf("%s" LOG_SUFFIX, run->id);
    off_t files = 0, bytes = 0;
    while (names.count) {
        const char *name = names.at[--names.count];
        struct stat status;
        if (!str_ends(name, LOG_SUFFIX) || fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        files += status.st_size > 0;
        bytes += status.st_size;
        bool wanted = status.st_size && files <= KEEP_FILES && bytes <= KEEP_BYTES &&
                      time(NULL) - status.st_mtime <= KEEP_SECONDS;
        if (!wanted && strcmp(name, own) < 0 && !log_is_live(folder, name))
            unlinkat(folder, name, 0);
    }
}
