#include "sandbox/writeback.h"

#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include "policy/base/changes.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "sandbox/loop.h"

/* An editor may empty a file before it fills it. */
enum { SETTLE_MS = 20, POLL_MS = 250, FILE_MAX = 16 << 20 };

struct content {
    char *bytes; /* null if the file cannot be read */
    size_t size;
};

struct pair {
    const struct mount *row;
    int folder;
    struct content agreed; /* what both last held */
};

static struct VEC(struct pair) pairs;
static int changes = -1;
static bool polling, due;

static bool differs(struct content now, struct content before)
{
    return now.bytes && (now.size != before.size || memcmp(now.bytes, before.bytes, now.size) != 0);
}

static void agree(struct pair *pair, const char *bytes, size_t size)
{
    pair->agreed.bytes = xrealloc(pair->agreed.bytes, size + 1);
    pair->agreed.size = size;
    memcpy(pair->agreed.bytes, bytes, size);
}

static int save(const char *path, struct content content)
{
    AUTO_CLOSE int parent = open_exact(AT_FDCWD, path_parent(path), O_PATH | O_DIRECTORY, 0);
    struct stat status;
    if (parent < 0)
        return -1;
    bool there = fstatat(parent, path_name(path), &status, AT_SYMLINK_NOFOLLOW) == 0 &&
                 S_ISREG(status.st_mode);
    return replace_file(parent, path_name(path), content.bytes, content.size,
                        there ? status.st_mode & 0777 : 0600);
}

static int reconcile(struct pair *pair)
{
    ARENA_SCOPE;
    const char *name = path_name(pair->row->path);
    struct content inside = {0}, host = {0};
    inside.bytes = read_file_exact(pair->folder, name, FILE_MAX, &inside.size);
    if (differs(inside, pair->agreed)) {
        if (save(pair->row->source, inside) < 0)
            return fail("a change to %s is lost: %s", pair->row->source, failure());
        agree(pair, inside.bytes, inside.size);
        return 0;
    }
    host.bytes = read_file_exact(AT_FDCWD, pair->row->source, FILE_MAX, &host.size);
    if (differs(host, pair->agreed) &&
        replace_file(pair->folder, name, host.bytes, host.size, 0600) == 0)
        agree(pair, host.bytes, host.size);
    return 0;
}

/* A failure is met again, and said, at the end. */
static void on_timer(int fd, short events, void *context)
{
    (void)fd, (void)events, (void)context;
    due = false;
    vec_each (pair, &pairs)
        reconcile(pair);
    if (polling)
        loop_after(POLL_MS, on_timer, NULL);
}

static void schedule(void)
{
    if (!due)
        loop_after(SETTLE_MS, on_timer, NULL);
    due = true;
}

static bool concerns_a_pair(const struct inotify_event *event)
{
    vec_each (pair, &pairs)
        if (!event->len || str_eq(event->name, path_name(pair->row->path)) ||
            str_eq(event->name, path_name(pair->row->source)))
            return true;
    return false;
}

static void on_change(int fd, short events, void *context)
{
    (void)events, (void)context;
    if (changes_read(fd, concerns_a_pair))
        schedule();
}

void writeback_add(const struct mount *row, int folder)
{
    const uint32_t mask = IN_MOVED_TO | IN_CLOSE_WRITE | IN_ONLYDIR;
    vec_push(&pairs, (struct pair){.row = row, .folder = folder});
    agree(&pairs.at[pairs.count - 1], row->content, row->size);
    if (changes < 0)
        changes = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    loop_watch(changes, POLLIN, on_change, NULL);
    /* The user's inotify quota may be used up. */
    polling = polling || inotify_add_watch(changes, strf("/proc/self/fd/%d", folder), mask) < 0 ||
              inotify_add_watch(changes, path_parent(row->source), mask | IN_DONT_FOLLOW) < 0;
    schedule();
}

int writeback_finish(void)
{
    int result = 0;
    vec_each (pair, &pairs) {
        if (reconcile(pair) < 0)
            result = -1;
        close_fd(&pair->folder);
        free(pair->agreed.bytes);
    }
    pairs.count = 0;
    return result;
}
