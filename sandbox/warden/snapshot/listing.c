/* Lists folders with the stat data of each entry. That is most of a snapshot's time, so the folders
 * that are known beforehand are listed on several threads, as `git status` does. */
#include <dirent.h>
#include <errno.h>
#include <pthread.h>
#include <sched.h>

#include "policy/base/file.h"
#include "sandbox/warden/snapshot/progress.h"
#include "sandbox/warden/snapshot/scan.h"

enum { THREADS_MAX = 8, FOLDERS_PER_THREAD = 50 };

static int add_entry(int fd, const char *name, struct scanned_entries *entries)
{
    struct stat status;
    if (str_eq(name, ".") || str_eq(name, ".."))
        return 0;
    if (fstatat(fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : -1;
    if (entries->count == entries->room) {
        entries->room = entries->room * 2 + 8;
        entries->at = xrealloc(entries->at, entries->room * sizeof *entries->at);
    }
    size_t size = strlen(name) + 1;
    entries->at[entries->count++] = (struct scanned_entry){
        memcpy(xrealloc(NULL, size), name, size),
        .stamp = {status.st_mode, status.st_ino, (uint64_t)status.st_size,
                  (uint64_t)status.st_ctim.tv_sec, (uint64_t)status.st_ctim.tv_nsec}};
    return 0;
}

/* Threads call this, so it uses neither the arena nor failure(). */
static int list(struct listings *listings, int fd, struct scanned_entries *entries)
{
    _Alignas(struct dirent64) char records[8192];
    ssize_t size;
    while ((size = getdents64(fd, records, sizeof records)) > 0) {
        const struct dirent64 *record;
        size_t before = entries->count;
        for (ssize_t at = 0; at < size; at += record->d_reclen) {
            record = (const struct dirent64 *)(records + at);
            if (add_entry(fd, record->d_name, entries) < 0)
                return -1;
        }
        listings->listed += entries->count - before;
        if (listings->listed > listings->limit) {
            errno = E2BIG;
            return -1;
        }
    }
    return (int)size;
}

/* False once no folder is left. This open may follow a symlink in the path, but the scan follows
 * none, so it never uses such a listing. */
static bool list_next(struct listings *listings)
{
    size_t index = listings->next++;
    if (index >= listings->folders.count || listings->listed > listings->limit)
        return false;
    AUTO_CLOSE int fd = openat(listings->workspace, listings->folders.at[index].key,
                               O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd >= 0 && list(listings, fd, &listings->entries[index]) < 0)
        listings->entries[index].count = 0;
    return true;
}

static void *list_all(void *listings)
{
    while (list_next(listings))
        continue;
    return NULL;
}

void listings_prepare(struct listings *listings)
{
    pthread_t threads[THREADS_MAX];
    cpu_set_t cpus;
    size_t started = 0, wanted = listings->folders.count / FOLDERS_PER_THREAD;
    size_t cores = sched_getaffinity(0, sizeof cpus, &cpus) < 0 ? 1 : (size_t)CPU_COUNT(&cpus);
    listings->entries = arena_alloc((listings->folders.count + 1) * sizeof *listings->entries);
    while (started + 1 < wanted && started + 1 < cores && started + 1 < THREADS_MAX &&
           pthread_create(&threads[started], NULL, list_all, listings) == 0)
        started++;
    while (list_next(listings))
        progress_show(listings->listed);
    while (started)
        pthread_join(threads[--started], NULL);
}

int listings_take(struct listings *listings, const char *path, int fd,
                  struct scanned_entries *entries)
{
    const struct pair *known = pairs_find(&listings->folders, path);
    if (known && listings->entries[known - listings->folders.at].count) {
        *entries = listings->entries[known - listings->folders.at];
        return 0;
    }
    progress_show(listings->listed);
    return list(listings, fd, entries);
}
