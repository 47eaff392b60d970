#include "launcher/stages/review/pending.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/hash.h"
#include "policy/base/path.h"
#include "policy/links.h"

enum { RUNS_MAX = 100000, UNWRITTEN_SECONDS = 3600 };

/* The state folder's real path. If a sandbox may have made a symlink in it, the path stays as it
 * is, so that open_exact refuses it. */
static const char *state_folder(const struct host *host)
{
    struct links links;
    struct resolved real = {0};
    if (inspect(host->state_dir).target && links_load(&links, host) == 0)
        real = links_resolve(&links, host->state_dir);
    return real.path && !real.suspect ? real.path : host->state_dir;
}

static const char *runs_folder(const struct host *host)
{
    return path_join(state_folder(host), "unreviewed");
}

const char *review_folder(const struct host *host, const char *workspace)
{
    return strf("%s/%s/review", state_folder(host),
                path_within(host_workspace_dir(host, workspace), host->state_dir));
}

static const char *name_prefix(const char *workspace)
{
    return strf("%016" PRIx64 "-", hash_text(workspace));
}

struct strings pending_files(const struct host *host, const char *workspace)
{
    struct listing listing;
    struct strings paths = {0};
    (void)inspect_folder(runs_folder(host), RUNS_MAX, &listing);
    vec_each (entry, &listing)
        if (!workspace || str_after(path_name(entry->path), name_prefix(workspace)))
            vec_push(&paths, entry->path);
    strings_sort(&paths);
    return paths;
}

int pending_create(struct pending *pending, const struct plan *plan, const char *id)
{
    const char *name = strf("%s%s", name_prefix(plan->workspace), id);
    pending->path = path_join(runs_folder(plan->host), name);
    AUTO_CLOSE int dir = make_folders(AT_FDCWD, path_parent(pending->path), 0700);
    if (dir < 0 || (pending->fd = open_exact(dir, name, O_RDWR | O_CREAT | O_EXCL, 0600)) < 0)
        return -1;
    return TEMP_FAILURE_RETRY(flock(pending->fd, LOCK_EX)) < 0
               ? fail_errno("cannot lock %s", pending->path)
               : 0;
}

int pending_write(const struct pending *pending)
{
    const char *text = fields_text(baseline_fields, &pending->baseline);
    return write_all(pending->fd, text, strlen(text)) < 0
               ? fail_errno("cannot write %s", pending->path)
               : 0;
}

void pending_remove(struct pending *pending)
{
    if (pending->fd >= 0)
        unlink(pending->path);
    if (pending->fd >= 0 && pending->baseline.completed)
        unlink(baseline_completed_path(pending->baseline.folder, pending->path));
    close_fd(&pending->fd);
}

bool pending_adopt(struct pending *pending, const char *path)
{
    AUTO_CLOSE int fd = open_exact(AT_FDCWD, path, O_RDWR, 0);
    struct stat status;
    if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0 || fstat(fd, &status) < 0 || !status.st_nlink)
        return false;
    /* An empty, recent file may belong to a launcher that is about to lock it. */
    if (!status.st_size && status.st_mtime > time(NULL) - UNWRITTEN_SECONDS)
        return false;
    *pending = (struct pending){.path = path};
    if (baseline_read(&pending->baseline, path) == 0) {
        pending->fd = take_fd(&fd);
        return true;
    }
    bool damaged = errno == EINVAL;
    if (status.st_size)
        say("cannot review a run that was killed: %s",
            damaged ? "its record was damaged; check its workspace yourself" : failure());
    if (damaged)
        unlink(path);
    return false;
}

bool pending_overlaps(const struct host *host, const char *workspace)
{
    struct strings paths = pending_files(host, NULL);
    vec_each (path, &paths) {
        AUTO_CLOSE int fd = open_exact(AT_FDCWD, *path, O_RDWR, 0);
        struct baseline other;
        if (fd < 0 || flock(fd, LOCK_SH | LOCK_NB) == 0)
            continue;
        if (str_after(path_name(*path), name_prefix(workspace)) ||
            (baseline_read(&other, *path) == 0 &&
             (path_within(other.workspace, workspace) || path_within(workspace, other.workspace))))
            return true;
    }
    return false;
}
