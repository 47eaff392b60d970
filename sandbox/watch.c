#include "sandbox/watch.h"

#include <errno.h>
#include <search.h>
#include <unistd.h>

#include "policy/base/clock.h"
#include "policy/base/path.h"
#include "policy/base/text.h"
#include "sandbox/loop.h"

enum { INOTIFY_AFTER_MS = 250, POLL_SHARE = 10 /* polling takes at most a tenth of the time */ };

struct subscription {
    int watch;
    struct watch_client *client;
    struct subscription *next; /* for the same folder */
    char *path;                /* kept only for a client that asks which entry changed */
};

static struct {
    struct watch_client *clients;
    void *subscriptions; /* a search tree, by inotify's watch number */
    int inotify;
    int64_t inotify_due; /* 0 once it was tried */
    bool started;
} all = {.inotify = -1};

static void on_timer(int fd, short events, void *context);

static int by_watch(const void *a, const void *b)
{
    return ((const struct subscription *)a)->watch - ((const struct subscription *)b)->watch;
}

static struct subscription *subscribers(int watch)
{
    void *node = tfind(&(struct subscription){.watch = watch}, &all.subscriptions, by_watch);
    return node ? *(struct subscription **)node : NULL;
}

static void schedule(void)
{
    int64_t first = 0, now = monotonic_ms();
    for (struct watch_client *client = all.clients; client; client = client->next)
        if (client->due && (!first || client->due < first))
            first = client->due;
    if (first)
        loop_after(first > now ? (int)(first - now) : 0, on_timer, NULL);
    else
        loop_cancel(on_timer, NULL);
}

static void look_within(struct watch_client *client, int64_t delay)
{
    int64_t due = monotonic_ms() + delay;
    if (!client->due || due < client->due)
        client->due = due;
}

static void look_at_all(void)
{
    for (struct watch_client *client = all.clients; client; client = client->next)
        look_within(client, client->settle_ms);
}

static void dispatch(const struct inotify_event *event)
{
    struct subscription *first = subscribers(event->wd);
    if (event->mask & IN_Q_OVERFLOW)
        look_at_all();
    for (struct subscription *one = first; one; one = one->next) {
        struct watch_client *client = one->client;
        if (client->changed && event->len && (event->mask & client->events)) {
            ARENA_SCOPE;
            client->changed(path_join(one->path, event->name), event->mask & IN_ISDIR);
        } else if (!client->changed && (event->mask & (client->events | IN_IGNORED)) &&
                   !(event->len && client->ignores && client->ignores(event->name))) {
            look_within(client, client->settle_ms);
        }
    }
    if (!first || !(event->mask & IN_IGNORED))
        return;
    tdelete(first, &all.subscriptions, by_watch);
    for (struct subscription *next; first; first = next) {
        next = first->next;
        free(first->path);
        free(first);
    }
}

static void on_events(int fd, short events, void *context)
{
    (void)events, (void)context;
    _Alignas(struct inotify_event) char bytes[16384];
    ssize_t size = read(fd, bytes, sizeof bytes);
    for (ssize_t at = 0; at < size;) {
        const struct inotify_event *event = (const struct inotify_event *)(bytes + at);
        dispatch(event);
        at += (ssize_t)(sizeof *event + event->len);
    }
    schedule();
}

static void on_timer(int fd, short events, void *context)
{
    (void)fd, (void)events, (void)context;
    int64_t start = monotonic_ms();
    if (all.inotify_due && start >= all.inotify_due) {
        all.inotify_due = 0;
        all.inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
        loop_watch(all.inotify, POLLIN, on_events, NULL);
    }
    for (struct watch_client *client = all.clients; client; client = client->next) {
        if (client->due && client->due <= start) {
            client->due = 0;
            client->unwatched = false;
            client->look(client);
        }
    }
    int64_t pause = (monotonic_ms() - start) * POLL_SHARE;
    for (struct watch_client *client = all.clients; client; client = client->next)
        if (client->unwatched)
            look_within(client, pause > WATCH_POLL_MS ? pause : WATCH_POLL_MS);
    schedule();
}

void watch_start(struct watch_client *client)
{
    if (!all.started)
        all.inotify_due = monotonic_ms() + INOTIFY_AFTER_MS;
    all.started = true;
    client->next = all.clients;
    all.clients = client;
    look_within(client, WATCH_POLL_MS);
    schedule();
}

static void set_path(struct subscription *one, const char *path)
{
    one->path = memcpy(xrealloc(one->path, strlen(path) + 1), path, strlen(path) + 1);
}

void watch_folder(struct watch_client *client, const char *path)
{
    uint32_t mask = client->events | IN_MASK_ADD | IN_ONLYDIR | IN_DONT_FOLLOW;
    int watch = all.inotify < 0 ? -1 : inotify_add_watch(all.inotify, path, mask);
    if (watch < 0) {
        /* A deleted or unreadable folder needs no polling: its parent's watch reports when it is
         * back. */
        client->unwatched |= all.inotify < 0 || errno == ENOSPC || errno == ENOMEM;
        return;
    }
    struct subscription *first = subscribers(watch);
    for (struct subscription *one = first; one; one = one->next) {
        if (one->client != client)
            continue;
        if (!one->path || str_eq(one->path, path))
            return;
        /* The folder was renamed. If both paths exist, a symlink gives it two names. */
        if (access(one->path, F_OK) < 0) {
            set_path(one, path);
            return;
        }
    }
    struct subscription *added = xcalloc(1, sizeof *added);
    *added = (struct subscription){watch, client, first ? first->next : NULL, NULL};
    if (client->changed)
        set_path(added, path);
    if (first)
        first->next = added;
    else if (!tsearch(added, &all.subscriptions, by_watch))
        client->unwatched = true;
}

void watch_soon(struct watch_client *client)
{
    look_within(client, client->settle_ms);
    schedule();
}

void watch_stop_all(void)
{
    all.clients = NULL;
    loop_forget(all.inotify);
    schedule();
}
