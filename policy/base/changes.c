#include "policy/base/changes.h"

#include <unistd.h>

bool changes_read(int fd, bool (*matters)(const struct inotify_event *event))
{
    _Alignas(struct inotify_event) char bytes[4096];
    ssize_t size = read(fd, bytes, sizeof bytes);
    for (ssize_t at = 0; at < size;) {
        const struct inotify_event *event = (const struct inotify_event *)(bytes + at);
        if (matters(event))
            return true;
        at += (ssize_t)(sizeof *event + event->len);
    }
    return false;
}
