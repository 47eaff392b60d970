/* Tells the event loop when folders change. A run has one inotify instance, and polls
 * where it has none: closing an instance takes about 10 ms, so a short run goes without, and so
 * does one that finds the user's quota used up. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/inotify.h>

/* A pointer to each client is kept, so a client must never move or be freed. */
struct watch_client {
    /* Called when something may have changed. It names each of its folders with watch_folder, and
     * only then reads that folder, so that no change falls in between. */
    void (*look)(struct watch_client *client);
    uint32_t events;                   /* IN_CREATE and the like */
    bool (*ignores)(const char *name); /* may be null */
    int settle_ms;                     /* from the first event to the look */
    /* For a client with thousands of folders: if set, each event goes here at once with its entry's
     * path, and only lost events and polling lead to a look. It may call watch_folder. */
    void (*changed)(const char *path, bool is_folder);

    int64_t due;    /* of the next look, or 0 */
    bool unwatched; /* a folder has no inotify watch, so the client is polled */
    struct watch_client *next;
};

enum { WATCH_POLL_MS = 50 };

void watch_start(struct watch_client *client);
void watch_folder(struct watch_client *client, const char *path);
/* Asks for a look, as an event would. */
void watch_soon(struct watch_client *client);
void watch_stop_all(void);
