/* Reading from inotify. */
#pragma once

#include <stdbool.h>
#include <sys/inotify.h>

/* Takes one batch of events, and tells whether any of them matters. */
bool changes_read(int fd, bool (*matters)(const struct inotify_event *event));
