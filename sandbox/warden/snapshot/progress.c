#include "sandbox/warden/snapshot/progress.h"

#include <unistd.h>

#include "policy/base/clock.h"
#include "policy/base/file.h"

enum { INTERVAL_MS = 200 };

static struct progress progress;
static int folder = -1;
static int64_t due;

void progress_begin(int store_dir, enum progress_step step)
{
    progress = (struct progress){.step = step};
    folder = store_dir;
    due = due ? due : monotonic_ms() + INTERVAL_MS;
}

void progress_count(void)
{
    progress_show(progress.files + 1);
}

void progress_show(size_t files)
{
    progress.files = (uint32_t)files;
    if (monotonic_ms() < due)
        return;
    due = monotonic_ms() + INTERVAL_MS;
    AUTO_CLOSE int fd = open_exact(folder, PROGRESS_FILE, O_WRONLY | O_CREAT, 0600);
    (void)!write(fd, &progress, sizeof progress);
}
