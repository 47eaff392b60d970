/* Scans for git's traps during a run. Closing an inotify descriptor that has watches waits for the
 * kernel, often over 10 ms, so the first second is polled instead; so is a run that gets none. */
#include <errno.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "launcher/stages/review/stage.h"
#include "policy/base/file.h"
#include "sandbox/loop.h"
#include "verify/review/disarm.h"

enum { EARLY_POLL_MS = 100, EARLY_MS = 1000, POLL_MS = 1000, PAUSE_MS = 10 };
/* The terminal waits during a scan, so scans take at most this share of the time. */
enum { TIME_SHARE = 30 };

static struct {
    const struct pending *pending;
    uint64_t started;
    int inotify;
    size_t disarmed;
} watcher = {.inotify = -1};

static void on_events(int fd, short events, void *context);
static void scan_now(int fd, short events, void *context);

/* Whether all are watched. *added tells that one is new, and may have changed unseen. */
static bool watch_folders(const struct strings *folders, bool *added)
{
    static int newest;
    if (watcher.inotify < 0 && (watcher.inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) < 0)
        return false;
    bool all = true;
    vec_each (folder, folders) {
        int watch = inotify_add_watch(watcher.inotify, *folder,
                                      IN_CREATE | IN_MOVED_TO | IN_MODIFY | IN_CLOSE_WRITE |
                                          IN_ATTRIB | IN_ONLYDIR | IN_DONT_FOLLOW);
        all = all && (watch >= 0 || (errno != ENOSPC && errno != ENOMEM));
        *added = *added || watch > newest;
        newest = watch > newest ? watch : newest;
    }
    return all;
}

static void listen_again(int fd, short events, void *context)
{
    (void)fd, (void)events;
    loop_watch(watcher.inotify, POLLIN, on_events, context);
}

static void scan_now(int fd, short events, void *context)
{
    (void)fd, (void)events;
    loop_cancel(scan_now, context);
    uint64_t start = look_clock();
    bool early = start - watcher.started < EARLY_MS * UINT64_C(1000), again = false, watched;
    uint64_t pause;
    {
        ARENA_SCOPE;
        struct findings findings = {0};
        struct strings folders = disarm(&watcher.pending->baseline, true, &findings);
        pause = (look_clock() - start) / 1000 * TIME_SHARE;
        if (findings.count)
            pending_record(watcher.pending, &findings, start);
        watcher.disarmed += findings.count;
        again = findings.count > 0;
        watched = !early && watch_folders(&folders, &again);
    }
    /* A sandbox that keeps planting must not fill the disk with renamed files. */
    pause += PAUSE_MS + watcher.disarmed * watcher.disarmed / 10;
    uint64_t least = watched || again ? 0 : early ? EARLY_POLL_MS : POLL_MS;
    pause = pause < least ? least : pause > 60000 ? 60000 : pause;
    if (watcher.inotify >= 0)
        loop_forget(watcher.inotify);
    loop_after((int)pause, watched && !again ? listen_again : scan_now, context);
}

/* In a work tree most events are about ordinary files. Hooks and includes go by other names. */
static bool matters(const struct inotify_event *event)
{
    const struct scope *scope = &watcher.pending->baseline.scope;
    const char *name = event->len ? event->name : "";
    return !str_ends(name, ".lock") &&
           (!strchr(name, '.') || str_eq(name, ".git") || strstr(name, "config") ||
            str_after(name, "sharedindex.") || scope->includes.count || scope->absent_hooks.count);
}

static void on_events(int fd, short events, void *context)
{
    _Alignas(struct inotify_event) char records[16384];
    bool scan = false;
    for (int round = 0; round < 64; round++) {
        ssize_t size = read(fd, records, sizeof records);
        if (size <= 0)
            break;
        const struct inotify_event *event;
        for (ssize_t at = 0; at < size; at += (ssize_t)(sizeof *event + event->len)) {
            event = (const struct inotify_event *)(records + at);
            scan = scan || matters(event);
        }
    }
    if (scan) {
        scan_now(fd, events, context);
    } else {
        loop_forget(fd);
        loop_after(PAUSE_MS, listen_again, context);
    }
}

void review_watch_start(const struct pending *pending)
{
    watcher.pending = pending;
    watcher.started = look_clock();
    loop_after(EARLY_POLL_MS, scan_now, NULL);
}

void review_watch_stop(void)
{
    loop_cancel(scan_now, NULL);
    loop_cancel(listen_again, NULL);
    if (watcher.inotify >= 0)
        loop_forget(watcher.inotify);
    close_fd(&watcher.inotify);
}
