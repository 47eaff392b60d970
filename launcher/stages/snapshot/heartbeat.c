#include "launcher/stages/snapshot/heartbeat.h"

#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/snapshot.h"
#include "sandbox/loop.h"

static const char *path;
static int lock = -1;

static void beat(int fd, short events, void *context)
{
    (void)fd, (void)events, (void)context;
    (void)futimens(lock, NULL);
    loop_after(HEARTBEAT_SECONDS * 1000, beat, NULL);
}

int heartbeat_start(const char *store, const char *id)
{
    path = strf("%s/" HISTORY_FOLDER "/%s" HISTORY_LOCK, store, id);
    AUTO_CLOSE int folder = make_folders(AT_FDCWD, path_parent(path), 0700);
    if (folder < 0 || (lock = open_exact(folder, path_name(path), O_RDWR | O_CREAT, 0600)) < 0)
        return -1;
    loop_after(0, beat, NULL);
    return flock(lock, LOCK_EX) < 0 ? fail_errno("cannot lock %s", path) : 0;
}

void heartbeat_cancel(void)
{
    if (lock >= 0)
        unlink(path);
    loop_cancel(beat, NULL);
    close_fd(&lock);
}
